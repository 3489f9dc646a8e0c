//! Exporters that come, go, call back and fail.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use tracewright_stats_export::{Aggregator, StatsExporter, StatsRegistry};

/// Passes each call on as text.
struct Spy<F>(F);

impl<F: Fn(String) + Send + Sync + 'static> StatsExporter for Spy<F> {
    fn add_time_series_value(&self, key: &str, value: f64) {
        self.0(format!("{key}~{value}"));
    }

    fn increment_counter(&self, key: &str, amount: i64) {
        self.0(format!("{key}{amount:+}"));
    }

    fn set_counter(&self, key: &str, value: i64) {
        self.0(format!("{key}={value}"));
    }
}

fn spy(hear: impl Fn(String) + Send + Sync + 'static) -> Arc<dyn StatsExporter> {
    Arc::new(Spy(hear))
}

fn value(aggregator: &Aggregator, key: &str) -> i64 {
    aggregator.counter(key).map_or(0, |counter| counter.value())
}

#[test]
fn calls_go_to_each_registration_in_order() {
    static HEARD: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let [a, b, stranger] =
        ["a", "b", "c"].map(|name| spy(move |call| HEARD.lock().unwrap().push(format!("{name} {call}"))));
    let registry = StatsRegistry::new();
    registry.set_counter("missed", 1);
    [&a, &b, &a].into_iter().for_each(|exporter| registry.register(exporter.clone()));
    registry.revoke(&stranger);
    registry.increment_counter("k", -2);
    registry.revoke(&a);
    registry.add_time_series_value("k", 0.5);
    registry.set_counter("k", 7);
    registry.revoke(&b);
    registry.set_counter("missed", 1);

    assert_eq!(*HEARD.lock().unwrap(), ["a k-2", "b k-2", "a k-2", "b k~0.5", "b k=7"]);
    assert_eq!((registry.has_exporters(), Arc::strong_count(&a), Arc::strong_count(&b)), (false, 1, 1));
}

#[test]
fn a_thread_keeps_registries_apart_and_sees_each_change() {
    let registries = [StatsRegistry::new(), StatsRegistry::new()];
    let [a, b, c] = [(); 3].map(|()| Arc::new(Aggregator::new()));
    registries[0].register(a.clone());
    registries[1].register(b.clone());
    let report = |amount| [0, 0, 1, 0].into_iter().for_each(|which| registries[which].increment_counter("k", amount));
    report(1);
    thread::scope(|scope| {
        scope.spawn(|| {
            registries[0].register(c.clone());
            registries[0].revoke(&a);
        });
    });
    report(10);
    assert_eq!([&a, &b, &c].map(|aggregator| value(aggregator, "k")), [3, 11, 30]);
}

#[test]
fn an_exporter_may_revoke_itself_and_register_another_from_within() {
    static REGISTRY: StatsRegistry = StatsRegistry::new();
    static ITSELF: Mutex<Option<Weak<dyn StatsExporter>>> = Mutex::new(None);
    let heir = Arc::new(Aggregator::new());
    let successor = heir.clone();
    let exporter = spy(move |_| {
        REGISTRY.revoke(&ITSELF.lock().unwrap().as_ref().unwrap().upgrade().unwrap());
        REGISTRY.register(successor.clone());
        REGISTRY.increment_counter("inner", 1);
    });
    *ITSELF.lock().unwrap() = Some(Arc::downgrade(&exporter));
    REGISTRY.register(exporter);

    (0..3).for_each(|_| REGISTRY.increment_counter("outer", 1));
    assert_eq!((value(&heir, "inner"), value(&heir, "outer"), REGISTRY.undelivered()), (1, 2, 0));
    assert_eq!(ITSELF.lock().unwrap().as_ref().unwrap().strong_count(), 0);
}

#[test]
fn endless_re_entry_and_panics_are_counted_and_the_others_still_hear() {
    static REGISTRY: StatsRegistry = StatsRegistry::new();
    let aggregator = Arc::new(Aggregator::new());
    REGISTRY.register(spy(|call| assert!(!call.starts_with("fatal"), "a faulty exporter")));
    REGISTRY.register(spy(|call| {
        if call.starts_with("echo") {
            REGISTRY.increment_counter("echo", 1);
        }
    }));
    REGISTRY.register(aggregator.clone());

    for key in ["fatal", "echo", "fatal", "echo", "plain"] {
        REGISTRY.increment_counter(key, 1);
    }
    assert_eq!(["fatal", "echo", "plain"].map(|key| value(&aggregator, key)), [2, 8, 1]);
    assert_eq!(REGISTRY.undelivered(), 4);
}

#[test]
fn a_steady_exporter_misses_nothing_while_others_come_and_go() {
    let (registry, steady, done) = (StatsRegistry::new(), Arc::new(Aggregator::new()), AtomicBool::new(false));
    registry.register(steady.clone());
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                for visitor in [spy(drop), Arc::new(Aggregator::with_max_keys(1))] {
                    registry.register(visitor.clone());
                    registry.revoke(&visitor);
                }
            }
        });
        let writers = [(); 3].map(|()| scope.spawn(|| (0..50_000).for_each(|_| registry.increment_counter("k", 1))));
        writers.into_iter().for_each(|writer| writer.join().unwrap());
        done.store(true, Ordering::Relaxed);
    });
    assert_eq!(value(&steady, "k"), 150_000);
}

#[test]
fn a_thread_locals_destructor_may_report() {
    static REGISTRY: StatsRegistry = StatsRegistry::new();
    struct Reporter;
    impl Drop for Reporter {
        fn drop(&mut self) {
            REGISTRY.increment_counter("k", 1);
        }
    }
    thread_local! {
        static BEFORE: Reporter = const { Reporter };
        static AFTER: Reporter = const { Reporter };
    }
    let aggregator = Arc::new(Aggregator::new());
    REGISTRY.register(aggregator.clone());
    let work = || BEFORE.with(|_| (REGISTRY.increment_counter("k", 1), AFTER.with(|_| ())));
    thread::spawn(work).join().unwrap();
    assert_eq!(value(&aggregator, "k"), 3);
}

#[test]
fn a_guard_undoes_only_its_own_registration() {
    let (registry, aggregator) = (StatsRegistry::new(), Arc::new(Aggregator::new()));
    let guards = [(); 2].map(|()| registry.register_scoped(aggregator.clone()));
    for guard in guards {
        registry.increment_counter("calls", 1);
        drop(guard);
    }
    assert_eq!((aggregator.counter("calls").unwrap().value(), registry.has_exporters()), (2 + 1, false));
}
