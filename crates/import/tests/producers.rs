//! Each producer's forms, written out by hand.

use std::time::{Duration, Instant, UNIX_EPOCH};

use tracewright_analysis::{Slowest, Summary, convert};
use tracewright_import::read;
use tracewright_xplane::{Space, SpaceBuilder, Value};

fn imported(trace: &str) -> Space {
    read(trace.as_bytes()).unwrap()
}

/// Each event as `plane | line | name start+duration`, in nanoseconds.
fn outline(space: &Space) -> Vec<String> {
    let lines = space.planes().iter().flat_map(|plane| plane.lines().map(move |line| (plane.name(), line)));
    let events = lines.flat_map(|(plane, line)| line.events().map(move |event| (plane, line.name(), event)));
    events
        .map(|(plane, line, event)| {
            format!("{plane} | {line} | {} {}+{}", event.name(), event.offset_ps() / 1000, event.duration_ps() / 1000)
        })
        .collect()
}

fn arguments<'a>(space: &'a Space, name: &str) -> Vec<(&'a str, Value<'a>)> {
    let mut events = space.planes().iter().flat_map(|plane| plane.lines()).flat_map(|line| line.events());
    events.find(|event| event.name() == name).unwrap().arguments().collect()
}

fn rows(space: &Space) -> Vec<String> {
    let summary = Summary::of(space);
    let rows = summary.planes.iter().flat_map(|plane| plane.rows.iter().map(move |row| (&plane.name, row)));
    rows.map(|(plane, row)| {
        format!("{plane} {} {} {} {} {:?}", row.path, row.count, row.total_ps, row.self_ps, row.device_ps)
    })
    .collect()
}

const KINETO: &str = r#"{"schemaVersion": 1, "metadata": {"env": {"TOKEN": "secret"}}, "traceEvents": [
  {"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#7", "pid": 9, "tid": 9, "ts": 100.001, "dur": 50, "args": {"Ev Idx": 3}},
  {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 9, "tid": 9, "ts": 101, "dur": 9.5, "args": {"Input Dims": [[2, 3],
     []], "External id": 4}},
  {"ph": "X", "cat": "cuda_runtime", "name": "hipGraphLaunch", "pid": 9, "tid": 9, "ts": 102, "dur": 1, "args": {"correlation": 5}},
  {"ph": "s", "id": 5, "pid": 9, "tid": 9, "ts": 102, "cat": "ac2g", "name": "ac2g"},
  {"ph": "X", "cat": "kernel", "name": "gemm", "pid": 2, "tid": 7, "ts": 160, "dur": 4.439,
   "args": {"device": 2, "stream": 7, "correlation": 5, "grid": [4, 1, 1], "registers per thread": 32}},
  {"ph": "X", "cat": "gpu_memcpy", "name": "CopyDeviceToHost", "pid": 2, "tid": 7, "ts": 170, "dur": 0,
   "args": {"device": 2, "stream": 7, "correlation": 5, "bytes": 8, "memory bandwidth (GB/s)": inf}},
  {"ph": "X", "cat": "gpu_user_annotation", "name": "ProfilerStep#7", "pid": 2, "tid": 7, "ts": 160, "dur": 10},
  {"ph": "X", "cat": "cuda_sync", "name": "Stream Sync", "pid": 2, "tid": 7, "ts": 120, "dur": 60, "args": {"device": 2, "stream": 7, "correlation": 6}},
  {"ph": "X", "cat": "Trace", "name": "PyTorch Profiler (0)", "pid": "Spans", "tid": "PyTorch Profiler", "ts": 100, "dur": 900},
  {"ph": "M", "name": "thread_name", "pid": 9, "tid": 9, "args": {"name": "main ", "key": "secret"}},
  {"ph": "M", "name": "environment", "pid": 9, "args": {"name": "secret"}}
], "traceName": "/secret/t.json", "baseTimeNanoseconds": 1767189312000000000, "distributedInfo": {"rank": 3, "world_size": 8}}"#;

#[test]
fn kinetos_work_goes_on_streams_and_its_other_rows_do_not() {
    let space = imported(KINETO);
    assert_eq!(
        outline(&space),
        [
            "/host:CPU | PyTorch Profiler (profiler) | PyTorch Profiler (0) 0+900000",
            "/host:CPU | Waits for stream 7 of GPU 2 | Stream Sync 20000+60000",
            "/host:CPU | main | ProfilerStep#7 1+50000",
            "/host:CPU | main | aten::mm 1000+9500",
            "/host:CPU | main | hipGraphLaunch 2000+1000",
            "/device:GPU:2 | Annotations of stream 7 | ProfilerStep#7 60000+10000",
            "/device:GPU:2 | Stream #7 | gemm 60000+4439",
            "/device:GPU:2 | Stream #7 | CopyDeviceToHost 70000+0",
        ]
    );
    assert_eq!(space.started(), Some(UNIX_EPOCH + Duration::from_nanos(1_767_189_312_000_100_000)));
    assert_eq!(space.warnings(), [""; 0]);
    assert_eq!(arguments(&space, "aten::mm"), [("Input Dims", "[[2, 3],[]]".into())]);
    let gemm = arguments(&space, "gemm");
    assert!(
        gemm.contains(&("correlation_id", Value::Uint(5)))
            && gemm.contains(&("kernel_details", "regs:32 grid:4,1,1".into()))
    );

    let summary = Summary::of(&space);
    let (step, device, rank) = (&summary.steps[0], &summary.devices[0], summary.rank.as_ref().unwrap());
    assert_eq!(
        (&*step.name, step.count, step.slowest[0].number, step.device_ps),
        ("ProfilerStep", 1, 7, Some(4_439_000))
    );
    assert_eq!((device.events, device.busy_ps, device.window_ps), (2, 4_439_000, 10_000_000));
    assert_eq!((rank.rank, rank.world_size), (3, Some(8)));
    assert_eq!(summary.planes[0].rows[0].path.name(), "ProfilerStep");
    assert!(summary.to_string().contains("lost and clipped not known"));
}

#[test]
fn the_span_of_the_whole_capture_is_no_suspect() {
    let space = imported(
        r#"[{"ph":"X","name":"ProfilerStep#0","ts":0,"dur":10}, {"ph":"X","name":"ProfilerStep#1","ts":10,"dur":900},
            {"ph":"X","cat":"Trace","name":"PyTorch Profiler (0)","pid":"Spans","ts":0,"dur":905}]"#,
    );
    let slow = &Slowest::of(&space).unwrap().slowest[0];
    assert_eq!((slow.number, slow.waited_for.len()), (1, 0));
}

#[test]
fn only_known_metadata_is_copied() {
    let mut file = Vec::new();
    imported(KINETO).write_to(&mut file).unwrap();
    assert!(!String::from_utf8_lossy(&file).contains("secret"));
}

#[test]
fn kinetos_old_names_and_times_since_1970_are_exact() {
    let space = imported(
        r#"{"traceEvents": [
        {"ph": "X", "cat": "Operator", "name": "op", "pid": 5, "tid": "5", "ts": 1623212760127829, "dur": 21.0},
        {"ph": "X", "cat": "Runtime", "name": "launch", "pid": 5, "tid": 5, "ts": 1623212760127830.001, "dur": 1, "args": {"correlation": 1}},
        {"ph": "X", "cat": "Kernel", "name": "k", "pid": 0, "tid": "stream 7", "ts": 1623212760127900, "dur": 2, "args": {"correlation": 1}},
        {"ph": "X", "cat": "Operator", "name": "stray", "pid": 5, "tid": 5, "ts": 0, "dur": 1}]}"#,
    );
    assert_eq!(
        outline(&space),
        [
            "/host:CPU | thread 5 | op 0+21000",
            "/host:CPU | thread 5 | launch 1001+1000",
            "/device:GPU:0 | Stream #7 | k 71000+2000"
        ]
    );
    assert_eq!(space.warnings(), ["Events that could not be used: 1 (1 at a time far from the rest)."]);
    assert_eq!(Summary::of(&space).planes[0].rows[0].device_ps, Some(2_000_000));
}

#[test]
fn onnx_runtimes_runs_are_steps_and_the_later_of_equal_spans_is_the_parent() {
    let space = imported(
        r#"[{"cat": "Node", "pid": 1, "tid": 1, "dur": 4, "ts": 5, "ph": "X", "name": "fc_kernel_time", "args": {"op_name": "Gemm"}},
            {"cat": "Session", "pid": 1, "tid": 1, "dur": 4, "ts": 5, "ph": "X", "name": "model_run", "args": {}}]"#,
    );
    assert_eq!(
        rows(&space),
        ["/host:CPU model_run 1 4000000 0 None", "/host:CPU model_run > fc_kernel_time 1 4000000 4000000 None"]
    );
    assert_eq!(Summary::of(&space).steps[0].name, "model_run");
}

const TRACING_CHROME: &str = r#"[
{"args":{"name":"main"},"name":"thread_name","ph":"M","pid":1,"tid":0},
{"cat":"kernel","name":"outer","ph":"B","pid":1,"tid":0,"ts":1.5,"args":{"a":"1","b":"1"}},
{"cat":"kernel","name":"inner","ph":"B","pid":1,"tid":0,"ts":2.0},
{"cat":"app","name":"request","ph":"b","id":4,"pid":1,"tid":0,"ts":2.5},
{"cat":"kernel","name":"inner","ph":"E","pid":1,"tid":0,"ts":3.0},
{"cat":"app","name":"request","ph":"e","id":4,"pid":1,"tid":1,"ts":3.5},
{"cat":"kernel","name":"outer","ph":"E","pid":1,"tid":0,"ts":4.0,"args":{"b":"2"}}
]"#;

#[test]
fn begins_and_ends_are_paired_and_their_arguments_joined() {
    let space = imported(TRACING_CHROME);
    assert_eq!(
        outline(&space),
        [
            "/host:CPU | main | outer 1500+2500",
            "/host:CPU | main | inner 2000+1000",
            "/host:CPU | main (async) | request 2500+1000"
        ]
    );
    assert_eq!(arguments(&space, "outer"), [("a", "1".into()), ("b", "2".into())]);
}

#[test]
fn a_trace_that_is_cut_anywhere_keeps_the_events_before_the_cut() {
    let first_event_ends = TRACING_CHROME.find(r#""1"}}"#).unwrap() + 5;
    for cut in first_event_ends..TRACING_CHROME.len() {
        let space = imported(&TRACING_CHROME[..cut]);
        assert!(space.warnings()[0].contains("cut short") && outline(&space)[0].contains("outer 1500+"), "{cut}");
    }
    let space = imported(&TRACING_CHROME[..TRACING_CHROME.len() - 9]);
    assert_eq!((space.clipped_spans(), &*outline(&space)[0]), (1, "/host:CPU | main | outer 1500+2000"));
    assert!(arguments(&space, "outer").contains(&("open_at_stop", Value::Int(1))));
}

#[test]
fn json_that_strict_parsers_refuse_is_read() {
    let trace = [
        "\u{feff}\r\n[,".as_bytes(),
        br#"{"ph":"i","ts":1,"name":"a\u00e9\ud83d\ude00\n","args":{"n":N/A,,"path":"C:\Users","say":"a"b"c","nothing":null,"raw":""#,
        b"\xff\x01\"}},{},]\n",
    ];
    let space = read(&*trace.concat()).unwrap();
    let expected = [("n", "N/A"), ("path", r"C:\Users"), ("say", r#"a"b"c"#), ("raw", "\u{fffd}\u{1}")];
    assert_eq!(arguments(&space, "aé😀\n"), expected.map(|(key, text)| (key, text.into())));
    assert_eq!(space.warnings(), [""; 0]);
}

#[test]
fn events_that_cannot_be_used_are_counted_by_reason() {
    let space = imported(
        r#"[{"ph":"i","name":"kept","ts":1}, 7, {"ph":"X","name":"a","ts":1,"dur":-1}, {"ph":"X","name":"a","ts":1},
            {"ph":"E","ts":1}, {"ph":"P","ts":1}, {"ph":"i","name":"a","ts":"soon"}]"#,
    );
    assert_eq!(outline(&space).len(), 1);
    let warning = &space.warnings()[0];
    assert!(
        warning.starts_with("Events that could not be used: 6 (") && warning.contains("2 without a valid `dur`"),
        "{warning}"
    );
}

#[test]
fn processes_keep_their_threads_and_counters_apart() {
    let space = imported(
        r#"[{"ph":"M","name":"process_name","pid":1,"args":{"name":"server"}},
            {"ph":"i","name":"a","pid":1,"tid":1,"ts":1}, {"ph":"i","name":"a","pid":2,"tid":1,"ts":1},
            {"ph":"C","name":"memory","pid":2,"ts":1,"args":{"used":1,"free":2}}]"#,
    );
    assert_eq!(
        outline(&space),
        [
            "/host:CPU | _counters_ | process 2: memory used 1000+0",
            "/host:CPU | _counters_ | process 2: memory free 1000+0",
            "/host:CPU | process 2: thread 1 | a 1000+0",
            "/host:CPU | server 1: thread 1 | a 1000+0",
        ]
    );
}

#[test]
fn our_own_traces_come_back_with_the_same_rows() {
    let mut builder = SpaceBuilder::new(Instant::now());
    let mut main = builder.host_plane().line(0, "main");
    main.add_event("infer", 1..100, [("_r", Value::Int(1)), ("step_num", Value::Int(4))]);
    main.add_event(
        "first",
        10..50,
        [("correlation_id", Value::Uint(1)), ("n", Value::Int(1)), ("n", Value::Uint(u64::MAX))],
    );
    main.add_event("overlapping", 40..60, []);
    builder.host_plane().activity_line(0, "requests").add_event("request", 5..90, []);
    builder.host_plane().add_sample("queue", 7, "bytes", 2.5);
    builder.device_plane("npu").line(0, "stream").add_event("gemm", 200..230, [("correlation_id", Value::Uint(1))]);
    builder.add_warning("Mind the gap.");

    for space in [builder.finish(Instant::now()), imported(KINETO)] {
        let mut trace = Vec::new();
        convert::chrome([&space], &mut trace).unwrap();
        let back = read(&*trace).unwrap();
        assert_eq!((outline(&back), rows(&back)), (outline(&space), rows(&space)));
        assert_eq!(Summary::of(&back).steps, Summary::of(&space).steps);
        assert!(back.warnings().starts_with(space.warnings()));
        for name in ["first", "queue"].into_iter().filter(|_| space.planes()[1].name().ends_with("npu")) {
            assert_eq!(arguments(&back, name), arguments(&space, name));
        }
    }
}

#[test]
fn async_spans_with_one_id_nest_and_others_do_not() {
    let marks = [
        ("b", "request", 1, 0, 0),
        ("b", "request", 2, 0, 1),
        ("b", "query", 2, 5, 2),
        ("e", "query", 2, 5, 4),
        ("e", "request", 2, 0, 5),
        ("e", "request", 1, 0, 9),
        ("b", "request", 1, 0, 9),
        ("e", "request", 1, 0, 10),
    ];
    let events = marks.map(|(phase, name, id, thread, micros)| {
        format!(r#"{{"ph":"{phase}","name":"{name}","id":{id},"pid":1,"tid":{thread},"ts":{micros}}}"#)
    });
    let space = imported(&format!("[{}]", events.join(",")));
    assert_eq!(
        rows(&space),
        ["/host:CPU request 3 14000000 12000000 None", "/host:CPU request > query 1 2000000 2000000 None"]
    );
    assert_eq!(space.planes()[0].lines().count(), 2);
}

#[test]
fn a_kernel_without_a_time_does_not_stretch_the_window() {
    let kernel = |micros: u64| {
        format!(r#"{{"ph":"X","cat":"kernel","name":"k","ts":{micros},"dur":2,"args":{{"device":0,"stream":7}}}}"#)
    };
    for (later, window_ps, warnings) in [(5_000_000_000_000, 2_000_000, 1), (5, 7_000_000, 0)] {
        let events = [kernel(0), kernel(later)].join(",");
        let space = imported(&format!(r#"{{"traceEvents":[{events}],"baseTimeNanoseconds":1767225600000000000}}"#));
        assert_eq!((Summary::of(&space).devices[0].window_ps, space.warnings().len()), (window_ps, warnings));
    }
}

#[test]
fn another_producers_notes_are_not_copied() {
    let space = imported(r#"{"traceEvents":[{"ph":"i","name":"a","ts":1}],"otherData":{"notes":"secret"}}"#);
    assert!(space.warnings().is_empty());
}

#[test]
fn a_device_that_is_named_after_its_events_takes_them_with_their_arguments() {
    let space = imported(
        r#"[{"ph":"X","cat":"cpu_op","name":"forward","pid":1,"tid":1,"ts":0,"dur":9,"args":{"mode":"eval"}},
            {"ph":"X","name":"MatMul","pid":8,"tid":3,"ts":"1","dur":2,"args":{"Task Type":"AI_CORE","n":4}},
            {"ph":"X","name":"EVENT_WAIT","pid":8,"tid":3,"ts":"3","dur":5},
            {"ph":"M","name":"process_name","pid":8,"args":{"name":"Ascend Hardware"}},
            {"ph":"M","name":"process_labels","pid":8,"args":{"labels":"NPU 5"}}]"#,
    );
    assert_eq!(
        outline(&space),
        [
            "/host:CPU | Waits for stream 3 of NPU 5 | EVENT_WAIT 3000+5000",
            "/host:CPU | thread 1 | forward 0+9000",
            "/device:NPU:5 | Stream #3 | MatMul 1000+2000"
        ]
    );
    assert_eq!(arguments(&space, "MatMul"), [("Task Type", "AI_CORE".into()), ("n", Value::Int(4))]);
}

#[test]
fn work_on_a_device_that_is_not_known_never_counts_silently_as_the_hosts() {
    let read = |process: &str, thread: &str| {
        let summary = Summary::of(&imported(&format!(
            r#"[{{"ph":"X","cat":"cpu_op","name":"forward","pid":1,"tid":1,"ts":0,"dur":9}},
                {{"ph":"X","cat":"task","name":"gemm","pid":8,"tid":3,"ts":1,"dur":2}},
                {{"ph":"M","name":"process_name","pid":8,"args":{{"name":"{process}"}}}},
                {{"ph":"M","name":"thread_name","pid":8,"tid":3,"args":{{"name":"{thread}"}}}}]"#
        )));
        (summary.devices.first().map(|device| device.name.clone()), summary.health.warnings.join(""))
    };
    assert_eq!(read("LPU 2", "core"), (Some("/device:LPU:2".into()), String::new()));
    assert_eq!(read("Wormhole", "Stream 3"), (Some("/device:CUSTOM:Wormhole".into()), String::new()));
    let warning = "Spans count as the host's, though they may be a device's work, in these processes: Wormhole.";
    assert_eq!(read("Wormhole", "core"), (None, warning.into()));
}

#[test]
fn an_id_with_a_point_and_zeros_is_the_whole_number() {
    let trace = |point: &str| {
        format!(
            r#"[{{"ph":"B","name":"outer","pid":5,"tid":50,"ts":0}}, {{"ph":"E","pid":5{point},"tid":50{point},"ts":9}},
                {{"ph":"b","name":"wait","id":7,"pid":5,"ts":0}}, {{"ph":"e","id":7{point},"pid":5,"ts":3}},
                {{"ph":"X","cat":"cuda_runtime","name":"launch","pid":5,"tid":50,"ts":1,"dur":1,"args":{{"correlation":10}}}},
                {{"ph":"X","cat":"kernel","name":"k","ts":3,"dur":2,"args":{{"device":1{point},"stream":7{point},"correlation":10{point}}}}}]"#
        )
    };
    let [plain, pointed] = ["", ".0"].map(|point| imported(&trace(point)));
    assert_eq!((outline(&pointed), rows(&pointed)), (outline(&plain), rows(&plain)));
    assert!(rows(&plain)[0].ends_with("Some(2000000)") && pointed.warnings().is_empty(), "{:?}", rows(&plain));
}

#[test]
fn onnx_runtimes_trace_of_a_million_events_is_not_complete() {
    let event = r#"{"cat":"Node","ts":1,"dur":0,"ph":"X","name":"n"},"#;
    let warnings =
        [999_999, 1_000_000].map(|count| imported(&format!("[{}]", event.repeat(count))).warnings().join(""));
    assert!(warnings[0].is_empty() && warnings[1].contains("is not complete"), "{warnings:?}");
}
