//! A request and its parts share one line, whichever threads ended them.

use tracewright::{Profile, activity, instant};
use tracewright_tests::{capture, on_thread, turn};

/// Each line as `line: event event`.
fn lines(profile: &Profile) -> Vec<String> {
    let lines = profile.space().planes()[0].lines();
    lines.map(|line| line.events().fold(format!("{}:", line.name()), |text, event| text + " " + event.name())).collect()
}

#[test]
fn parts_find_their_request_by_id_and_by_link() {
    let _turn = turn();
    let profile = capture(|| {
        let requests = [activity!("request", id = 7), activity!("request", id = 8)];
        let queues = [activity!("queue", request = 7), activity!("queue")];
        queues[1].consume(requests[1].produce());
        on_thread("engine", || {
            drop(queues);
            drop(activity!("decode", request_id = 7));
            drop(activity!("upkeep"));
        });
        on_thread("handler", || drop(requests));
    });
    let expected = ["engine (activities): upkeep", "request 7: request queue decode", "request 8: request queue"];
    assert_eq!(lines(&profile), expected);
    assert_eq!(profile.summary().vitals.is_empty(), cfg!(any(not(target_os = "linux"), tracewright_portable)));
}

#[test]
fn a_part_with_an_id_of_its_own_finds_its_request_whichever_argument_comes_first() {
    let _turn = turn();
    let profile = capture(|| {
        let _requests = [activity!("request", id = 7), activity!("request", id = 8)];
        on_thread("engine", || {
            drop(activity!("queue", id = 8, request = 7));
            drop(activity!("decode", request = 7, id = 8));
        });
    });
    assert!(lines(&profile).contains(&"request 7: request queue decode".into()), "{:?}", lines(&profile));
}

#[test]
fn a_batch_of_two_requests_and_an_activity_without_parts_stay_where_they_were() {
    let _turn = turn();
    let profile = capture(|| {
        let requests = [1, 2].map(|id| activity!("request", id = id));
        on_thread("engine", || {
            let batch = activity!("batch");
            requests.iter().for_each(|request| batch.consume(request.produce()));
            drop(batch);
            drop(activity!("download", id = 3));
            instant!("idle");
        });
    });
    let expected = ["engine: idle", "engine (activities): batch download", "request 1: request", "request 2: request"];
    assert_eq!(lines(&profile), expected);
}

#[test]
fn beyond_a_thousand_rows_the_shortest_requests_keep_their_lines() {
    let _turn = turn();
    let profile = capture(|| {
        on_thread("t", || {
            let mut requests: Vec<_> = (0..1001).map(|id| activity!("request", id = id)).collect();
            requests.iter().for_each(|request| _ = request.produce());
            while requests.pop().is_some() {}
        });
    });
    let lines = lines(&profile);
    assert_eq!((lines.len(), &*lines[0], &*lines[1]), (1001, "t (activities): request", "request 0: request"));
}
