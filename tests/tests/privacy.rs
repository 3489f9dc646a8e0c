//! What is never recorded, and who may read what is.

#![cfg(all(target_os = "linux", not(tracewright_portable)))]

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fmt, fs};

use tracewright::{FlightRecorder, TraceMe, TracingBridge, instant, step, trace_me};
use tracewright_tests::run::{Outcome, awaited_in};
use tracewright_tests::{capture, files_in, on_thread, outline, read, ring_folder, saved_files, turn};
use tracing::field::Empty;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

const SECRET: &str = "hunter2-s3cr3t";
const PROMPT: &str = "Write to my doctor that the pain in my chest has come back";

#[test]
fn text_under_a_secret_key_reaches_neither_a_profile_nor_a_rings_file() {
    let (_turn, rings) = (turn(), ring_folder());
    let recorder = FlightRecorder::builder().ring_file_in(rings.path()).start().unwrap();
    let emit = || {
        let span = trace_me!("native", api_key = SECRET, tokens = 12, token = 7, tokenizer = "bpe");
        span.append("Authorization", || SECRET);
        drop(step!(name: "step", 1, hf_token = format_args!("{SECRET}")));
        instant!("many", a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, secret = SECRET.to_owned());
        drop(TraceMe::from_text(1, || format!("text#n=1,password={SECRET},s=[1,2]#")));
        let bridged =
            tracing::info_span!("bridged", "x-api-key" = SECRET, password = ?SECRET, cookie = Empty).entered();
        bridged.record("cookie", SECRET);
        tracing::info!(target: "app", accessToken = %SECRET, "Args {{ api_key: {:?} }}", Some(SECRET));
    };
    // The second time, every call site takes its quickest path.
    on_thread("t", || tracing::subscriber::with_default(TracingBridge::new().subscriber(), || (emit(), emit())));

    let file = fs::read(&files_in(rings.path())[0]).unwrap();
    let has = |text: &str| file.windows(text.len()).any(|window| window == text.as_bytes());
    assert!(has("(redacted)") && !has(SECRET));
    let events = outline(recorder.snapshot().unwrap().space()).join("\n");
    for expected in [
        r#"native api_key="(redacted)" tokens=12 token=7 tokenizer="bpe" Authorization="(redacted)""#,
        r#"text n=1 password="(redacted)" s="[1,2]""#,
        r#"bridged x-api-key="(redacted)" password="(redacted)" cookie="(redacted)""#,
    ] {
        assert_eq!(events.matches(expected).count(), 2, "{events}");
    }
    assert_eq!(events.matches("(redacted)").count(), 2 * 10, "{events}");
}

#[test]
fn a_span_that_the_programs_filter_rejects_keeps_only_numbers_and_short_text() {
    struct Panics;
    impl fmt::Debug for Panics {
        fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
            std::panic::resume_unwind(Box::new(()))
        }
    }
    let _turn = turn();
    let logs = || tracing_subscriber::registry().with(tracing_subscriber::fmt::layer().with_filter(LevelFilter::INFO));
    let bridge = || TracingBridge::new().target("app");
    for dispatch in [tracing::Dispatch::new(bridge().around(logs())), logs().with(bridge().layer()).into()] {
        let emit = || {
            tracing::info_span!(target: "app", "seen", text = PROMPT).in_scope(|| ());
            let unseen = tracing::debug_span!(target: "app", "unseen", n = 1, a = "f32", b = PROMPT, c = ?PROMPT, d = ?Panics, e = Empty);
            unseen.in_scope(|| unseen.record("e", PROMPT));
        };
        let profile = capture(|| on_thread("t", || tracing::dispatcher::with_default(&dispatch, emit)));
        let unseen = r#"t: unseen n=1 a="f32" b="(long text)" c="(long text)" d="" e="(long text)""#;
        assert_eq!(outline(profile.space()), [&format!("t: seen text={PROMPT:?}"), unseen]);
    }
}

#[test]
fn a_span_that_a_layers_dynamic_filter_rejects_keeps_no_long_text() {
    let _turn = turn();
    let filter = || tracing_subscriber::EnvFilter::new("info,[other]=debug");
    let logs = || tracing_subscriber::registry().with(tracing_subscriber::fmt::layer().with_filter(filter()));
    let bridge = TracingBridge::new;
    for dispatch in [tracing::Dispatch::new(bridge().around(logs())), logs().with(bridge().layer()).into()] {
        let emit = || {
            tracing::info_span!("seen", text = PROMPT).in_scope(|| ());
            tracing::debug_span!("unseen", text = PROMPT).in_scope(|| ());
        };
        let profile = capture(|| on_thread("t", || tracing::dispatcher::with_default(&dispatch, emit)));
        let with_prompt = outline(profile.space()).into_iter().filter(|event| event.contains(PROMPT));
        assert_eq!(Vec::from_iter(with_prompt), [format!("t: seen text={PROMPT:?}")]);
    }
}

fn run_init_program(mode: &str, logs: &Path, variables: &[(&str, &str)]) {
    let mut command = Command::new("sh");
    command.args(["-c", r#"umask 022 && exec "$0" "$1""#, env!("CARGO_BIN_EXE_init-program"), mode]);
    let outcome = Outcome::of(command.env("TRACEWRIGHT_DIR", logs).envs(variables.iter().copied()));
    assert!(outcome.status.success(), "{outcome:?}");
}

#[test]
fn a_variable_adds_keys_and_a_program_without_a_subscriber_keeps_no_long_text() {
    let logs = tempfile::tempdir().unwrap();
    let variables = [("TRACEWRIGHT_REDACT", "Email, prompt,\r"), ("TRACEWRIGHT_LABELS", "api_key=k,model=bert")];
    run_init_program("personal", logs.path(), &variables);
    let space = read(&saved_files(logs.path())[0]);
    let events = outline(&space);
    assert_eq!(events[0], r#"main: user user_email="(redacted)" prompt="(redacted)" prompt_tokens=2"#);
    assert_eq!(events[1], r#"main: generate question="(long text)" route="/generate""#);
    let labels = tracewright::Summary::of(&space).program.unwrap().labels;
    assert_eq!(Vec::from_iter(labels.values()), ["(redacted)", "bert"]);
}

#[test]
fn saved_files_and_new_folders_are_their_owners_alone_unless_shared() {
    for (share, expected) in [("", [0o600, 0o700]), ("1", [0o644, 0o755])] {
        let folder = tempfile::tempdir().unwrap();
        let logs = folder.path().join("new/logs");
        run_init_program("", &logs, &[("TRACEWRIGHT_SHARE", share)]);
        let file = &saved_files(&logs)[0];
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode(file), expected[0]);
        assert_eq!(Vec::from_iter(file.ancestors().skip(1).take(5).map(mode)), [expected[1]; 5]);
    }
}

#[test]
#[ignore = "needs root, to be another user"]
fn a_service_on_loopback_serves_another_user_only_if_shared() {
    for share in ["", "1"] {
        let folder = tempfile::tempdir().unwrap();
        let output = folder.path().join("output");
        let mut server = Command::new(env!("CARGO_BIN_EXE_init-program"));
        server.arg("serve").env("TRACEWRIGHT_LISTEN", "0").env("TRACEWRIGHT_SHARE", share);
        let mut server = server
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(fs::File::create(&output).unwrap())
            .spawn()
            .unwrap();
        let port = awaited_in(&output, "waiting for captures on 127.0.0.1:");
        // An HTTP/2 server speaks first.
        let is_greeted = |user| {
            let script = format!("head -c 9 </dev/tcp/127.0.0.1/{port} | wc -c");
            Outcome::of(Command::new("bash").args(["-c", &script]).uid(user).current_dir("/")).stdout == "9\n"
        };
        assert_eq!([0, 4242].map(is_greeted), [true, share == "1"]);
        assert!(server.wait().unwrap().success());
        assert_eq!(fs::read_to_string(output).unwrap().contains("refused a capture from user 4242"), share.is_empty());
    }
}
