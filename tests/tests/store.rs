//! What sessions and snapshots get from the one store.

use std::time::{Duration, Instant};

use tracewright::counters::{CounterRegistry, CounterSpec};
use tracewright::xplane::{Space, Value};
use tracewright::{CounterTracks, DeviceTimeline, FlightRecorder, Profile, Session, SessionError, Triggers};
use tracewright::{activity, annotated_trace_me, instant, stats, trace_me};
use tracewright_tests::{capture, names, on_thread, outline, turn};

fn count(profile: &Profile, name: &str) -> usize {
    names(profile.space()).into_iter().filter(|own| *own == name).count()
}

fn samples(space: &Space, track: &str) -> Vec<(i64, f64)> {
    let events = space.planes()[0].lines().flat_map(|line| line.events()).filter(|event| event.name() == track);
    let value = |value| if let Some((_, Value::Float(value))) = value { value } else { panic!("not a sample") };
    events.map(|event| (event.offset_ps(), value(event.arguments().next()))).collect()
}

fn serve_verbosely() {
    for id in 0..1000 {
        let _request = trace_me!("request", id = id);
        (0..500).for_each(|_| trace_me!(level: 3, "verbose").append("late", || 1));
    }
}

#[test]
fn recordings_of_different_levels_each_keep_what_they_would_alone() {
    let _turn = turn();
    let session = |level| Session::builder().level(level).memory_budget(1 << 20).start().unwrap();
    let ring = |level| FlightRecorder::builder().level(level).memory_budget(1 << 20).start().unwrap();
    for (session_level, ring_level) in [(1, 3), (3, 1)] {
        let alone = session(session_level);
        serve_verbosely();
        let session_alone = alone.stop().unwrap();
        let alone = ring(ring_level);
        serve_verbosely();
        let ring_alone = alone.snapshot().unwrap();
        drop(alone);

        let (session, ring) = (session(session_level), ring(ring_level));
        serve_verbosely();
        let (snapshot, profile) = (ring.snapshot().unwrap(), session.stop().unwrap());
        for (beside, alone, level) in [(&profile, session_alone, session_level), (&snapshot, ring_alone, ring_level)] {
            let kept = names(beside.space()).len();
            let emitted = if level == 1 { 1000 } else { 501_000 };
            assert_eq!(kept as u64 + beside.lost_events() + beside.overwritten_events(), emitted);
            assert!(if level == 1 { kept == 1000 } else { kept * 10 > names(alone.space()).len() * 8 }, "{kept}");
            let rows = &beside.summary().planes[0].rows;
            assert!(rows.iter().all(|row| row.path.names()[0] == "request"), "a span has lost its parent");
        }
    }
}

#[test]
fn spans_of_separate_streams_nest_as_they_ran() {
    let _turn = turn();
    let _ring = FlightRecorder::builder().level(1).mask(1).start().unwrap();
    let session = Session::builder().level(3).start().unwrap();
    on_thread("t", || {
        for _ in 0..3000 {
            let _spans =
                [trace_me!(level: 3, "a"), trace_me!(level: 1, mask: 2, "b"), trace_me!("c"), trace_me!(level: 2, "d")]
                    .into_iter()
                    .rev()
                    .collect::<Vec<_>>();
        }
    });
    let summary = session.stop().unwrap().summary();
    let rows: Vec<_> = summary.planes[0].rows.iter().map(|row| (row.path.names().join(">"), row.count)).collect();
    assert_eq!(rows, ["a", "a>b", "a>b>c", "a>b>c>d"].map(|path| (path.to_owned(), 3000)));
}

#[test]
fn a_snapshot_has_counter_tracks_and_device_work() {
    let _turn = turn();
    let boot = Instant::now();
    let clock = move || boot.elapsed().as_micros() as u64;
    let npu = DeviceTimeline::new("npu", clock);
    let recorder = FlightRecorder::builder().memory_budget(256 << 10).start().unwrap();
    let mut slow = Some(npu.launch("slow"));
    for n in 0..20_000 {
        let _layer = annotated_trace_me!("layer");
        let (launch, start) = (npu.launch("gemm"), clock());
        launch.report("stream 0", start..clock());
        slow.take_if(|_| n == 19_990).into_iter().for_each(|slow| slow.report("stream 1", start..clock()));
    }
    stats().set_counter("queue", 7);

    let snapshot = recorder.snapshot().unwrap();
    let events = outline(snapshot.space());
    let work: Vec<_> =
        events.iter().filter(|event| event.starts_with(r#"stream 0: gemm annotation="layer""#)).collect();
    assert!(work.len() > 100 && events.iter().any(|event| event.starts_with("stream 1: slow")), "{}", work.len());
    assert_eq!(samples(snapshot.space(), "queue").last().unwrap().1, 7.0);
    let others = events.len() - count(&snapshot, "queue");
    assert_eq!((others as u64 + snapshot.overwritten_events(), snapshot.lost_events()), (3 * 20_000 + 2, 0));
    assert!(snapshot.warnings().iter().all(|warning| !warning.contains("npu")), "{:?}", snapshot.warnings());

    drop(recorder);
    let bare = FlightRecorder::builder().counter_tracks(None).device_level(0).start().unwrap();
    assert!(!stats().has_exporters() && !npu.launch("unwanted").is_recording());
    drop(bare);
}

#[test]
fn a_rings_samples_are_thinned_and_never_lost() {
    let (_turn, registry) = (turn(), CounterRegistry::new());
    registry.register_category("C").unwrap();
    let counter = registry.register_counter(CounterSpec::absolute("C", "n", "d").cores(10)).unwrap();
    let tracks = CounterTracks::new().counters(&registry).period(Duration::from_secs(3600));
    let recorder = FlightRecorder::builder().memory_budget(64 << 10).counter_tracks(tracks).start().unwrap();
    let _open = trace_me!("serve");
    // Each snapshot takes a round of samples.
    let mut last = recorder.snapshot().unwrap();
    for n in 1..=700 {
        counter.set(n);
        last = recorder.snapshot().unwrap();
    }

    let values: Vec<_> = samples(last.space(), "C/n (core 0)").into_iter().map(|(_, value)| value).collect();
    assert!(values.len() <= 411 && values.is_sorted() && values[0] < 50.0, "{values:?}");
    assert!(values.ends_with(&(600..=700).map(f64::from).collect::<Vec<_>>()), "{values:?}");
    assert_eq!((last.lost_events(), last.overwritten_events()), (0, 0));
}

#[test]
fn names_and_text_beyond_the_limits_are_cut_or_counted() {
    let _turn = turn();
    let huge = "é".repeat(25 << 20);
    let profile = capture(|| instant!(name: &huge, text = huge, after = 1));
    let event = profile.space().planes()[0].lines().next().unwrap().events().next().unwrap();
    let arguments: Vec<_> = event.arguments().map(|(_, value)| value).collect();
    assert!(event.name() == &huge[..256 << 10] && arguments == [huge[..16 << 20].into(), 1.into()]);
    assert!(matches!(profile.warnings(), [only] if only.starts_with("Events with text that was cut short: 1.")));

    let profile = capture(|| {
        (0..100_010).chain([5]).for_each(|n| instant!(name: format!("n{n}")));
        instant!("literal");
    });
    let events = outline(profile.space());
    assert_eq!((count(&profile, "(other names)"), count(&profile, "n5"), count(&profile, "literal")), (10, 2, 1));
    assert!(events[100_009].ends_with(r#"(other names) name="n100009""#) && profile.lost_events() == 0);
    assert!(profile.warnings()[0].contains("8 MiB: 10."), "{:?}", profile.warnings());
}

#[test]
fn arguments_from_other_threads_reach_activities_whichever_thread_is_decoded_first() {
    let _turn = turn();
    let profile = capture(|| {
        instant!("makes this thread the earlier");
        for round in 0..50 {
            let theirs =
                on_thread("starter", || (0..100).map(|n| activity!("job", n = round * 100 + n)).collect::<Vec<_>>());
            theirs.into_iter().for_each(|job| job.append("text", || "x".repeat(100)));
        }
    });
    let jobs = outline(profile.space()).into_iter().filter(|event| event.contains("(activities)"));
    assert_eq!(jobs.filter(|event| event.ends_with("xx\"")).count(), 5000);
}

#[test]
fn a_url_is_refused_wherever_a_folder_is_named() {
    let (_turn, url) = (turn(), "s3://bucket/x");
    let errors = [
        capture(|| ()).save(url).unwrap_err().to_string(),
        Session::builder().capture_steps(0, 1, url).unwrap_err().to_string(),
        FlightRecorder::builder().triggers(Triggers::saving_in(url)).start().unwrap_err().to_string(),
    ];
    assert!(errors.iter().all(|error| error.contains("is a URL") && error.contains("name a local")), "{errors:?}");
    assert!(!std::path::Path::new("s3:").exists() && !matches!(Session::start(), Err(SessionError::AlreadyRunning)));
}

#[cfg(target_os = "linux")]
#[test]
fn a_threads_line_has_its_id_in_the_system_and_no_two_lines_share_one() {
    use prost::Message;

    let _turn = turn();
    let own_id = || {
        std::fs::read_link("/proc/thread-self").unwrap().file_name().unwrap().to_str().unwrap().parse::<i64>().unwrap()
    };
    let mut id = 0;
    let profile =
        capture(|| id = on_thread("t", || ([trace_me!("a"), trace_me!("overlaps")], activity!("b"), own_id()).2));
    let mut file = Vec::new();
    profile.space().write_to(&mut file).unwrap();
    let lines = tracewright::xplane::internal::proto::XSpace::decode(&*file).unwrap().planes.remove(0).lines;
    let ids: Vec<_> = lines.iter().map(|line| (&*line.name, line.id)).collect();
    // XProf reads only the low half.
    assert_eq!(
        ids,
        [("t", id), ("t (2)", 10_000_001), ("t (activities)", id << 32 | 10_000_002), ("_counters_", 10_000_003)]
    );
}
