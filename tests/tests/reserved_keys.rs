//! Arguments whose keys mean something to XProf or to our analyses. `cargo xtask interop` shows them to XProf.

use prost::Message;
use tracewright::analysis::summary::SummaryOptions;
use tracewright::xplane::internal::proto::XSpace;
use tracewright::{Summary, step, trace_me};
use tracewright_tests::{capture, outline, turn};

#[test]
fn harmful_keys_are_set_aside_in_the_file_and_read_back_as_given() {
    let _turn = turn();
    let profile = capture(|| {
        for n in 0..2_u64 {
            let _step = step!("infer", n);
            let _span = trace_me!("work", group_id = n, step_name = "other", correlation_id = "abc", open_at_stop = 1);
        }
    });
    let mut file = Vec::new();
    profile.space().write_to(&mut file).unwrap();
    let host = XSpace::decode(&*file).unwrap().planes.remove(0);
    let stored = Vec::from_iter(host.stat_metadata.values().map(|key| &*key.name));
    assert!(!stored.contains(&"group_id") && !stored.contains(&"step_name"), "{stored:?}");
    assert_eq!(
        outline(profile.space())[1].split_once(": ").unwrap().1,
        r#"work group_id=0u step_name="other" correlation_id="abc" open_at_stop =1"#
    );

    let mut options = SummaryOptions::default();
    options.question.group_by = Some("group_id".into());
    let summary = Summary::with_options(profile.space(), &options).unwrap();
    let work = summary.planes[0].rows.iter().filter(|row| row.path.name() == "work");
    assert_eq!(Vec::from_iter(work.filter_map(|row| row.group.as_deref())), ["0", "1"]);
    assert_eq!(Vec::from_iter(summary.steps.iter().map(|steps| (&*steps.name, steps.count))), [("infer", 2)]);
}

#[test]
fn numbers_get_the_type_that_xprof_reads() {
    let _turn = turn();
    let profile = capture(|| {
        let span = trace_me!("x", bytes_allocated = 4096_usize, addr = u64::MAX, fragmentation = 1, bytes = 7_u64);
        span.append("correlation_id", || 5);
        span.append("requested_bytes", || 8.0);
    });
    assert_eq!(
        outline(profile.space())[0].split_once(": ").unwrap().1,
        "x bytes_allocated=4096 addr=18446744073709551615u fragmentation=1.0 bytes=7u correlation_id=5u requested_bytes=8"
    );
}
