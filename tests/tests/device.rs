//! Device timelines, fed by a real worker queue.

use std::thread;
use std::time::{Duration, Instant};

use tracewright::xplane::Value;
use tracewright::xplane::{Event, Space};
use tracewright::{DeviceTimeline, Launch, Session, annotated_trace_me, annotation_stack, trace_me};
use tracewright_tests::{capture, outline, turn};

/// Counts microseconds, from a boot that was long ago.
fn device_clock() -> impl Fn() -> u64 + Copy {
    let boot = Instant::now();
    move || (1 << 60) + boot.elapsed().as_micros() as u64
}

fn events<'a>(space: &'a Space, name: &str) -> Vec<Event<'a>> {
    let all = space.planes().iter().flat_map(|plane| plane.lines()).flat_map(|line| line.events());
    all.filter(|event| event.name() == name).collect()
}

fn stat<'a>(event: &Event<'a>, key: &str) -> Value<'a> {
    event.arguments().find(|(name, _)| *name == key).unwrap().1
}

#[test]
fn work_is_labelled_linked_and_placed_on_the_hosts_time_axis() {
    let _turn = turn();
    let clock = device_clock();
    let timeline = DeviceTimeline::new("npu", clock);
    let profile = capture(|| {
        let (queue, launches) = crossbeam_channel::unbounded::<Launch>();
        let worker = thread::spawn(move || {
            for launch in launches {
                thread::sleep(Duration::from_millis(1));
                let start = clock();
                let on_host = trace_me!("as the host sees it");
                thread::sleep(Duration::from_millis(2));
                drop(on_host);
                launch.report("stream 0", start..clock());
            }
        });
        let _model = annotated_trace_me!("model");
        for layer in 0..3 {
            let _layer = annotated_trace_me!(name: format!("layer {layer}"));
            queue.send(timeline.launch("gemm")).unwrap();
        }
        drop(queue);
        worker.join().unwrap();
    });

    let space = profile.space();
    assert_eq!((space.planes()[1].name(), profile.warnings()), ("/device:CUSTOM:npu", &[][..]));
    let (launches, kernels, on_host) =
        (events(space, "launch"), events(space, "gemm"), events(space, "as the host sees it"));
    assert_eq!((launches.len(), kernels.len()), (3, 3));
    let (end, slack_ps) = (|event: &Event<'_>| event.offset_ps() + event.duration_ps(), 200_000_000);
    for (layer, kernel) in kernels.iter().enumerate() {
        assert_eq!(stat(kernel, "annotation"), Value::Text(format!("model::layer {layer}").into()));
        assert_eq!(stat(kernel, "correlation_id"), stat(&launches[layer], "correlation_id"));
        assert!(launches[layer].offset_ps() < kernel.offset_ps());
        assert!(
            kernel.offset_ps() < on_host[layer].offset_ps() + slack_ps && end(&on_host[layer]) < end(kernel) + slack_ps
        );
    }
    assert!(!annotation_stack::is_enabled());
}

#[test]
fn work_that_misses_its_session_is_lost_there_and_absent_from_the_next() {
    let _turn = turn();
    let timeline = DeviceTimeline::new("npu", device_clock());
    assert!(!timeline.launch("idle").is_recording());
    let mut in_flight = None;
    let first = capture(|| in_flight = Some(timeline.launch("late")));
    assert!(first.lost_events() == 1 && first.warnings()[0].contains("npu"));
    let second = capture(|| in_flight.unwrap().report("stream 0", 0..1));
    assert!(outline(second.space()).is_empty() && second.lost_events() == 0);
}

#[test]
fn annotations_are_on_only_while_a_session_has_a_device() {
    let _turn = turn();
    drop(capture(|| {
        assert!(!annotation_stack::is_enabled());
        let _made_late = DeviceTimeline::new("npu", device_clock());
        assert!(annotation_stack::is_enabled());
    }));
    let timeline = DeviceTimeline::new("npu", device_clock());
    let session = Session::builder().device_level(0).start().unwrap();
    assert!(!annotation_stack::is_enabled() && !timeline.launch("unwanted").is_recording());
    drop(session);
}

#[test]
fn device_work_counts_towards_the_budget() {
    let _turn = turn();
    let (clock, name) = (device_clock(), "k".repeat(1000));
    let timeline = DeviceTimeline::new("npu", clock);
    for (level, copies_of_the_name) in [(0, 1), (2, 2)] {
        let session = Session::builder().level(level).memory_budget(100_000).start().unwrap();
        (0..1000).for_each(|_| timeline.launch(&name).report("stream 0", clock()..clock()));
        let profile = session.stop().unwrap();
        let kept = outline(profile.space()).len() as u64;
        assert_eq!(kept + profile.lost_events(), 1000 * copies_of_the_name);
        assert!((40..100).contains(&kept), "{kept}");
    }
}

#[test]
fn impossible_times_are_cut_to_the_capture_with_a_warning() {
    let _turn = turn();
    let (clock, started) = (device_clock(), Instant::now());
    let timeline = DeviceTimeline::new("npu", clock);
    let profile = capture(|| {
        timeline.launch("gemm").report("stream 0", clock()..u64::MAX);
        timeline.launch("gemm").report("stream 0", clock()..0);
    });
    let (kernels, elapsed_ps) = (events(profile.space(), "gemm"), started.elapsed().as_nanos() as i64 * 1000);
    assert!(kernels.len() == 2 && kernels.iter().all(|kernel| kernel.offset_ps() + kernel.duration_ps() <= elapsed_ps));
    assert!(profile.warnings()[0].contains("by its clock: 2."), "{:?}", profile.warnings());
}

#[test]
fn frames_that_look_like_two_read_back_as_one() {
    let _turn = turn();
    let timeline = DeviceTimeline::new("npu", device_clock());
    let stacks = [&["my_crate::attn"][..], &["my_crate", "attn"], &["layer#3#", "", "\"quoted\""]];
    let profile = capture(|| {
        for frames in stacks {
            let _guards = Vec::from_iter(frames.iter().map(|&name| annotation_stack::ScopedAnnotation::new(|| name)));
            timeline.launch("gemm").report("stream 0", 0..0);
        }
    });
    assert_eq!(Vec::from_iter(events(profile.space(), "gemm").iter().map(Event::annotation)), stacks);
}
