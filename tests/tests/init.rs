//! `init` in a child process, since it reads the environment and installs a subscriber.

use std::fs;
use std::io::{BufRead, BufReader, Write, read_to_string};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};

use tracewright::xplane::Space;
use tracewright_tests::outline;

struct Run {
    succeeded: bool,
    stdout: String,
    stderr: String,
    /// The events of the profile under `my logs`, if there is one.
    saved: Option<Vec<String>>,
}

fn run(mode: &str, variables: &[(&str, &str)]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_init-program"));
    let output = command.arg(mode).env_clear().envs(variables.iter().copied()).current_dir(&folder).output().unwrap();
    let only_entry = |folder: &Path| Some(folder.read_dir().ok()?.next()?.unwrap().path());
    let file = only_entry(&folder.path().join("my logs/plugins/profile")).and_then(|run| only_entry(&run));
    Run {
        succeeded: output.status.success(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
        saved: file.map(|file| outline(&Space::decode(fs::read(file).unwrap()).unwrap())),
    }
}

const DIR: (&str, &str) = ("TRACEWRIGHT_DIR", "my logs");

#[test]
fn without_a_variable_nothing_is_installed() {
    for variables in [&[][..], &[("TRACEWRIGHT_DIR", "")]] {
        let run = run("", variables);
        assert_eq!((run.succeeded, &*run.stdout, &*run.stderr, run.saved), (true, "subscriber: false\n", "", None));
    }
}

#[test]
fn the_whole_run_is_saved_where_the_program_started() {
    for mode in ["", "own-subscriber-with-layer", "bridge-again", "panic"] {
        let run = run(mode, &[DIR]);
        assert_eq!(run.succeeded, mode != "panic");
        assert_eq!(run.saved.unwrap(), ["main: native", "main: bridged"], "{mode}");
        assert!(run.stderr.contains("tracewright summary '"), "{}", run.stderr);
        assert!(run.stderr.contains("xprof --logdir '") && run.stderr.ends_with("my logs'\n"), "{}", run.stderr);
    }
}

#[test]
fn what_cannot_be_honoured_gets_one_notice_with_its_remedy_and_the_rest_goes_on() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let (taken, slow) = (taken.local_addr().unwrap().to_string(), ("TRACEWRIGHT_SLOW", "native=1h"));
    for (variables, remedy) in [
        (&[("TRACEWRIGHT_LISTEN", &*taken), slow, DIR][..], "give a free port"),
        (&[("TRACEWRIGHT_METRICS", &*taken), DIR], "give a free port"),
        (&[("TRACEWRIGHT_METRICS", "yes"), DIR], "give a port"),
        (&[("TRACEWRIGHT_LISTEN", "localhost"), DIR], "give a port"),
        (&[("TRACEWRIGHT_LISTEN", "0"), DIR], "one session at a time"),
        (&[("TRACEWRIGHT_LISTEN", "0"), ("TRACEWRIGHT_SKIP_STEPS", "0"), DIR], "add TRACEWRIGHT_STEPS"),
        (&[("TRACEWRIGHT_STEPS", "0"), DIR], "from 1"),
        (&[("TRACEWRIGHT_SKIP_STEPS", "ten"), DIR], "a number of steps"),
        (&[("TRACEWRIGHT_SKIP_STEPS", "10")], "also set TRACEWRIGHT_DIR"),
        (&[("TRACEWRIGHT_SLOW", "native=1h,request=250"), DIR], "request=250ms"),
        (&[("TRACEWRIGHT_LEVEL", "verbose"), DIR], "from 0 to 255"),
        (&[("TRACEWRIGHT_MEMORY_BUDGET_MIB", "1GB"), DIR], "a number of MiB"),
        (&[("TRACEWRIGHT_SIGNALS", "please"), DIR], "give 1 or 0"),
        (&[("TRACEWRIGHT_SHARE", "please"), DIR], "give 1 or 0"),
        (&[("TRACEWRIGHT_SAMPLE_HZ", "fast"), DIR], "samples a second"),
        (&[("TRACEWRIGHT_CUDA", "gpu0"), DIR], "give 1 or 0"),
        (&[("TRACEWRIGHT_CUDA", "1")], "only to what the program records itself"),
        (&[("NVTX_INJECTION64_PATH", "/no/such/tool.so"), DIR], "will get no spans"),
        (&[("TRACEWRIGHT_LABELS", "a=1,b"), DIR], "keys and values"),
        (&[("TRACEWRIGHT_RANK", "first"), DIR], "a number from 0"),
        (&[("TRACEWRIGHT_RING", "s3://rings"), DIR], "a local folder"),
    ] {
        let run = run("", variables);
        let expects_file = variables.contains(&DIR) && !variables.contains(&("TRACEWRIGHT_SKIP_STEPS", "0"));
        assert!(run.succeeded && run.saved.is_some() == expects_file, "{variables:?}: {}", run.stderr);
        let notices = run.stderr.lines().filter(|line| line.contains(variables[0].0) && line.contains(remedy));
        assert_eq!(notices.count(), 1, "{}", run.stderr);
    }
}

#[test]
fn values_are_read_as_people_type_them() {
    let typed = [
        ("TRACEWRIGHT_DIR", " \"my logs\"\r"),
        ("TRACEWRIGHT_SLOW", " native = 1H;bridged=250MS,\r"),
        ("TRACEWRIGHT_RING", "off"),
        ("TRACEWRIGHT_LISTEN", "OFF"),
        ("TRACEWRIGHT_METRICS", "false"),
        ("TRACEWRIGHT_SAMPLE_HZ", "199 Hz"),
        ("TRACEWRIGHT_MEMORY_BUDGET_MIB", "64MiB"),
        ("TRACEWRIGHT_LEVEL", "3,"),
        ("TRACEWRIGHT_LABELS", "a=1, b=2,"),
        ("TRACEWRIGHT_SIGNALS", "On\r"),
    ];
    let typed = run("own-subscriber-with-layer", &typed);
    assert!(typed.saved.is_some() && typed.stderr.lines().count() == 1, "{}", typed.stderr);
    assert_eq!(run("", &[("TRACEWRIGHT_DIR", "off"), ("TRACEWRIGHT_SLOW", "off")]).stderr, "");
}

#[test]
fn only_a_second_call_or_a_comparison_is_an_error() {
    let twice = run("twice", &[DIR]);
    assert!(!twice.succeeded && twice.stderr.contains("call it once"), "{}", twice.stderr);
    let compared = run("", &[("TRACEWRIGHT_LOCKSTEP", "nowhere"), ("TRACEWRIGHT_LEVEL", "verbose")]);
    assert!(!compared.succeeded && compared.stderr.contains("from 0 to 255"), "{}", compared.stderr);
}

#[cfg(target_os = "linux")]
#[test]
fn a_call_after_a_model_may_have_been_loaded_gets_a_notice() {
    let says_so = |mode| run(mode, &[DIR]).stderr.contains("call `init()` before loading it");
    assert_eq!(["loaded", "", "large-variable"].map(says_so), [true, false, false]);
}

#[test]
fn an_unwritable_folder_is_reported_once_and_the_program_runs_on() {
    let run = run("own-subscriber-with-layer", &[("TRACEWRIGHT_DIR", "file/logs")]);
    assert!(run.succeeded && run.stderr.lines().count() == 1, "{}", run.stderr);
    assert!(
        run.stderr.contains("/file/logs, where no profile can be saved")
            && run.stderr.contains("name a writable folder")
    );
}

#[test]
fn the_level_and_the_budget_reach_a_session_and_a_flight_recorder() {
    let (level, budget) = (("TRACEWRIGHT_LEVEL", "3"), ("TRACEWRIGHT_MEMORY_BUDGET_MIB", "1"));
    for slow in [("TRACEWRIGHT_SLOW", ""), ("TRACEWRIGHT_SLOW", "native=1h")] {
        let kept = |variables: &[_]| run("flood", &[&[DIR, slow], variables].concat()).saved.unwrap().len();
        assert_eq!((kept(&[]), kept(&[level])), (2, 100_002));
        assert!((1000..(1 << 20) / 16).contains(&kept(&[level, budget])));
    }
}

#[test]
fn what_does_nothing_is_pointed_out() {
    let idle = run("", &[("TRACEWRIGHT_LEVEL", "3"), ("TRACEWRIGHT_EMPTY", "")]);
    assert_eq!(
        idle.stderr,
        "tracewright: TRACEWRIGHT_LEVEL has no effect without TRACEWRIGHT_DIR, TRACEWRIGHT_RING or TRACEWRIGHT_LISTEN\n"
    );
    let variable = run("", &[("TRACEWRIGHT_LOGDIR", "logs")]);
    assert!(variable.succeeded && variable.stderr.contains("TRACEWRIGHT_LOGDIR is unknown"), "{}", variable.stderr);
    let span = run("", &[DIR, ("TRACEWRIGHT_SLOW", "natve=1h")]);
    assert!(span.succeeded && span.stderr.contains("is named natve"), "{}", span.stderr);
}

#[test]
fn a_port_alone_means_loopback() {
    for address in ["0", ":0", "127.0.0.1:0"] {
        let run = run("", &[("TRACEWRIGHT_LISTEN", address)]);
        assert!(
            run.succeeded && run.stderr.starts_with("tracewright: waiting for captures on 127.0.0.1:"),
            "{}",
            run.stderr
        );
        assert_eq!((&*run.stdout, run.saved), ("subscriber: true\n", None));
    }
}

#[test]
fn disabling_wins_and_says_so() {
    let disabled = run("", &[DIR, ("TRACEWRIGHT_DISABLE", "1")]);
    assert!(disabled.succeeded && disabled.saved.is_none() && disabled.stderr.contains("TRACEWRIGHT_DISABLE"));
    for off in ["False", "no", "off "] {
        assert!(run("", &[DIR, ("TRACEWRIGHT_DISABLE", off)]).saved.is_some());
    }
}

#[test]
fn statistics_are_saved_as_counter_tracks() {
    assert_eq!(run("statistics", &[DIR]).saved.unwrap()[0], "_counters_: queue value=3.0");
}

#[test]
fn a_subscriber_or_a_filter_that_hides_spans_is_named_with_its_remedy() {
    for mode in ["filter-on-subscriber", "filter-outermost", "filter-on-layer", "own-subscriber"] {
        let Run { stderr, saved, .. } = run(mode, &[DIR]);
        assert_eq!(saved.unwrap(), ["main: native"]);
        assert_eq!(stderr.matches("`TracingBridge::new().around(subscriber).init()`").count(), 1, "{stderr}");
    }
    for mode in ["own-subscriber-with-layer", ""] {
        let Run { stderr, saved, .. } = run(mode, &[DIR]);
        assert!(saved.unwrap().len() == 2 && !stderr.contains("filter"), "{stderr}");
    }
}

#[test]
fn a_url_is_refused_and_a_tilde_is_the_home_folder() {
    let refused = run("", &[("TRACEWRIGHT_DIR", "s3://bucket/x")]);
    assert!(refused.succeeded && refused.stderr.contains("name a local or mounted folder"), "{}", refused.stderr);
    let home = tempfile::tempdir().unwrap();
    assert!(run("", &[("TRACEWRIGHT_DIR", "~/x"), ("HOME", home.path().to_str().unwrap())]).succeeded);
    assert_eq!(tracewright_tests::saved_files(&home.path().join("x")).len(), 1);
}

/// The histograms' series with this suffix, on the page of a program that has these variables too.
fn series_of_spans(variables: &[(&str, &str)], suffix: &str) -> Vec<String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_init-program"));
    command.arg("serve").env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let folder = tempfile::tempdir().unwrap();
    command.current_dir(&folder).env("TRACEWRIGHT_METRICS", "127.0.0.1:0");
    let mut program = command.envs(variables.iter().copied()).spawn().unwrap();
    let notice = BufReader::new(program.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let address = notice.strip_prefix("tracewright: serving http://").and_then(|url| url.strip_suffix("/metrics"));
    BufReader::new(program.stdout.as_mut().unwrap()).lines().find(|line| line.as_ref().unwrap() == "ready");

    let mut connection = TcpStream::connect(address.expect(&notice)).unwrap();
    connection.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    let page = read_to_string(connection).unwrap();
    assert!(program.wait().unwrap().success());
    let name = format!("tracewright_span_seconds_{suffix}");
    page.lines().filter_map(|line| line.strip_prefix(&name)).map(String::from).collect()
}

fn span_counts(variables: &[(&str, &str)]) -> Vec<String> {
    series_of_spans(variables, "count")
}

#[test]
fn two_variables_serve_the_histograms_of_spans() {
    let counts = span_counts(&[("TRACEWRIGHT_METRICS_SPANS", "native, bridged,verbose"), ("TRACEWRIGHT_LEVEL", "3")]);
    assert_eq!(counts, [r#"{span="bridged"} 3"#, r#"{span="native"} 3"#, r#"{span="verbose"} 1"#]);
}

#[test]
fn the_spans_with_a_limit_get_histograms_unless_others_are_named() {
    let slow = ("TRACEWRIGHT_SLOW", "native=1h,native=2h");
    assert_eq!(span_counts(&[DIR, slow]), [r#"{span="native"} 3"#]);
    assert_eq!(span_counts(&[DIR, slow, ("TRACEWRIGHT_METRICS_SPANS", "bridged")]), [r#"{span="bridged"} 3"#]);
}

#[test]
fn a_limit_and_a_range_add_fine_bounds_to_the_usual_ones() {
    let bounds = |variables: &[(&str, &str)]| {
        let bound = |series: &String| series.split('"').nth(3).unwrap().parse::<f64>().unwrap();
        Vec::from_iter(series_of_spans(variables, "bucket").iter().map(bound))
    };
    let native = ("TRACEWRIGHT_METRICS_SPANS", "native");
    let usual = bounds(&[native]);
    assert_eq!(usual.len(), 61);
    let ranges = ["62.5ms..1s", "62.5 ms - 1 s"].map(|range| vec![native, ("TRACEWRIGHT_METRICS_RANGE", range)]);
    for variables in ranges.into_iter().chain([vec![DIR, ("TRACEWRIGHT_SLOW", "native=250ms")]]) {
        let all = bounds(&variables);
        assert!(usual.iter().all(|bound| all.contains(bound)));
        let is_fine = |pair: &[f64]| pair[1] <= 1.0625 * pair[0];
        assert!(all.windows(2).all(|pair| is_fine(pair) == (0.0625..1.0).contains(&pair[0])), "{variables:?}: {all:?}");
    }
}

#[test]
fn a_page_without_spans_leaves_tracing_alone_and_spans_without_a_page_get_a_notice() {
    assert_eq!(run("", &[("TRACEWRIGHT_METRICS", "0")]).stdout, "subscriber: false\n");
    let run = run("", &[("TRACEWRIGHT_METRICS_SPANS", "request")]);
    assert!(run.succeeded && run.stderr.contains("has no effect without TRACEWRIGHT_METRICS"), "{}", run.stderr);
}
