//! A report and Markdown are passed on, so they hold no prompt, message or local path unless asked.

#[allow(dead_code)]
mod folder;

use std::time::Instant;

use folder::Folder;
use tracewright_xplane::internal::tally;
use tracewright_xplane::{SpaceBuilder, Value};

const PRIVATE: [&str; 9] = [
    "my chest hurts",
    "same question",
    "alice",
    "sk-live",
    "said something",
    "/home/ana",
    "weights/bert.gguf",
    "--password",
    "tenant 7 is stuck",
];

/// Twenty requests, as a release that recorded every text would have saved them. The last is slow.
fn profile() -> Vec<u8> {
    let (mut builder, mut file) = (SpaceBuilder::new(Instant::now()), Vec::new());
    for number in 0..20_u64 {
        let (start, is_slow) = (number * 100_000_000, number == 19);
        let end = start + if is_slow { 90_000_000 } else { 1_000_000 };
        let arguments: [(&str, Value<'_>); 10] = [
            ("_r", 1.into()),
            ("step_num", (number as i64).into()),
            ("request_id", format!("req-{number}f3").into()),
            ("route", "/v1/embed".into()),
            ("tokens", 12.into()),
            ("note", if is_slow { "my chest hurts" } else { "fine" }.into()),
            ("prompt", "same question".into()),
            ("user", if is_slow { "alice" } else { "bob" }.into()),
            ("api_key", "sk-live".into()),
            ("model", "weights/bert.gguf".into()),
        ];
        let mut line = builder.host_plane().line(0, "main");
        line.add_event("request", start..end, arguments);
        line.add_event("load /home/ana/w.bin", start + 10..end - 10, []);
        line.add_event(
            "the user said something",
            start + 20..start + 20,
            [("level", "INFO".into()), ("target", "app".into())],
        );
    }
    builder.add_warning("This snapshot was saved because the program asked: tenant 7 is stuck.");
    builder.add_warning("Cannot read /home/ana/cache.");
    let facts = [("name", "server"), ("command_line", "server --password x"), ("label:weights", "/home/ana/w.bin")];
    tally(&mut builder).program = facts.map(|(key, value)| (key.into(), value.into())).into();
    builder.finish(Instant::now()).write_to(&mut file).unwrap();
    file
}

#[test]
fn only_numbers_ids_and_shared_short_text_are_passed_on_unless_all_text_is_asked_for() {
    let folder = Folder::with(&[("a.xplane.pb", &profile())]);
    let (file, page) = (folder.path("a.xplane.pb"), folder.path("diff.html"));
    let [file, page_name] = [&file, &page].map(|path| path.to_str().unwrap());
    let outputs = |flags: &[&str]| {
        let commands = [
            &["report", file, "-o", "-"][..],
            &["summary", file, "--markdown"],
            &["slowest", file, "--markdown"],
            &["diff", file, file, "--markdown", "--html", page_name],
        ];
        let printed = commands.map(|command| folder.text(&[command, flags].concat()));
        (printed.concat() + &std::fs::read_to_string(&page).unwrap()).replace('\\', "")
    };
    let (shared, whole) = (outputs(&[]), outputs(&["--all-text"]));
    for text in PRIVATE.into_iter().chain([file]) {
        assert!(!shared.contains(text) && whole.contains(text), "{text}");
    }
    for text in ["req-19f3", "/v1/embed", "tokens = 12", "INFO event in app", "load …/w.bin"] {
        assert!(shared.contains(text), "{text}");
    }
    assert!(folder.text(&["slowest", file]).contains("my chest hurts"));
    assert!(folder.text(&["summary", file, "--markdown", "--group-by", "user"]).contains("alice"));
}
