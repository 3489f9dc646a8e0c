//! `listen`, with our own service as the program. `cargo xtask interop` does the same with Arm NN.

#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::process::{self, Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use tracewright_arm_pipe::padded_socket_name;
use tracewright_counters::CounterRegistry;
use tracewright_service::{ProfilingOptions, ProfilingService};

fn command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_tracewright"))
}

struct Listening {
    child: Child,
    stderr: BufReader<ChildStderr>,
    socket: String,
    logs: TempDir,
}

impl Listening {
    fn start(test: &str, flags: &[&str]) -> Self {
        let (socket, logs) = (format!("tracewright-{test}-{}", process::id()), tempdir().unwrap());
        let mut listen = command();
        listen.args(["listen", "--socket", &socket, "-o"]).arg(logs.path()).args(flags);
        let mut child = listen.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut line).unwrap();
        assert_eq!(line, format!("listening on {socket}\n"));
        Self { child, stderr, socket, logs }
    }

    /// A service that has run this many inferences, and is being sampled.
    fn connect(&self, inferences: usize, capture_file: Option<&Path>) -> ProfilingService {
        let (service, mut options) =
            (ProfilingService::builder().counters(&CounterRegistry::new()).build(), ProfilingOptions::default());
        (options.enable_profiling, options.socket_name) = (true, self.socket.clone());
        options.outgoing_capture_file = capture_file.map(Into::into);
        service.configure(options).unwrap();
        assert!(service.wait_until_active(Duration::from_secs(60)));
        while service.capture_data().host_uids.is_empty() && service.wait_until_active(Duration::ZERO) {
            std::thread::sleep(Duration::from_millis(2));
        }
        let mut network = service.network("net");
        let layer = network.layer("注意", &[]);
        let (workload, network) = (network.workload(layer, "Cpu"), network.load());
        (0..inferences).for_each(|_| drop(network.inference().execute(workload)));
        service
    }

    /// The exit status and the rest of standard error.
    fn finish(&mut self) -> (Option<i32>, String) {
        let mut said = String::new();
        self.stderr.read_to_string(&mut said).unwrap();
        (self.child.wait().unwrap().code(), said)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// For each host: its steps, its calls of the layer, and the last value of its counter of inferences.
fn counts(path: &Path) -> Value {
    let output = command().args(["summary", "--by", "name", "--json"]).arg(path).output().unwrap();
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let named = |list: &Value, name: &str| {
        Vec::from_iter(list.as_array().unwrap().iter().filter(|entry| entry["name"] == name).cloned())
    };
    let (steps, counters) =
        (named(&summary["steps"], "net"), named(&summary["counters"], "ArmNN_Runtime/Inferences run"));
    let host = |index: usize| {
        json!([
            steps[index]["count"],
            named(&summary["planes"][index]["rows"], "注意")[0]["count"],
            counters[index]["max"]
        ])
    };
    (0..steps.len()).map(host).collect()
}

#[test]
fn it_saves_a_file_for_each_program_once_all_have_left_and_capture_files_read_the_same() {
    let mut listening = Listening::start("two", &[]);
    let file = listening.logs.path().join("capture.bin");
    let mut stranger = UnixStream::connect_addr(
        &SocketAddr::from_abstract_name(padded_socket_name(&listening.socket).unwrap()).unwrap(),
    )
    .unwrap();
    stranger.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    drop([listening.connect(3, Some(&file)), listening.connect(500, None)]);

    let (status, said) = listening.finish();
    assert!(status == Some(0) && said.contains("warning: ignored a connection: it does not begin with"), "{said}");
    assert_eq!(counts(listening.logs.path()), json!([[3, 3, 3.0], [500, 500, 500.0]]));

    let (packed, converted) = (file.with_extension("gz"), file.with_extension("xplane.pb"));
    let mut gzip = GzEncoder::new(fs::File::create(&packed).unwrap(), Compression::fast());
    gzip.write_all(&fs::read(&file).unwrap()).and_then(|()| gzip.finish()).unwrap();
    assert!(command().args(["convert", "--to", "xspace", "-o"]).args([&converted, &file]).status().unwrap().success());
    for path in [file, packed, converted] {
        assert_eq!(counts(&path), json!([[3, 3, 3.0]]));
    }
}

#[test]
fn an_interrupt_stops_a_program_that_is_still_there_and_saves() {
    let mut listening = Listening::start("interrupt", &["--duration", "1h"]);
    let service = listening.connect(2, None);
    let second =
        command().args(["listen", "--socket", &listening.socket, "-o"]).arg(listening.logs.path()).output().unwrap();
    assert!(second.status.code() == Some(2) && String::from_utf8_lossy(&second.stderr).contains("already listens"));

    assert!(
        Command::new("sh").arg("-c").arg(format!("kill -INT {}", listening.child.id())).status().unwrap().success()
    );
    assert_eq!(listening.finish().0, Some(0));
    assert_eq!((counts(listening.logs.path()), service.dropped_packets()), (json!([[2, 2, 2.0]]), 0));
}

#[test]
fn it_can_take_counters_alone() {
    let mut listening = Listening::start("counters", &["--no-timeline"]);
    assert!(!listening.connect(2, None).is_timeline_enabled());
    assert_eq!(listening.finish().0, Some(0));
    let summary =
        String::from_utf8(command().arg("summary").arg(listening.logs.path()).output().unwrap().stdout).unwrap();
    assert!(summary.contains("Inferences run") && !summary.contains("注意"), "{summary}");
}

#[test]
fn no_program_no_folder_and_the_wrong_capture_file_are_errors() {
    let mut listening = Listening::start("nobody", &["--duration", "50ms"]);
    let (status, said) = listening.finish();
    assert!(status == Some(2) && said.starts_with("error: no program connected"), "{said}");
    assert_eq!(listening.logs.path().read_dir().unwrap().count(), 0);

    let incoming = listening.logs.path().join("incoming.bin");
    fs::write(&incoming, [0, 0, 1, 0, 0, 0, 0, 0]).unwrap();
    for (arguments, cause) in [
        (&["listen", "--socket", &listening.socket, "-o"][..], "no profile can be saved in"),
        (&["listen", "--socket", &listening.socket, "--duration", "0s", "-o"], "more than zero"),
        (&["listen", "--socket", &listening.socket, "--period", "2s", "-o"], "at most 1s"),
        (&["summary"], "name the outgoing one"),
    ] {
        let output = command().args(arguments).arg(&incoming).output().unwrap();
        assert!(
            output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}
