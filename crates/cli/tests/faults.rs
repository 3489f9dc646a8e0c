//! Traces that are easy to misread, each with its right answer.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value as Json, json};

const MICRO: u64 = 1_000_000;

fn run(arguments: &str) -> Output {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/faults");
    Command::new(env!("CARGO_BIN_EXE_tracewright")).args(arguments.split(' ')).current_dir(folder).output().unwrap()
}

fn json(arguments: &str) -> Json {
    serde_json::from_slice(&run(&format!("{arguments} --json")).stdout).unwrap()
}

fn text(arguments: &str) -> String {
    String::from_utf8(run(arguments).stdout).unwrap()
}

fn micros<const N: usize>(of: &Json, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| of[key].as_u64().unwrap() / MICRO)
}

#[test]
fn each_device_has_its_work_and_only_untrue_records_get_a_warning() {
    // The device's busy time, window, compute and collectives, the host's time, and a part of the warning.
    for (file, figures, host, warning) in [
        ("deepep", [250, 300, 100, 200], None, None),
        ("inductor", [2000, 2000, 2000, 0], Some(1), None),
        ("overrun", [300, 300, 300, 0], Some(15), Some("outlast later ones")),
        ("early_kernel", [200, 300, 200, 0], Some(15), Some("1 kernel stamped up to 2.00 s before")),
        ("dropped", [4000, 10_000, 4000, 0], Some(50), Some("6 of 10 launches have no kernel")),
        ("mtia", [200, 300, 200, 0], Some(400), None),
        ("ascend", [200, 300, 200, 0], Some(400), None),
        ("rocprof", [200, 300, 200, 0], Some(400), None),
        ("tf1", [200, 300, 200, 0], Some(400), None),
        ("xpu_sync", [2000, 2000, 2000, 0], Some(3000), None),
    ] {
        let summary = json(&format!("summary {file}.json"));
        let [device] = &summary["devices"].as_array().unwrap()[..] else { panic!("{file}: {summary}") };
        assert_eq!(micros(device, ["busy_ps", "window_ps", "compute_ps", "collective_ps"]), figures, "{file}");
        let of_host = summary["planes"].as_array().unwrap().iter().find(|plane| plane["name"] == "/host:CPU");
        assert_eq!(of_host.map(|plane| micros(plane, ["self_ps"])[0]), host, "{file}");
        let warnings = summary["hosts"][0]["warnings"].as_array().unwrap();
        assert_eq!(warnings.len(), usize::from(warning.is_some()), "{file}: {warnings:?}");
        assert!(warning.is_none_or(|part| warnings[0].as_str().unwrap().contains(part)), "{file}: {warnings:?}");
    }
}

#[test]
fn the_findings_lead_with_what_took_the_time() {
    for (arguments, parts) in [
        ("summary deepep.json", &["it computed during 25.0% of that"][..]),
        ("summary dropped.json", &["busy for at least 40.0%"]),
        ("summary overrun.json", &["66.7% went to gemm"]),
        ("summary tf1.json", &["on /device:GPU:0, 99.5% went to Conv2D"]),
        (
            "summary ort_cuda.json",
            &["99.6% of the device's work was launched by conv1", "  conv1_kernel", "  relu1_kernel"],
        ),
        ("summary four_gpus.json", &["\ndevice: /device:GPU:3 was busy for 96.0%", "The 3 other devices"]),
        ("report four_gpus.json -o -", &["<dd><code>/device:GPU:3</code> was busy for 96.0%"]),
        ("summary blocking_copy", &["rank 1 (rank1.json) lags: it loses 200 ms in each step of 300 ms"]),
        ("summary hiccup", &["None of the 3 hosts lags"]),
        (
            "diff mixed/base mixed/new",
            &["The new program is 49.9% faster", "log is 30.0% slower", "takes 0.3% of the time"],
        ),
        ("diff added/base added/new", &["The new program is 4.3× slower", "new_copy was added"]),
        ("diff added/base added/more_calls", &["The new program is 2.3× slower", "gemm has 150 calls in place of 50"]),
    ] {
        let text = text(arguments);
        let rest = parts.iter().try_fold(&*text, |rest, part| Some(rest.split_once(part)?.1));
        assert!(rest.is_some(), "{arguments}: {parts:?}\n{text}");
    }
}

#[test]
fn a_gate_fails_on_a_program_that_is_slower_for_a_new_row_or_more_calls() {
    let status = |sides: &str| run(&format!("diff {sides} --fail-above 10 --min-share 1")).status.code();
    let sides = ["added/base added/new", "added/base added/more_calls", "added/new added/base", "mixed/base mixed/new"];
    assert_eq!(sides.map(status), [1, 1, 0, 0].map(Some));
    assert_eq!(
        sides.map(|sides| json(&format!("diff {sides}"))["verdict"].clone()),
        ["slower", "slower", "faster", "faster"]
    );
}

#[test]
fn each_gpu_has_a_track_of_its_own() {
    let counters = json("summary gpu_counters.json")["counters"].take();
    let tracks = counters.as_array().unwrap().iter().map(|counter| json!([counter["plane"], counter["mean"]]));
    assert_eq!(Json::from_iter(tracks), json!([["/device:GPU:0", 90.0], ["/device:GPU:1", 0.0]]));
}

#[test]
fn a_misspelt_name_gets_the_nearest_ones() {
    for (arguments, nearest) in [
        ("slowest ort_cuda.json --root modelrun", "model_run"),
        ("report ort_cuda.json --root Model_Run -o -", "model_run"),
        ("summary ort_cuda.json --group-by opname", "op_name"),
        ("summary blocking_copy/rank0.json --name iten", "aten::item"),
        ("summary ort_cuda.json --thread Straem", "Stream #7"),
        ("diff added/base added/new --fail-above 5 --gate sofmax", "softmax"),
    ] {
        let error = String::from_utf8(run(arguments).stderr).unwrap();
        assert!(error.ends_with(&format!("Did you mean \"{nearest}\"?\n")), "{arguments}: {error}");
    }
}
