//! Servers that are killed at random moments under load. Each one's ring must hold all that it had not overwritten.

#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use tempfile::NamedTempFile;
use tracewright::xplane::{Event, Line, Value};
use tracewright_record::internal::checksum;
use tracewright_tests::{LAYERS, WORKERS, recover_only_ring, ring_folder};

const CHILDREN: u64 = 200;
const MEANWHILE: [&str; 5] = ["nothing", "snapshots", "sessions", "coarser sessions", "short threads"];
const DEPTHS: [&str; 4] = ["worker", "request", "layer", "matmul"];

#[test]
fn every_ring_is_recovered_well_nested_and_without_a_gap() {
    let mut turned_over = 0;
    for child in 0..CHILDREN {
        let (folder, progress) = (ring_folder(), NamedTempFile::new().unwrap());
        let meanwhile = MEANWHILE[child as usize % MEANWHILE.len()];
        let mut server = Command::new(env!("CARGO_BIN_EXE_load-program"));
        let mut server =
            server.args([folder.path(), progress.path()]).arg(meanwhile).stdout(Stdio::piped()).spawn().unwrap();
        assert_eq!(BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");
        let ended = || -> Vec<u64> {
            fs::read(&progress).unwrap().as_chunks().0.iter().map(|&count| u64::from_le_bytes(count)).collect()
        };
        // Most are killed once the ring has turned over, however slow the machine is.
        while child % 4 != 0 && ended().iter().sum::<u64>() < 1000 {
            thread::sleep(Duration::from_millis(1));
        }
        thread::sleep(Duration::from_micros(checksum([child]) % 40_000));
        server.kill().unwrap();
        server.wait().unwrap();

        let recovered = recover_only_ring(folder.path());
        let space = recovered.profile.space();
        let case = format!("child {child}, beside {meanwhile}");
        assert_eq!((&*recovered.gaps, space.lost_events()), (&[][..], 0), "{case}");
        assert!(!space.warnings().concat().contains("damaged"), "{case}: {:?}", space.warnings());
        let lines: BTreeMap<_, _> = space.planes()[0].lines().map(|line| (line.name(), line)).collect();
        assert!(lines.values().all(|line| !line.is_sibling()), "{case}: spans overlap without nesting");
        assert_eq!(lines["main"].events().map(|event| event.name()).collect::<Vec<_>>(), ["quiet"], "{case}");
        for (worker, ended) in ended().into_iter().enumerate().take(WORKERS) {
            match lines.get(format!("worker {worker}").as_str()) {
                Some(line) => check_worker(line, ended, &format!("{case}, worker {worker}")),
                None => assert_eq!(ended, 0, "{case}: worker {worker} is missing"),
            }
        }
        turned_over += u64::from(space.overwritten_events() > 0);
    }
    assert!(turned_over >= CHILDREN * 3 / 4, "only {turned_over} rings had overwritten anything");
}

fn numbers(event: &Event<'_>, key: &str) -> Vec<u64> {
    let number = |(_, value)| match value {
        Value::Int(number) => number as u64,
        Value::Uint(number) => number,
        other => panic!("{key} is {other:?}"),
    };
    event.arguments().filter(|&(known, _)| known == key).map(number).collect()
}

fn has(event: &Event<'_>, key: &str) -> bool {
    event.arguments().any(|(known, _)| known == key)
}

/// `ended` requests had ended for certain, and one more may have.
fn check_worker(line: &Line<'_>, ended: u64, case: &str) {
    let (mut ends, mut requests) = (Vec::new(), Vec::<(Event<'_>, u64)>::new());
    for event in line.events() {
        let depth = DEPTHS.iter().position(|&name| name == event.name()).unwrap();
        let (start, end) = (event.offset_ps(), event.offset_ps() + event.duration_ps());
        assert!(depth <= ends.len(), "{case}: a {} has no parent", event.name());
        assert!(ends.drain(depth..).all(|before| before <= start), "{case}: a {} overlaps", event.name());
        assert!(ends.last().is_none_or(|&parent| end <= parent), "{case}: a {} sticks out", event.name());
        ends.push(end);
        match depth {
            0 => {
                // Each of these was added once, and may since have moved out of a chunk that was overwritten.
                let [number, warm] = ["number", "warm"].map(|key| event.arguments().filter(|it| it.0 == key).count());
                assert!(has(&event, "open_at_stop") && (number == 1 || ended == 0), "{case}: {event:?}");
                assert!(warm <= 1 && (warm == 1 || ended <= 101), "{case}: {event:?}");
            }
            1 => requests.push((event, 0)),
            _ => requests.last_mut().unwrap().1 += 1,
        }
    }
    let ids: Vec<_> = requests.iter().flat_map(|(request, _)| numbers(request, "step_num")).collect();
    assert!(ids.windows(2).all(|pair| pair[1] == pair[0] + 1), "{case}: {ids:?}");
    assert!(ended == 0 || (ended - 1..=ended).contains(ids.last().unwrap()), "{case}: {ended} ended, of {ids:?}");
    for ((request, inside), id) in requests.iter().zip(ids).filter(|&(_, id)| id < ended) {
        assert!(!has(request, "open_at_stop") && numbers(request, "tokens") == [id], "{case}: {request:?}");
        assert!(*inside == 2 * LAYERS || has(request, "partly_overwritten"), "{case}: {inside} in request {id}");
    }
}
