//! Chrome traces and the ranks of jobs, in folders as people have them.

mod folder;

use std::time::{Duration, Instant, UNIX_EPOCH};

use folder::{Folder, gzip};
use serde_json::{Value as Json, json};
use tracewright_xplane::SpaceBuilder;
use tracewright_xplane::internal::tally;

/// A PyTorch trace with one kernel, which began so many seconds into 2026. What it says of itself follows its events.
fn trace(second: u64, rank: Option<u32>, kernel: &str, micros: u64) -> Vec<u8> {
    let ts = second * 1_000_000 + 1;
    let events = json!([
        {"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#1", "pid": 9, "tid": 9, "ts": ts, "dur": 900},
        {"ph": "X", "cat": "cuda_runtime", "name": "launch", "pid": 9, "tid": 9, "ts": ts, "dur": 5, "args": {"correlation": 1}},
        {"ph": "X", "cat": "kernel", "name": kernel, "pid": 0, "tid": 7, "ts": ts + 9, "dur": micros, "args": {"correlation": 1}},
    ]);
    let place = json!({"rank": rank, "world_size": 4});
    format!(r#"{{"traceEvents": {events}, "baseTimeNanoseconds": 1767225600000000000, "distributedInfo": {place}}}"#)
        .into()
}

/// A profile with one span, which ran from one second to another and has this description.
fn profile(span: &str, seconds: [u64; 2], facts: &[(&str, &str)]) -> Vec<u8> {
    let (mut builder, mut file) = (SpaceBuilder::new(Instant::now()), Vec::new());
    builder.host_plane().line(0, "main").add_event(span, 0..100, []);
    tally(&mut builder).program = facts.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    let [start, stop] = seconds.map(|second| UNIX_EPOCH + Duration::from_secs(second));
    builder.finish_imported(Some(start..stop)).write_to(&mut file).unwrap();
    file
}

fn with(files: &[(String, Vec<u8>)]) -> Folder {
    Folder::with(&Vec::from_iter(files.iter().map(|(name, bytes)| (&**name, &**bytes))))
}

/// The first row of each plane.
fn first_rows(summary: &Json) -> Vec<&str> {
    summary["planes"].as_array().unwrap().iter().map(|plane| plane["rows"][0]["name"].as_str().unwrap()).collect()
}

#[test]
fn every_command_takes_a_trace_under_any_name() {
    let file = trace(0, None, "_Z4gemmIfEvPT_.kd", 40);
    let folder = Folder::with(&[("download", &gzip(&file)), ("cut", &file[..file.len() - 30])]);
    let summary = folder.json(&["summary", "download"]);
    let device = &summary["devices"][0];
    assert_eq!(
        json!([device["name"], device["busy_ps"], device["window_ps"]]),
        json!(["/device:GPU:0", 40_000_000, 40_000_000])
    );
    assert_eq!(first_rows(&summary), ["ProfilerStep", "_Z4gemmIfEvPT_.kd"]);
    assert_eq!(first_rows(&folder.json(&["summary", "download", "--by", "name"]))[0], "ProfilerStep#1");
    assert!(folder.text(&["summary", "download", "--name", "gemm<"]).contains("  void gemm<float>(float*)\n"));
    assert_eq!(folder.json(&["slowest", "download", "--root", "ProfilerStep"])["steps"][0]["device_ps"], 40_000_000);
    assert_eq!(folder.json(&["diff", "download", "cut"])["rows"].as_array().unwrap().len(), 3);
    folder.text(&["convert", "download", "--to", "xspace", "-o", "converted"]);
    assert_eq!(folder.json(&["summary", "converted"])["planes"][1]["rows"], summary["planes"][1]["rows"]);
}

#[test]
fn traces_without_ranks_are_repeats_and_other_files_are_passed_over() {
    let folder = Folder::with(&[
        ("t/a", &gzip(&trace(9, None, "newest", 5))),
        ("t/b.json", &trace(1, None, "oldest", 5)),
        ("t/b.json.gz", &gzip(&trace(1, None, "oldest", 5))),
        ("t/config.json", br#"{"layers": 6}"#),
        ("t/damaged.json", br#"{"traceEvents": [{"ph" 1}]}"#),
        ("t/notes.txt", b"[draft] notes"),
    ]);
    assert_eq!(first_rows(&folder.json(&["summary", "t"]))[1], "newest");
    assert_eq!(folder.json(&["diff", ".", "t"])["base_runs"], 2);
    let notes = String::from_utf8(folder.command(&["summary", "t"]).output().unwrap().stderr).unwrap();
    assert!(
        notes.starts_with("left out: t/damaged.json: its JSON is damaged") && notes.lines().count() == 1,
        "{notes}"
    );
}

#[test]
fn kinetos_ranks_are_one_run_and_the_gate_judges_each() {
    let mut files = Vec::new();
    for (side, slower) in [("base", 0), ("new", 300)] {
        for (launch, rank) in (0..5).flat_map(|launch| (0..4).map(move |rank| (launch, rank))) {
            let micros = 1000 + launch + if rank == 2 { slower } else { 0 };
            files.push((format!("{side}/worker{rank}.{launch}.json"), trace(100 * launch, Some(rank), "gemm", micros)));
        }
    }
    let folder = with(&files);
    let summary = folder.json(&["summary", "new"]);
    assert_eq!(
        json!([summary["run"], summary["ranks"][3]["rank"], summary["straggler"]["host"]]),
        json!(["new", 3, "rank 2 (worker2.4.json)"])
    );
    let gate = folder.command(&["diff", "base", "new", "--fail-above", "10"]).output().unwrap();
    let text = String::from_utf8(gate.stdout).unwrap();
    assert_eq!(gate.status.code(), Some(1));
    assert!(text.contains("runs: 5 base, 5 new") && text.contains("The first is gemm on rank 2.\n"), "{text}");
}

#[test]
fn ranks_are_joined_by_job_and_by_launch() {
    let saved = |second: u64, job: &str, rank: &str| {
        let file = profile(&format!("{job} at {second}"), [second, second + 1], &[("job", job), ("rank", rank)]);
        (format!("plugins/profile/{second}/vm.xplane.pb"), file)
    };
    // Rank 1 missed the first launch of job b, and was the first to start in the second.
    let files = [saved(1, "a", "0"), saved(2, "b", "0"), saved(3, "a", "1"), saved(50, "b", "1"), saved(51, "b", "0")];
    assert_eq!(first_rows(&with(&files[..3]).json(&["summary", "."])), ["a at 1", "a at 3"]);
    assert_eq!(first_rows(&with(&files).json(&["summary", "."])), ["b at 51", "b at 50"]);
    assert_eq!(with(&files).json(&["diff", ".", "."])["base_runs"], 3);

    // Each rank missed another launch.
    let files = [saved(1, "c", "0"), saved(500, "c", "0"), saved(501, "c", "1"), saved(900, "c", "1")];
    assert_eq!(first_rows(&with(&files).json(&["summary", "."])), ["c at 900"]);
    // The clock of rank 1 is ahead by more than a launch.
    let files = [saved(10, "d", "0"), saved(20, "d", "0"), saved(25, "d", "1"), saved(35, "d", "1")];
    assert_eq!(first_rows(&with(&files).json(&["summary", "."])), ["d at 20", "d at 35"]);
}

#[test]
fn the_newest_run_goes_by_the_times_in_its_files() {
    let folder = Folder::with(&[
        ("zones/2026_01_01_18_00_00/h.xplane.pb", &profile("older", [10, 90], &[])),
        ("zones/2026_01_01_09_30_00/h.xplane.pb.gz", &gzip(&profile("newer", [20, 30], &[]))),
        ("ring/2026_01_01_00_00_30/h.xplane.pb", &profile("older", [20, 30], &[])),
        ("ring/2026_01_01_00_01_30_000_snapshot/h.xplane.pb", &profile("newer", [10, 90], &[])),
    ]);
    for path in ["zones", "ring"] {
        assert_eq!(first_rows(&folder.json(&["summary", path])), ["newer"], "{path}");
    }
}

#[test]
fn joined_files_are_refused_with_the_cause() {
    let profiles = [profile("a", [1, 2], &[]), profile("b", [3, 4], &[])];
    let folder = Folder::with(&[("profiles", &profiles.concat()), ("traces", &trace(0, None, "k", 1).repeat(2))]);
    assert!(folder.refusal(&["summary", "profiles"]).contains("several profiles joined"));
    assert!(folder.refusal(&["summary", "traces"]).contains("the end of the one trace"));
}

#[test]
fn a_trace_that_a_profile_hides_is_named() {
    let (trace, profile) = (trace(0, None, "k", 1), profile("a", [1, 2], &[]));
    let folder = Folder::with(&[("new.json", &trace), ("xprof/plugins/profile/run/h.xplane.pb", &profile)]);
    let notes = String::from_utf8(folder.command(&["summary", "."]).output().unwrap().stderr).unwrap();
    assert!(notes.ends_with("read only if named, such as ./new.json\n"), "{notes}");
}

#[test]
fn runs_on_one_gpu_are_compared_whatever_its_number() {
    let on_gpu = |gpu: u64, run: u64| {
        let file = String::from_utf8(trace(run, None, "gemm", 1000 + 500 * gpu + run)).unwrap();
        (format!("{gpu}/{run}.json"), file.replace(r#""pid":0"#, &format!(r#""pid":{gpu}"#)).into_bytes())
    };
    let folder = with(&Vec::from_iter((0..10).map(|run| on_gpu(run % 2, run))));
    let gate = folder.command(&["diff", "0", "1", "--fail-above", "10"]).output().unwrap();
    let text = String::from_utf8(gate.stdout).unwrap();
    assert_eq!(gate.status.code(), Some(1), "{text}");
    assert_eq!(folder.json(&["diff", "0", "1"])["rows"][0]["total_share"].as_f64().map(f64::round), Some(1.0));
    assert!(
        text.contains("The devices differ: /device:GPU:0 in the base runs, and /device:GPU:1 in the new."),
        "{text}"
    );
}
