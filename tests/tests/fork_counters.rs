//! Forking while another thread counts, reports statistics and runs inferences.

#![cfg(target_os = "linux")]

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use tracewright::arm::import;
use tracewright::arm::service::{ProfilingOptions, ProfilingService, ServiceError};
use tracewright::counters::{CounterRegistry, CounterSpec};
use tracewright::prometheus::ScrapePage;
use tracewright::stats;
use tracewright::stats_export::Aggregator;
use tracewright_tests::{outline, status_of_child, turn};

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
    let _turn = turn();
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
            let status = status_of_child(|| {
                work(&service, "child");
                service.reset();
                drop(listener.take());
                matches!(service.configure(options.clone()), Err(ServiceError::Forked))
            });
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

#[test]
fn a_child_can_register_whatever_another_thread_was_registering() {
    let _turn = turn();
    let done = AtomicBool::new(false);
    let page = ScrapePage::new();
    let private = CounterRegistry::new();
    let register = |category: &str| {
        for registry in [CounterRegistry::global().scope(), private.scope()] {
            registry.register_category(category).unwrap();
            let uid = registry.register_counter(CounterSpec::delta(category, "n", "d")).unwrap().uid();
            registry.increment(uid).unwrap();
            registry.unregister_scope();
        }
        drop(stats().register_scoped(Arc::new(Aggregator::with_max_keys(1))));
        page.render();
    };
    thread::scope(|scope| {
        scope.spawn(|| std::iter::repeat_with(|| register("Parent")).find(|()| done.load(Relaxed)));
        let statuses: Vec<_> = (0..200)
            .map(|_| status_of_child(|| (register("Child"), true).1))
            .take_while(|&status| status == 0)
            .collect();
        done.store(true, Relaxed);
        assert_eq!(statuses.len(), 200);
    });
}
