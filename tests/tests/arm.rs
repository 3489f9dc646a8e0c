//! From the profiling service, through a capture file, to a profile.

use std::fs::File;

use tracewright::Summary;
use tracewright::arm::import;
use tracewright::arm::service::{ProfilingOptions, ProfilingService};

#[test]
fn the_profile_counts_the_packets_that_the_program_dropped() {
    let (service, folder) = (ProfilingService::builder().build(), tempfile::tempdir().unwrap());
    let (file, mut options) = (folder.path().join("capture"), ProfilingOptions::default());
    (options.enable_profiling, options.timeline_enabled, options.file_only) = (true, true, true);
    (options.outgoing_capture_file, options.queue_bytes) = (Some(file.clone()), 1000);
    service.configure(options).unwrap();

    let (network, mut inferences) = (service.network("net").load(), 0);
    let before = service.dropped_packets();
    while service.dropped_packets() < before + 100 {
        drop(network.inference());
        inferences += 1;
    }
    service.disconnect();

    let space = import::read(File::open(file).unwrap()).unwrap();
    assert_eq!(space.lost_events(), service.dropped_packets());
    let steps: u64 = Summary::of(&space).steps.iter().map(|steps| steps.count).sum();
    assert_eq!(steps + space.lost_events() - before, inferences);
    assert!(space.warnings()[0].starts_with("Packets that the program dropped: "));
}
