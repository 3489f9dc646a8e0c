//! Sessions, their plug-ins and their files, through the facade.

use std::collections::HashSet;
use std::{fs, mem, thread};

use tracewright::controller::register_factory;
use tracewright::xplane::{Space, Value};
use tracewright::{
    Profiler, ProfilerError, SaveError, Session, SessionError, SpaceBuilder, activity, instant, trace_me,
};
use tracewright_tests::{capture, on_thread, outline, turn};

#[test]
fn a_second_start_is_refused_and_the_first_goes_on() {
    let _turn = turn();
    let profile = capture(|| {
        on_thread("t", || {
            instant!("before");
            let error = Session::start().unwrap_err();
            assert!(
                matches!(error, SessionError::AlreadyRunning) && format!("{error:?}").contains("stop or drop that one")
            );
            instant!("after");
        });
    });
    assert_eq!(outline(profile.space()), ["t: before", "t: after"]);
}

#[test]
fn a_dropped_session_frees_the_lock_and_leaves_nothing_behind() {
    let _turn = turn();
    let dropped = Session::start().unwrap();
    instant!("discarded");
    drop(dropped);
    assert!(!tracewright::traceme::is_active(1));
    assert!(outline(capture(|| ()).space()).is_empty());
}

#[test]
fn an_empty_capture_says_why_it_may_be_empty() {
    let _turn = turn();
    let session = Session::builder().level(1).mask(0b100).start().unwrap();
    instant!(level: 2, "too verbose");
    instant!(level: 1, mask: 0b1, "another category");
    let summary = session.stop().unwrap().summary().to_string();
    for hint in ["Nothing was recorded", "level (1)", "mask 0x4", "bridge"] {
        assert!(summary.contains(hint), "{summary}");
    }
    assert!(capture(|| instant!("one")).warnings().is_empty());
}

#[test]
fn awkward_names_and_values_come_back_from_the_file() {
    let _turn = turn();
    let texts = ["say \"hi\"", "nul\0inside", "🦀", "layer#3#", "my_crate::attn", ""];
    let profile = capture(|| {
        on_thread("t", || texts.iter().for_each(|text| drop(trace_me!(name: text, text = text, x = f64::NAN))))
    });
    let logs = tempfile::tempdir().unwrap();
    let read = Space::decode(fs::read(profile.save(&logs).unwrap()).unwrap()).unwrap();
    assert_eq!(outline(&read), texts.map(|text| format!("t: {text} text={text:?} x=NaN")));
}

#[test]
fn losses_clipping_and_the_clock_are_in_the_value_the_file_and_the_summary() {
    let _turn = turn();
    let session = Session::builder().memory_budget(4096).start().unwrap();
    on_thread("t", || {
        mem::forget(trace_me!("open"));
        (0..1000).for_each(|_| instant!("filler"));
    });
    let (profile, logs) = (session.stop().unwrap(), tempfile::tempdir().unwrap());
    let (events, lost, clock) = (outline(profile.space()), profile.lost_events(), profile.clock().unwrap());
    assert_eq!((events.len() as u64 + lost, profile.clipped_spans(), &*events[0]), (1001, 1, "t: open open_at_stop=1"));

    let read = Space::decode(fs::read(profile.save(&logs).unwrap()).unwrap()).unwrap();
    assert_eq!((read.lost_events(), read.clipped_spans(), read.clock()), (lost, 1, Some(clock)));
    assert!(read.warnings()[0].contains("Raise the memory budget (4096 bytes"));
    let headline = format!("events: {} kept, {lost} lost, 1 clipped; clock: {clock}", events.len());
    assert!(profile.summary().to_string().contains(&headline));
}

#[test]
fn what_does_not_nest_goes_on_sibling_lines() {
    let _turn = turn();
    let pause = || thread::sleep(std::time::Duration::from_micros(50));
    let profile = capture(|| {
        let requests = (activity!("request 1"), activity!("request 2"));
        on_thread("t", || {
            let first = trace_me!("first");
            pause();
            let second = trace_me!("second");
            pause();
            drop(first);
            pause();
            drop((second, requests));
        });
    });
    let expected = ["t: first", "t (2): second", "t (activities): request 1", "t (activities) (2): request 2"];
    assert_eq!(outline(profile.space()), expected);
}

/// Adds one event, and fails or panics in the call that it is named after.
struct Plugin(&'static str);

impl Plugin {
    fn reach(&self, call: &str) -> Result<(), ProfilerError> {
        assert_ne!(self.0, format!("panic in {call}"));
        if self.0 == call { Err(ProfilerError::failed("no driver")) } else { Ok(()) }
    }
}

impl Profiler for Plugin {
    fn name(&self) -> &str {
        self.0
    }

    fn start(&mut self) -> Result<(), ProfilerError> {
        self.reach("start")
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        self.reach("stop")
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        data.host_plane().line(0, "plugin").add_event(self.0, 0..1, [("watts", Value::Float(1.5))]);
        self.reach("collect")
    }
}

#[test]
fn a_failing_plugin_is_reported_and_costs_no_one_else_their_data() {
    let _turn = turn();
    // Only this test's session has this level.
    register_factory(|options| (options.level == 7).then(|| Box::new(Plugin("registered")) as _));
    let plugins = ["start", "stop", "collect", "panic in collect", "healthy"].map(Plugin);
    let session = plugins
        .into_iter()
        .fold(Session::builder().level(7), |builder, plugin| builder.profiler(plugin))
        .start()
        .unwrap();
    on_thread("t", || instant!("host", k = 1));
    let profile = session.stop().unwrap();

    assert_eq!(outline(profile.space()), ["plugin: registered watts=1.5", "plugin: healthy watts=1.5", "t: host k=1"]);
    assert_eq!(profile.errors().len(), 4);
    assert_eq!(profile.errors()[1], "The profiler \"stop\" failed in stop, so its data is missing: no driver");
    assert!(profile.summary().to_string().contains("error: The profiler \"panic in collect\" failed in collect_data"));
}

#[test]
fn saves_in_the_same_second_get_runs_of_their_own() {
    let _turn = turn();
    let (profile, logs) = (capture(|| instant!("one")), tempfile::tempdir().unwrap());
    let files: HashSet<_> = thread::scope(|scope| {
        let savers: Vec<_> = (0..8).map(|_| scope.spawn(|| profile.save(&logs).unwrap())).collect();
        savers.into_iter().map(|saver| saver.join().unwrap()).collect()
    });
    let runs = logs.path().join("plugins/profile");
    assert_eq!((files.len(), runs.read_dir().unwrap().count()), (8, 8));
    for file in files {
        assert!(file.to_str().unwrap().ends_with(".xplane.pb") && file.ancestors().nth(2) == Some(&runs));
        assert_eq!(file.metadata().unwrap().len(), profile.space().encoded_len());
    }
}

#[test]
fn a_failed_save_names_the_folder_and_leaves_the_profile_usable() {
    let _turn = turn();
    let (profile, logs) = (capture(|| instant!("one")), tempfile::tempdir().unwrap());
    let not_a_folder = logs.path().join("file");
    fs::write(&not_a_folder, "").unwrap();
    let error = profile.save(&not_a_folder).unwrap_err();
    assert!(matches!(error, SaveError::Io { .. }) && error.to_string().contains(not_a_folder.to_str().unwrap()));
    assert!(profile.save(&logs).unwrap().is_file());
}
