//! `recover`, on stored ring files and beside a live one.

mod stored_rings;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value as Json, json};
use stored_rings::stored_ring;
use tempfile::tempdir;

/// The exit status, standard output and standard error.
fn run(folder: &Path, arguments: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tracewright"));
    let output = command.args(arguments.split(' ')).env_remove("COLUMNS").current_dir(folder).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn summary_of_stored(name: &str) -> (String, Json) {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("named anything"), stored_ring(name)).unwrap();
    let (status, text, stderr) = run(folder.path(), "recover . -o logs");
    assert_eq!((status, &*stderr, names_in(folder.path())), (0, "", vec!["logs".to_owned()]));
    (text, serde_json::from_str(&run(folder.path(), "summary logs --json").1).unwrap())
}

fn rows(summary: &Json) -> Json {
    let rows = summary["planes"].as_array().unwrap().iter().flat_map(|plane| plane["rows"].as_array().unwrap());
    rows.map(|row| json!([row["name"], row["count"]])).collect()
}

#[test]
fn a_ring_from_a_gpu_has_its_kernels_and_the_wait_that_never_ended() {
    let (text, summary) = summary_of_stored("gpu");
    assert!(text.contains("main: in request > cuStreamSynchronize for 987 ms, waiting for the GPU\n"), "{text}");
    let round = summary["planes"][0]["rows"].as_array().unwrap().iter().find(|row| row["name"] == "round").unwrap();
    let kernels = &summary["planes"][1]["rows"][0];
    assert_eq!(json!([kernels["name"], kernels["count"], kernels["total_ps"]]), json!(["spin", 8, round["device_ps"]]));
    assert!(summary["hosts"][0]["warnings"][1].as_str().unwrap().starts_with("GPU work is missing if"));
}

#[test]
fn a_ring_of_version_1_that_had_turned_over_is_recovered_whole() {
    let (text, summary) = summary_of_stored("load");
    let expected = "\
load-program (process 1621) ended at about 2026-12-29T12:59:41.966Z; recovered as
logs/plugins/profile/2026_12_29_12_59_41_966_recovered/vm.xplane.pb

at the end
worker 3: in worker for 147 ms, computing (32.7% of a CPU); number = 3; warm = 1
worker 0: in worker > request for 1.64 ms (worker for 147 ms), computing (31.2% of a CPU); step_num = 2116; number = 0; warm = 1; tokens = 2116
worker 1: in worker > request for 1.64 ms (worker for 147 ms), computing (38.8% of a CPU); step_num = 2553; number = 1; warm = 1
worker 2: in worker > request for 1.62 ms (worker for 146 ms), computing (35.8% of a CPU); step_num = 2509; number = 2; warm = 1
main: in no span for 147 ms, since quiet ended
";
    assert!(text.replace('\\', "/").starts_with(expected), "{text}");
    let health = ["events", "lost_events", "overwritten_events", "clipped_spans", "is_recovered"];
    assert_eq!(json!(health.map(|key| &summary["hosts"][0][key])), json!([7633, 0, 62_573, 7, true]));
    assert_eq!(
        rows(&summary),
        json!([["worker", 4], ["request", 608], ["layer", 1814], ["matmul", 1814], ["quiet", 1]])
    );
    assert_eq!(summary["planes"][0]["rows"][1]["total_ps"], 33_354_341_000_u64);
}

#[test]
fn json_and_markdown_say_where_the_profile_is_and_what_was_open() {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("rings")).unwrap();
    let recover = |flag: &str| {
        fs::write(folder.path().join("rings/ring"), stored_ring("load")).unwrap();
        run(folder.path(), &format!("recover rings -o logs {flag}")).1
    };
    let saved = &serde_json::from_str::<Json>(&recover("--json")).unwrap()["recovered"][0];
    assert!(folder.path().join(saved["path"].as_str().unwrap()).is_file());
    assert_eq!(
        json!([saved["ended"], saved["open_spans"][0]["path"]]),
        json!(["2026-12-29T12:59:41.966Z", ["worker"]])
    );
    assert!(recover("--markdown").contains("\n#### at the end\n"));
    assert_eq!(run(folder.path(), "recover rings -o logs --json").1, "{\"recovered\":[]}\n");
}

#[test]
fn a_ring_of_version_1_keeps_its_device_work_and_says_how_memory_and_cpu_moved() {
    let (text, summary) = summary_of_stored("device");
    let expected = "
memory: 11.5 MiB at 1.60 s before the end, 59.2 MiB at 1 s before the end, 107 MiB at the end
CPU: 0.04 CPUs in the last 1.59 s, 0.04 in the last 1 s
";
    assert!(text.ends_with(expected), "{text}");
    assert_eq!(rows(&summary), json!([["load", 12], ["launch", 12], ["copy", 12]]));
}

#[test]
fn a_ring_of_version_1_keeps_its_stacks_and_its_heap() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("a.ring"), stored_ring("sampled")).unwrap();
    assert!(run(folder.path(), "recover . -o logs").1.contains("live in the heap at the end: 601 KiB"));
    let hints = run(folder.path(), "summary logs").1;
    assert!(hints.contains("--inside NAME lists") && hints.contains("--memory says"), "{hints}");

    let summary: Json =
        serde_json::from_str(&run(folder.path(), "summary logs --inside lookup --memory --json").1).unwrap();
    let (innermost, lookup) = (&summary["functions"][0], &summary["planes"][0]["rows"][1]);
    assert_eq!(
        json!([innermost["name"], innermost["self_share"], innermost["total_share"]]),
        json!(["clock_gettime", 1.0, 1.0])
    );
    assert_eq!(
        json!([lookup["name"], lookup["allocated_bytes"], lookup["live_bytes"]]),
        json!(["lookup", 71 << 20, 0])
    );
    assert_eq!(
        json!([summary["inside"][0]["samples"], summary["memory"][0]["at_peak"][0]["bytes"]]),
        json!([61, 64 << 20])
    );

    let (status, _, stderr) = run(folder.path(), "summary logs --inside look");
    assert!(status == 2 && stderr.contains("no selected span is called \"look\""), "{stderr}");
}

#[test]
fn the_other_commands_lead_from_a_ring_to_recover_and_from_a_later_run_to_the_crash() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("a.ring"), stored_ring("load")).unwrap();
    for path in [".", "a.ring"] {
        let (status, _, stderr) = run(folder.path(), &format!("summary {path}"));
        assert!(status == 2 && stderr.contains("`tracewright recover "), "{stderr}");
    }
    run(folder.path(), "recover a.ring -o logs");
    let (_, slowest, stderr) = run(folder.path(), "slowest logs --root request");
    assert!(stderr.is_empty() && slowest.contains("still open at the end\nworker 3: in worker for"), "{slowest}");
    let crash = "had died. At the end, <code>worker 0</code> was in <code>worker &gt; request</code>, \
                 which had been open for 1.64 ms. It was one of 4 threads and activities with an open span.";
    assert!(run(folder.path(), "report logs -o -").1.contains(crash));

    let [recovered, later] = ["12_59_41_966_recovered", "13_00_00_000_snapshot"]
        .map(|name| folder.path().join(format!("logs/plugins/profile/2026_12_29_{name}/vm.xplane.pb")));
    fs::create_dir(later.parent().unwrap()).unwrap();
    fs::copy(recovered, later).unwrap();
    for command in ["summary logs", "slowest logs", "report logs -o -"] {
        let stderr = run(folder.path(), command).2;
        assert!(stderr.contains("a process that died: logs") && stderr.contains("_966_recovered\n"), "{stderr}");
    }
}

#[test]
fn a_file_that_cannot_be_read_stays_and_costs_the_others_nothing() {
    let (folder, ring) = (tempdir().unwrap(), stored_ring("load"));
    let files: [(_, &[u8]); 5] = [
        ("a.ring", b""),
        ("b.ring", &[7; 9000]),
        ("cut.ring", &ring[..200_000]),
        ("whole.ring", &ring),
        ("notes", b"x"),
    ];
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let (status, stdout, stderr) = run(folder.path(), "recover . -o logs");
    assert_eq!((status, stdout.matches("_recovered").count()), (2, 2), "{stderr}");
    for said in [
        "a.ring: this ring file is cut short: its 0 bytes",
        "b.ring: this is not a ring file",
        "cut.ring: This profile is partial: the ring file is cut short by ",
        "error: 2 of the 4 ring files stay where they are",
    ] {
        assert!(stderr.contains(said), "{stderr}");
    }
    assert_eq!(names_in(folder.path()), ["a.ring", "b.ring", "logs", "notes"]);
}

#[test]
fn a_ring_stays_if_it_cannot_be_saved_and_a_wrong_folder_is_named() {
    let folder = tempdir().unwrap();
    for inner in ["rings", "empty", "logs"] {
        fs::create_dir(folder.path().join(inner)).unwrap();
    }
    fs::write(folder.path().join("rings/a.ring"), stored_ring("device")).unwrap();
    fs::write(folder.path().join("logs/plugins"), "in the way").unwrap();
    for (arguments, expected, said) in [
        ("rings -o logs", 2, "cannot save the profile under logs"),
        ("rings -o logs/plugins", 2, "no profile can be saved in logs/plugins"),
        ("missing -o out", 2, "error: missing: "),
        ("logs -o out", 2, "none of its files is a ring"),
        ("empty -o out", 0, "empty has no ring of a dead process."),
    ] {
        let (status, stdout, stderr) = run(folder.path(), &format!("recover {arguments}"));
        assert!(status == expected && (stdout + &stderr).contains(said), "{arguments}: {stderr}");
    }
    assert_eq!(run(folder.path(), "recover rings/a.ring -o out").0, 0);
    assert!(names_in(&folder.path().join("rings")).is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_live_ring_is_left_alone_and_goes_on() {
    let folder = tempdir().unwrap();
    let recorder = tracewright_session::FlightRecorder::builder().memory_budget(1 << 20);
    let recorder = recorder.ring_file_in(folder.path().join("rings")).start().unwrap();
    tracewright_traceme::instant!("before");
    let (status, stdout, stderr) = run(folder.path(), "recover rings -o logs");
    assert!(
        status == 0 && stdout.contains("no ring of a dead process") && stderr.contains("still running"),
        "{stderr}"
    );
    tracewright_traceme::instant!("after");
    assert_eq!(
        (names_in(&folder.path().join("rings")).len(), recorder.snapshot().unwrap().summary().health.events),
        (1, 2)
    );
}
