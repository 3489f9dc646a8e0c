//! Device time, and the steps that other producers mark.

mod common;

use std::ops::Range;

use common::{build, millis, step};
use tracewright_analysis::slowest::Cause;
use tracewright_analysis::summary::SummaryOptions;
use tracewright_analysis::{Slowest, Summary};
use tracewright_xplane::internal::{add_prepared, name_id, plane_at, plane_index, prepare_argument};
use tracewright_xplane::{PlaneBuilder, Space, SpaceBuilder, Value};

fn plane<'a>(builder: &'a mut SpaceBuilder, name: &str) -> &'a mut PlaneBuilder {
    let index = plane_index(builder, name);
    plane_at(builder, index)
}

fn launch(id: u64) -> [(&'static str, Value<'static>); 1] {
    [("correlation_id", Value::Uint(id))]
}

fn kernel(builder: &mut SpaceBuilder, stream: u64, name: &str, nanos: Range<u64>, id: u64) {
    plane(builder, "/device:GPU:0").line(stream, format!("Stream #{stream}")).add_event(name, nanos, launch(id));
}

fn summarise(space: &Space, choose: impl FnOnce(&mut SummaryOptions)) -> Summary {
    let mut options = SummaryOptions::default();
    choose(&mut options);
    Summary::with_options(space, &options).unwrap()
}

fn names(summary: &Summary, plane: usize) -> Vec<String> {
    summary.planes[plane].rows.iter().map(|row| row.path.to_string()).collect()
}

#[test]
fn lines_beside_streams_count_only_in_their_place() {
    let space = build(|builder| {
        kernel(builder, 1, "long", 0..30, 1);
        kernel(builder, 1, "within it", 10..20, 2);
        plane(builder, "/device:GPU:0").line(8, "Steps").add_event("0", 0..900, []);
        plane(builder, "/device:GPU:0").line(9, "TensorFlow Ops").add_event("dense:MatMul", 0..30, []);
    });
    let summary = Summary::of(&space);
    assert_eq!(names(&summary, 0), ["long", "within it"]);
    assert_eq!(
        (summary.planes[0].rows[0].share, summary.devices[0].busy_ps, summary.devices[0].window_ps),
        (0.75, 30_000, 30_000)
    );
    assert_eq!(names(&summarise(&space, |options| options.operations = true), 0), ["dense:MatMul"]);
    assert_eq!(names(&summarise(&space, |options| options.thread = Some("Steps".into())), 0), ["0"]);
}

#[test]
fn a_tpu_keeps_its_rows_and_is_busy_while_its_programs_run() {
    let summary = Summary::of(&build(|builder| {
        plane(builder, "/device:TPU:0").line(0, "XLA Modules").add_event("jit_f", 0..100, []);
        let mut operations = plane(builder, "/device:TPU:0").line(1, "XLA Ops");
        operations.add_event("%while.1", 0..90, []);
        operations.add_event("%fusion.1 = f32[] fusion(%all-reduce.1)", 0..50, []);
        operations.add_event("%all-reduce.1", 50..90, []);
    }));
    let tpu = &summary.devices[0];
    assert_eq!(summary.planes[0].self_ps, 190_000);
    assert_eq!(
        [tpu.busy_ps, tpu.compute_ps, tpu.collective_ps, tpu.hidden_collective_ps],
        [100_000, 50_000, 40_000, 0]
    );
    assert_eq!(tpu.waiting_for_host_ps, None);
}

#[test]
fn a_devices_time_is_split_and_its_longest_gap_is_explained() {
    let summary = Summary::of(&build(|builder| {
        let mut main = builder.host_plane().line(0, "main");
        (1..=3).for_each(|id| main.add_event("launch", id..id + 1, launch(id)));
        main.add_event("train", 50..600, []);
        main.add_event("load", 60..480, []);
        main.add_event("decode", 70..90, []);
        main.add_event("launch", 480..490, launch(4));
        builder.host_plane().line(1, "logger").add_event("flush", 0..900, []);
        kernel(builder, 1, "gemm", 10..50, 1);
        kernel(builder, 2, "ncclDevKernel_AllReduce", 40..80, 2);
        kernel(builder, 3, "Memcpy DtoH", 90..100, 3);
        kernel(builder, 1, "gemm", 500..510, 4);
    }));
    let gpu = &summary.devices[0];
    let figures = [
        gpu.window_ps,
        gpu.busy_ps,
        gpu.idle_ps,
        gpu.compute_ps,
        gpu.copy_ps,
        gpu.collective_ps,
        gpu.hidden_collective_ps,
    ];
    assert_eq!(figures.map(|picos| picos / 1000), [500, 90, 410, 50, 10, 40, 10]);
    assert_eq!(gpu.waiting_for_host_ps, Some(390_000));
    let gaps: Vec<_> = gpu.gaps.iter().map(|gap| (gap.start_ns, gap.duration_ps, gap.waiting_for_host_ps)).collect();
    assert_eq!(gaps, [(100, 400_000, Some(390_000)), (80, 10_000, Some(0))]);
    let spans: Vec<_> = gpu.gaps[0].host_spans.iter().map(|span| (span.path.to_string(), span.overlap_ps)).collect();
    assert_eq!(spans, [("train > load".into(), 380_000), ("flush".into(), 400_000)]);
    assert!(
        summary.to_string().contains("/device:GPU:0 was busy for 18.0% of 500 ns, and waited for the host for 78.0%.")
    );
}

/// Each step's kernels run during the next step. Two come from one launch, and one from a thread with no link to the step.
fn pipelined() -> Space {
    build(|builder| {
        for n in 0..4 {
            let (at, slower) = (1000 * n, if n == 2 { 300 } else { 0 });
            let mut main = builder.host_plane().line(0, "main");
            main.add_event(&format!("ProfilerStep#{n}"), at..at + 600 + slower, step(n));
            main.add_event("layer", at + 10..at + 50, []);
            main.add_event("graph launch", at + 20..at + 30, launch(2 * n + 1));
            main.add_event("norm", at + 50..at + 60, []);
            builder.host_plane().line(1, "autograd").add_event("launch", at + 70..at + 80, launch(2 * n + 2));
            kernel(builder, 1, "first", at + 1000..at + 1010, 2 * n + 1);
            kernel(builder, 1, "second", at + 1010..at + 1030, 2 * n + 1);
            kernel(builder, 1, "backward", at + 1100..at + 1200 + slower, 2 * n + 2);
        }
    })
}

#[test]
fn kernels_belong_to_what_launched_them_and_not_to_when_they_ran() {
    let summary = summarise(&pipelined(), |options| options.steps = Some(2..=2));
    let launched: Vec<_> =
        summary.planes[0].rows.iter().map(|row| (row.path.name(), row.device_ps.unwrap() / 1000)).collect();
    assert_eq!(launched, [("ProfilerStep", 30), ("layer", 30), ("graph launch", 30), ("norm", 0), ("launch", 400)]);
    assert_eq!((summary.steps[0].device_ps, summary.devices[0].busy_ps), (Some(430_000), 430_000));
    assert_eq!(summary.planes[1].rows[0].device_ps, None);

    let slow = Slowest::of(&pipelined()).unwrap().slowest.remove(0);
    assert_eq!(
        (&*slow.name, slow.number, slow.device_ps, slow.typical_device_ps),
        ("ProfilerStep", 2, Some(430_000), Some(130_000))
    );
    let grown: Vec<_> =
        slow.paths.iter().map(|path| format!("{} {:?} {}", path.path, path.relation, path.excess_ps)).collect();
    assert_eq!(grown, ["ProfilerStep Inside 300000", "backward Linked 300000"]);
}

/// Adds an event as an importer does, which leaves TensorFlow's keys their meaning.
fn import(plane: &mut PlaneBuilder, line: &str, name: &str, nanos: Range<u64>, arguments: &[(&str, Value<'_>)]) {
    let (name, mut encoded) = (name_id(plane, name), Vec::new());
    arguments.iter().for_each(|(key, value)| prepare_argument(plane, key, value, &mut encoded));
    add_prepared(&mut plane.line(line.len() as u64, line), name, nanos, &encoded);
}

#[test]
fn a_group_with_a_step_name_is_one_step_however_many_markers_it_has() {
    let group = |id: i64| ("group_id", Value::Int(id));
    let named = |id, name: &'static str| [group(id), ("step_name", name.into())];
    let summary = Summary::of(&build(|builder| {
        for (gpu, at) in [("/device:GPU:0", 100), ("/device:GPU:1", 300)] {
            import(plane(builder, gpu), "Stream #1", "gemm", at..at + 10, &[group(0)]);
            import(plane(builder, gpu), "Steps", "12", at..2 * at, &named(0, "12"));
            import(plane(builder, gpu), "Steps", "train 5", 1000..1900, &named(2, "train 5"));
        }
        import(builder.host_plane(), "main", "unnamed", 0..10, &[group(1)]);
        import(builder.host_plane(), "main", "train", 1000..1050, &named(2, "train 5"));
    }));
    let steps = summary
        .steps
        .iter()
        .map(|times| (&*times.name, times.count, times.slowest[0].number, times.total_ps, times.device_ps));
    assert_eq!(Vec::from_iter(steps), [("step", 1, 12, 300_000, Some(20_000)), ("train", 1, 5, 50_000, Some(0))]);
}

#[test]
fn a_profilers_start_comes_last_and_keeps_its_times() {
    let summary = Summary::of(&build(|builder| {
        let mut main = builder.host_plane().line(0, "python");
        main.add_event("$contextlib.py:132 __enter__", 0..9000, []);
        main.add_event("$profiler.py:101 start_trace", 0..9000, []);
        main.add_event("work", 9000..9010, []);
    }));
    let rows: Vec<_> = summary.planes[0].rows.iter().map(|row| (row.path.name(), row.self_ps, row.share)).collect();
    assert_eq!(
        rows,
        [
            ("work", 10_000, 1.0),
            ("$contextlib.py:132 __enter__", 0, 0.0),
            ("$profiler.py:101 start_trace", 9_000_000, 0.0)
        ]
    );
}

#[test]
fn a_step_that_is_slow_only_on_the_device_is_among_the_slowest() {
    let space = build(|builder| {
        for n in 0..6 {
            let (at, mut main) = (1000 * n, builder.host_plane().line(0, "main"));
            main.add_event("step", at..at + if n == 1 { 120 } else { 100 }, step(n));
            main.add_event("launch", at..at + 10, launch(n + 1));
            kernel(builder, 1, "gemm", at + 20..at + if n == 4 { 520 } else { 70 + n }, n + 1);
        }
    });
    let slowest = Slowest::of(&space).unwrap().slowest;
    assert_eq!(Vec::from_iter(slowest.iter().map(|slow| (slow.number, slow.excess_ps))), [(4, 0), (1, 20_000)]);
    assert_eq!((slowest[0].device_ps, slowest[0].paths[0].path.name()), (Some(500_000), "gemm"));
}

#[test]
fn a_step_that_waited_for_the_gpu_says_so_and_one_that_only_launched_slowly_does_not() {
    let cause = |slow_call: &str| {
        let space = build(|builder| {
            for number in 0..9 {
                let (start, extra) = (1000 * number, if number == 5 { 500 } else { 0 });
                let mut thread = builder.host_plane().line(1, "main");
                thread.add_event("token", millis(start..start + 20 + extra), step(number));
                thread.add_event(slow_call, millis(start + 5..start + 10 + extra), launch(number));
                kernel(builder, 1, "gemm", millis(start + 6..start + 9 + extra), number);
            }
        });
        let slow = Slowest::of(&space).unwrap().slowest.remove(0);
        (slow.cause, slow.evidence)
    };
    let waited = (Some(Cause::Waiting), "it waited for the GPU for 500 ms of the 500 ms excess".to_owned());
    assert_eq!(["cuStreamSynchronize", "cudaMemcpyAsync"].map(cause), [waited.clone(), waited]);
    assert_eq!(cause("cuLaunchKernel").0, None);
}

#[test]
fn kernels_that_overlap_by_a_little_or_in_one_graph_and_launches_into_a_graph_get_no_warning() {
    let summary = Summary::of(&build(|builder| {
        let mut main = builder.host_plane().line(0, "main");
        for (name, id) in
            [("cudaLaunchKernel", 1), ("cudaLaunchKernel", 2), ("cudaStreamBeginCapture", 3)].into_iter().chain([
                ("cudaLaunchKernel", 4),
                ("cudaStreamEndCapture", 5),
                ("cudaGraphLaunch", 6),
                ("cudaLaunchKernel", 7),
            ])
        {
            main.add_event(name, id..id + 1, launch(id));
        }
        kernel(builder, 1, "first", millis(1..5), 1);
        kernel(builder, 1, "slightly early", millis(4..6), 2);
        kernel(builder, 1, "long branch", millis(6..20), 6);
        kernel(builder, 1, "short branch", millis(7..8), 6);
    }));
    assert_eq!((summary.health.warnings, summary.devices[0].busy_ps), (Vec::new(), 19_000_000_000));
}
