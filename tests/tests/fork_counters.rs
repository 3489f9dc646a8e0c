//! Forking while another thread counts, reports statistics and runs inferences.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use tracewright::arm::import;
use tracewright::arm::service::{ProfilingOptions, ProfilingService, ServiceError};
use tracewright::counters::CounterRegistry;
use tracewright::prometheus::ScrapePage;
use tracewright::stats;
use tracewright_tests::outline;

fn work(service: &ProfilingService, name: &str) {
    let mut network = service.network(name);
    let layer = network.layer("layer", &[]);
    let (workload, network) = (network.workload(layer, "Cpu"), network.load());
    drop(network.inference().execute(workload));
    CounterRegistry::global().increment(4).unwrap();
    stats().add_time_series_value(name, 1.0);
}

#[test]
fn a_child_neither_hangs_nor_touches_its_parents_connection() {
    let (folder, done) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    let (service, mut options) = (ProfilingService::builder().build(), ProfilingOptions::default());
    (options.enable_profiling, options.timeline_enabled, options.file_only) = (true, true, true);
    options.outgoing_capture_file = Some(folder.path().join("capture"));
    options.capture_period = Some(Duration::from_millis(10));
    service.configure(options.clone()).unwrap();
    assert!(service.wait_until_active(Duration::from_secs(60)));
    let mut listener = Some(ScrapePage::new().listen(0).unwrap());

    thread::scope(|scope| {
        scope.spawn(|| (0..20_000).take_while(|_| !done.load(Relaxed)).for_each(|_| work(&service, "parent")));
        for _ in 0..100 {
            // SAFETY: the child runs only this crate's code and the allocator, which
            // the C library keeps usable, and leaves without running any destructor.
            let status = unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(20);
                    work(&service, "child");
                    service.reset();
                    drop(listener.take());
                    libc::_exit((!matches!(service.configure(options.clone()), Err(ServiceError::Forked))).into());
                }
                let mut status = -1;
                libc::waitpid(child, &raw mut status, 0);
                status
            };
            assert_eq!(status, 0);
        }
        done.store(true, Relaxed);
    });
    service.disconnect();

    let events = outline(&import::read(File::open(folder.path().join("capture")).unwrap()).unwrap());
    let has = |name| events.iter().any(|event| event.contains(name));
    assert_eq!([has(": parent"), has(": child")], [true, false]);
    std::net::TcpStream::connect(listener.unwrap().address()).unwrap();
}
