//! The command, run as a user runs it.

mod folder;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant, SystemTime};

use folder::{Folder, gzip};
use serde_json::{Value as Json, json};
use tracewright_xplane::{SpaceBuilder, Value};

/// Three steps, each `nanos` or a little more, around one span of this name.
fn profile(name: &str, nanos: u64) -> Vec<u8> {
    let mut builder = SpaceBuilder::new(Instant::now());
    for n in 0..3 {
        let (mut line, at) = (builder.host_plane().line(0, name), n * 1_000_000);
        line.add_event("infer", at..at + nanos + n, [("_r", Value::Int(1)), ("step_num", Value::Int(n as i64))]);
        line.add_event(name, at..at + 10 + n, []);
    }
    let mut file = Vec::new();
    builder.finish(Instant::now()).write_to(&mut file).unwrap();
    file
}

#[test]
fn json_by_name_has_the_fixed_fields() {
    let summary = Folder::with(&[("h.xplane.pb", &profile("op", 100))]).json(&["summary", ".", "--by", "name"]);
    let (plane, row) = (&summary["planes"][0], &summary["planes"][0]["rows"][0]);
    assert_eq!(json!([plane["host"], plane["name"], summary["hosts"][0]["lost_events"]]), json!(["h", "/host:CPU", 0]));
    assert_eq!(
        json!([row["name"], row["count"], row["total_ps"], row["self_ps"]]),
        json!(["infer", 3, 303_000, 270_000])
    );
}

#[test]
fn flags_reach_the_analysis() {
    let folder = Folder::with(&[("f", &profile("op", 100))]);
    let rows = |flags: &str| {
        let summary = folder.json(&["summary", "f"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
        let rows = summary["planes"][0]["rows"].as_array().unwrap().iter();
        rows.map(|row| json!([row["path"], row["count"], row["warmup"]["count"]])).collect::<Json>()
    };
    assert_eq!(rows("--step 1-"), json!([[["infer"], 2, null], [["infer", "op"], 2, null]]));
    assert_eq!(rows("--step 1 --by name --name op"), json!([[["op"], 1, null]]));
    assert_eq!(rows("--warmup 2 --show-warmup --top 1"), json!([[["infer"], 1, 2]]));
    let slowest = folder.json(&["slowest", "f", "--root", "op"]);
    assert_eq!(json!([slowest["slowest"][0]["name"], slowest["slowest"][0]["excess_ps"]]), json!(["op", 1000]));
    assert!(folder.refusal(&["summary", "f", "--thread", "gpu"]).contains(r#"f: no thread's name contains "gpu""#));
}

#[test]
fn a_step_that_is_asked_for_by_number_is_set_against_all_the_others() {
    let folder = Folder::with(&[("f", &profile("op", 100))]);
    let explained = |steps| {
        let slowest = folder.json(&["slowest", "f", "--step", steps]);
        let steps = slowest["slowest"].as_array().unwrap().iter();
        steps.map(|step| json!([step["number"], step["typical_ps"], step["excess_ps"]])).collect::<Json>()
    };
    assert_eq!(explained("2"), json!([[2, 101_000, 1000]]));
    assert_eq!(explained("0"), json!([[0, 101_000, 0]]));
    assert!(folder.text(&["report", "f", "--step", "1-", "-o", "-"]).contains("</code> ran twice"));
    assert!(folder.refusal(&["slowest", "f", "--step", "9"]).contains("their numbers go from 0 to 2"));
}

#[test]
fn each_commands_help_has_examples_whose_flags_it_takes_and_a_shell_completes() {
    let folder = Folder::with(&[]);
    let (help, script) = (folder.text(&["--help"]), folder.text(&["completions", "bash"]));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = Vec::from_iter(listed.filter_map(|line| line.split_whitespace().next()));
    assert!(commands.len() > 10, "{help}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        let help = folder.text(&[command, "--help"]);
        let (flags, examples) = help.split_once("\nExample").expect(command);
        assert!(examples.contains(&format!("  tracewright {command} ")), "{help}");
        let unquoted = examples.split('\'').step_by(2).flat_map(str::split_whitespace);
        for flag in unquoted.filter(|word| word.starts_with('-')) {
            assert!(flags.contains(flag) && script.contains(flag), "{command} {flag}");
        }
    }
}

#[test]
fn questions_by_argument_reach_each_command() {
    let folder = Folder::with(&[("f", &profile("op", 100))]);
    let summary =
        folder.json(&["summary", "f", "--where", "step_num>0", "--where", "step_num!=1", "--per", "step_num"]);
    let row = &summary["planes"][0]["rows"][1];
    assert_eq!(json!([row["name"], row["count"], row["per_unit_ps"]]), json!(["op", 1, 6000.0]));
    assert_eq!(summary["vitals"], json!([]));
    assert_eq!(folder.json(&["slowest", "f", "--group-by", "step_num"])["steps"][0]["group"], "2");
    let slow = &folder.json(&["slowest", "f"])["slowest"][0];
    assert!(slow["cause"].is_null() && slow["evidence"].is_string() && slow["waited_for"] == json!([]), "{slow}");
    assert_eq!(folder.json(&["diff", "f", "f", "--group-by", "step_num"])["rows"].as_array().unwrap().len(), 6);
    assert!(folder.refusal(&["summary", "f", "--per", "tokens"]).contains("\"tokens\""));
}

#[test]
fn files_work_as_people_have_them() {
    let (old, new) = (profile("old", 100), profile("new", 100));
    let folder = Folder::with(&[
        ("my logs/plugins/profile/2026_01_02_00_00_00/h.xplane.pb", &new),
        ("my logs/plugins/profile/2026_01_02_00_00_00/h.xplane.pb.gz", &gzip(&new)),
        ("my logs/plugins/profile/2026_01_02_00_00_00/._h.xplane.pb", b"a Mac's notes"),
        ("my logs/plugins/profile/2026_01_02_00_00_00/h.trace.json.gz", &gzip(b"{}")),
        ("my logs/plugins/profile/2026_01_01_00_00_00/h.xplane.pb", &old),
        ("keras/train/plugins/profile/a/h.xplane.pb.gz", &gzip(&new)),
        ("keras/train/plugins/profile/b/h.xplane.pb", &old),
        ("download (1)", &new),
        ("zipped.bin", &gzip(&new)),
    ]);
    let earlier = File::options().write(true).open(folder.path("keras/train/plugins/profile/b/h.xplane.pb")).unwrap();
    earlier.set_modified(SystemTime::now() - Duration::from_secs(99)).unwrap();
    let run = "my logs/plugins/profile/2026_01_02_00_00_00";
    for path in ["my logs", "my logs/plugins", "my logs/plugins/profile/", run, "keras", "download (1)", "zipped.bin"] {
        let summary = folder.json(&["summary", path]);
        assert_eq!(
            json!([summary["planes"][0]["rows"][1]["name"], summary["straggler"]]),
            json!(["new", null]),
            "{path}"
        );
    }
    assert_eq!(folder.json(&["diff", "my logs", run])["base_runs"], 2);
}

#[test]
fn a_run_of_several_hosts_shows_each_and_names_the_straggler() {
    let folder = Folder::with(&[("run/a.xplane.pb", &profile("op", 100)), ("run/b.xplane.pb", &profile("op", 300))]);
    assert!(!folder.text(&["summary", "run"]).contains("host a\n"));
    let text = folder.text(&["summary", "run", "--full"]);
    assert!(["host a\n", "host b\n", "straggler: Of 2 hosts, b lags"].iter().all(|part| text.contains(part)), "{text}");
    assert_eq!(folder.json(&["summary", "run"])["planes"][1]["host"], "b");
    assert!(folder.text(&["convert", "run", "--to", "chrome", "-o", "-"]).contains("b: /host:CPU"));
    assert!(folder.refusal(&["convert", "run", "--to", "xspace", "-o", "x"]).contains("2 hosts"));
}

#[test]
fn a_wrong_file_gets_one_line_with_its_name_and_cause() {
    let good = profile("op", 100);
    let cases: [(&str, &[u8], &str); 9] = [
        ("empty", b"", "it is empty"),
        ("cut", &good[..good.len() / 2], "cut short"),
        ("cut after a plane", b"\x0a\x10\x12\x0e/host:metadata", "no events"),
        ("cut.gz", &gzip(&good)[..60], "gzip"),
        ("trace.json", br#"{"traceEvents": []}"#, "Chrome trace"),
        ("trace.json.gz", &gzip(b"[]"), "Chrome trace"),
        ("notes.txt", b"Where did the time go?", "not protobuf"),
        ("huge length", b"\x0a\xff\xff\xff\xff\xff\xff\xff\xff\x7f", "cut short"),
        ("bomb.gz", &gzip(&[0; 1 << 20]).repeat(4000), "not protobuf"),
    ];
    let folder = Folder::with(&cases.map(|(name, bytes, _)| (name, bytes)));
    fs::write(folder.path("good"), &good).unwrap();
    fs::create_dir(folder.path("bare")).unwrap();
    folder.text(&["convert", "good", "--to", "perfetto", "-o", "perfetto"]);
    File::create(folder.path("too large")).unwrap().set_len(3 << 30).unwrap();
    let others = [
        ("bare", "no .xplane.pb file and no Chrome trace; a program saves one when it ends"),
        ("missing", "(os error 2); a program saves its profile only if it calls tracewright::init()"),
        ("perfetto", "Perfetto"),
        ("too large", "at most"),
    ];
    for (name, cause) in cases.map(|(name, _, cause)| (name, cause)).into_iter().chain(others) {
        let convert = ["convert", name, "--to", "chrome", "-o", "out"];
        for arguments in [&["summary", name][..], &["slowest", name], &["diff", "good", name], &convert] {
            let line = folder.refusal(arguments);
            assert!(line.starts_with(&format!("error: {name}: ")) && line.contains(cause), "{line}");
        }
    }
    assert!(!folder.path("out").exists());
}

#[test]
fn an_empty_capture_says_so_and_passes_no_gate() {
    let (mut builder, mut file) = (SpaceBuilder::new(Instant::now()), Vec::new());
    builder.add_warning("Nothing was recorded.");
    builder.finish(Instant::now()).write_to(&mut file).unwrap();
    let folder = Folder::with(&[("empty", &file), ("good", &profile("op", 9)), ("other", &profile("other", 9))]);
    assert!(folder.text(&["summary", "empty"]).contains("\nwarning: Nothing was recorded.\n\nevents: 0 kept"));
    assert!(folder.refusal(&["diff", "good", "empty", "--fail-above", "5"]).contains("no spans"));
    let nothing_matches = ["diff", "good", "other", "--by", "name", "--name", "o", "--fail-above", "5"];
    assert!(folder.refusal(&nothing_matches).contains("no row in common"));
}

#[test]
fn convert_keeps_its_input_and_any_older_output() {
    let good = profile("op", 100);
    let folder = Folder::with(&[("in", &good), ("in.gz", &gzip(&good)), ("cut", &good[..9]), ("old", b"kept")]);
    assert!(folder.refusal(&["convert", "in", "--to", "chrome", "-o", "./in"]).contains("overwrite"));
    folder.refusal(&["convert", "cut", "--to", "chrome", "-o", "old"]);
    assert!(folder.refusal(&["convert", "in", "--to", "chrome", "-o", "no/folder"]).contains("to no/folder: "));
    folder.text(&["convert", "in.gz", "--to", "xspace", "-o", "out"]);
    assert_eq!(["in", "out", "old"].map(|name| fs::read(folder.path(name)).unwrap()), [&good[..], &good, b"kept"]);
}

#[test]
fn names_stay_text_in_every_output() {
    let name = "<script>\"a;b\n\u{1b}[2J 7";
    let folder = Folder::with(&[("f", &profile(name, 100)), ("g", &profile("other", 100))]);
    for arguments in [&["summary", "f"][..], &["slowest", "f"], &["diff", "f", "g"]] {
        assert!(folder.text(arguments).contains(r#"<script>"a;b\n\u{1b}[2J 7"#), "{arguments:?}");
    }
    assert_eq!(folder.json(&["summary", "f"])["planes"][0]["rows"][1]["name"], name);
    assert!(folder.refusal(&["summary", name]).contains(r"b\n\u{1b}"));
    #[cfg(feature = "flamegraph")]
    assert!(
        folder
            .text(&["convert", "f", "--to", "flamegraph", "-o", "-"])
            .contains(r"<title>&lt;script&gt;&quot;a;b\n\u{1b}[2J 7 (33 ns, 10.89%)</title>")
    );
}

fn captures(side: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/captures").join(side)
}

fn gate(new: &str, percent: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tracewright"));
    command.arg("diff").args([captures("base"), captures(new)]).args(["--fail-above", percent]);
    command
}

#[test]
fn real_reruns_pass_and_a_planted_slowdown_is_named_first() {
    let status = |new, percent| gate(new, percent).output().unwrap().status.code();
    assert_eq!([status("rerun", "1"), status("slower", "10%"), status("slower", "30")], [0, 1, 0].map(Some));
    let diff: Json = serde_json::from_slice(&gate("slower", "10").arg("--json").output().unwrap().stdout).unwrap();
    assert_eq!(diff["rows"][0]["path"], json!(["infer", "layer", "attention", "softmax"]));
    assert_eq!(diff["regressions"], json!([diff["rows"][0]]));
    assert!((18.0..22.0).contains(&diff["rows"][0]["mean"]["percent"].as_f64().unwrap()));
}

#[test]
fn flags_narrow_the_gate_and_can_demand_a_verdict() {
    let status = |flags: &[&str]| gate("slower", "10").args(flags).output().unwrap().status.code().unwrap();
    assert_eq!([["--gate", "softmax"], ["--gate", "tanh"], ["--gate", "soft"]].map(|flags| status(&flags)), [1, 0, 2]);
    assert_eq!([["--min-share", "5"], ["--min-share", "30%"]].map(|flags| status(&flags)), [1, 0]);

    let folder = Folder::with(&[("f", &profile("op", 100_000))]);
    let one_run_a_side =
        |flags: &[&str]| folder.command(&["diff", "f", "f"]).args(flags).output().unwrap().status.code();
    let flags = [&["--fail-above", "5"][..], &["--fail-above", "5", "--require-verdict"], &["--gate", "op"]];
    assert_eq!(flags.map(one_run_a_side), [0, 1, 2].map(Some));
}

#[test]
fn top_shortens_each_verdicts_rows_and_leaves_the_gate_whole() {
    let output = |flags: &[&str]| gate("slower", "10").args(flags).output().unwrap();
    let verdicts = |flags: &[&str]| {
        let diff: Json = serde_json::from_slice(&output(&[flags, &["--json"]].concat()).stdout).unwrap();
        diff["rows"].as_array().unwrap().iter().map(|row| row["verdict"].clone()).collect::<Vec<_>>()
    };
    let mut distinct = verdicts(&[]);
    distinct.dedup();
    assert!(distinct.len() < verdicts(&[]).len());
    assert_eq!(verdicts(&["--top", "1"]), distinct);

    let Output { status, stdout, .. } = output(&["--top", "0"]);
    let text = String::from_utf8(stdout).unwrap();
    assert_eq!((status.code(), text.matches("  infer >").count()), (Some(1), 0), "{text}");
    assert!(text.contains("(1 more)"), "{text}");
}

#[test]
fn markdown_leads_with_the_verdict_and_the_gate_and_keeps_its_status() {
    let Output { status, stdout, .. } = gate("slower", "10").arg("--markdown").env("COLUMNS", "40").output().unwrap();
    let text = String::from_utf8(stdout).unwrap();
    assert_eq!(status.code(), Some(1));
    let gate = "\n\ngate: The gate failed: 1 row is slower by more than 10%. The first is infer > layer > attention";
    assert!(text.starts_with("verdict: The new program is 2.6% slower: each infer") && text.contains(gate), "{text}");
    assert!(
        text.contains("\n\n| base | new | change | 95% interval | measure | calls | share | path |\n| --: |"),
        "{text}"
    );
}

#[test]
fn report_writes_one_page_and_keeps_its_input() {
    let folder = Folder::with(&[("f", &profile("op", 100))]);
    assert_eq!(folder.text(&["report", "f"]), "");
    let page = fs::read_to_string(folder.path("report.html")).unwrap();
    assert!(page.starts_with("<!DOCTYPE html>") && page.contains("<code>infer</code> ran 3 times"), "{page}");
    assert!(folder.text(&["report", "f", "--root", "op", "--warmup", "1", "-o", "-"]).contains("op</code> ran twice"));
    assert!(folder.refusal(&["report", "f", "-o", "f"]).contains("would overwrite the profile"));
    assert!(folder.refusal(&["report", "f", "--root", "absent"]).contains("\"absent\""));
    assert_eq!(fs::read_to_string(folder.path("report.html")).unwrap(), page);
}

#[test]
fn a_comparisons_page_is_written_beside_its_text_and_keeps_its_status() {
    let folder = Folder::with(&[]);
    let output = gate("slower", "10").arg("--html").arg(folder.path("page.html")).output().unwrap();
    assert_eq!((output.status.code(), output.stdout), (Some(1), gate("slower", "10").output().unwrap().stdout));
    assert!(fs::read_to_string(folder.path("page.html")).unwrap().contains("The new program is 2.6% slower"));

    let refused = gate("slower", "10").arg("--html").arg(folder.path("absent/page.html")).output().unwrap();
    assert_eq!((refused.status.code(), refused.stdout.len()), (Some(2), 0));
}

#[test]
fn a_closed_pipe_ends_it_quietly_with_the_status_it_would_have_had() {
    let folder = Folder::with(&[("f", &profile("op", 100))]);
    let quiet = [&["summary", "f"][..], &["slowest", "f", "--json"], &["convert", "f", "--to", "chrome", "-o", "-"]];
    for (mut command, status) in
        quiet.map(|arguments| (folder.command(arguments), 0)).into_iter().chain([(gate("slower", "10"), 1)])
    {
        let closed = Stdio::from(std::io::pipe().unwrap().1);
        let output = command.stdout(closed).output().unwrap();
        assert_eq!((output.status.code(), output.stderr.len()), (Some(status), 0), "{command:?}");
    }
}

#[test]
fn slowest_points_to_the_snapshot_before_one_that_nothing_triggered() {
    let runs = ["2026_01_01_00_00_00_000_snapshot", "2026_01_01_00_00_09_000_snapshot"];
    let [first, last] = runs.map(|run| format!("plugins/profile/{run}/host.xplane.pb"));
    let file = profile("op", 100);
    let folder = Folder::with(&[(&first, &file), (&last, &file)]);
    let note = |path: &str| String::from_utf8(folder.command(&["slowest", path]).output().unwrap().stderr).unwrap();
    assert!(note(".").trim_end().ends_with(runs[0]), "{}", note("."));
    assert_eq!(note(&last), "");
}

#[test]
fn a_url_is_refused_and_a_tilde_is_the_home_folder() {
    let folder = Folder::with(&[("home/f", &profile("op", 100))]);
    for arguments in [
        &["summary", "s3://bucket/x"][..],
        &["convert", "home/f", "--to", "chrome", "-o", "gs://b/x"],
        &["listen", "-o", "s3://b"],
    ] {
        let Output { status, stderr, .. } = folder.command(arguments).output().unwrap();
        assert!(status.code() == Some(2) && String::from_utf8(stderr).unwrap().contains("is a URL"), "{arguments:?}");
    }
    let convert = ["convert", "~/f", "--to", "chrome", "--output=~/out.json"];
    assert!(folder.command(&convert).env("HOME", folder.path("home")).output().unwrap().status.success());
    assert!(folder.path("home/out.json").exists() && !folder.path("~").exists() && !folder.path("s3:").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_unpacks_to_more_than_the_process_may_have_is_refused_by_its_name() {
    let plane = [&[0x0a, 0xff, 0xff, 0xff, 0xff, 0x07][..], &[0; 1 << 12]].concat();
    let value = br#"[{"ph": "X", "ts": 1, "dur": 1, "name": ""#;
    let megabytes = gzip(&[b'a'; 1 << 20]).repeat(300);
    let [xspace, trace] = [&plane[..], value].map(|start| [gzip(start), megabytes.clone()].concat());
    let folder = Folder::with(&[("a.xplane.pb.gz", &xspace), ("a.json.gz", &trace)]);
    for file in ["a.xplane.pb.gz", "a.json.gz"] {
        let limited = ["-c", r#"ulimit -v 100000 && exec "$0" summary "$1""#, env!("CARGO_BIN_EXE_tracewright")];
        let output = Command::new("sh").args(limited).arg(folder.path(file)).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{message}");
        assert!(message.contains(&format!("{file}: it is too large for the memory")), "{message}");
    }
}
