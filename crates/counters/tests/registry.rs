//! The rules of registration, and values under contention.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use tracewright_counters::{CounterError, CounterIdMap, CounterRegistry, CounterSpec, Item};

fn registry() -> CounterRegistry {
    let registry = CounterRegistry::new();
    registry.register_category("Npu").unwrap();
    registry
}

fn spec(name: &str) -> CounterSpec {
    CounterSpec::delta("Npu", name, "What it counts")
}

#[test]
fn each_broken_rule_has_its_error_and_changes_nothing() {
    use CounterError::*;
    let registry = registry();
    let device = registry.register_device("NPU 0", 2).unwrap();
    let set = registry.register_counter_set("events", 1).unwrap();
    registry.register_counter(spec("Busy").uid(10).device(&device).counter_set(&set)).unwrap();
    let before = (registry.directory(), registry.revision());

    let counter = |spec| registry.register_counter(spec).unwrap_err();
    for bad in ["", "two words", "é"] {
        assert!(matches!(registry.register_category(bad), Err(InvalidText { item: Item::Category, .. })));
        let set = registry.register_counter_set(bad, 0);
        assert!(matches!(set, Err(InvalidText { item: Item::CounterSet, .. })));
        assert!(matches!(counter(spec("a").units(bad)), InvalidText { item: Item::Units, .. }));
    }
    for bad in ["", "a\0b", "é"] {
        assert!(matches!(registry.register_device(bad, 0), Err(InvalidText { item: Item::Device, .. })));
        assert!(matches!(counter(spec(bad)), InvalidText { item: Item::Counter, .. }));
        assert!(matches!(counter(CounterSpec::delta("Npu", "a", bad)), InvalidText { item: Item::Description, .. }));
    }
    assert!(matches!(registry.register_category("Npu"), Err(DuplicateName { item: Item::Category, .. })));
    assert!(matches!(registry.register_device("NPU 0", 0), Err(DuplicateName { item: Item::Device, .. })));
    assert!(matches!(registry.register_counter_set("events", 0), Err(DuplicateName { .. })));
    assert!(matches!(counter(spec("Busy")), DuplicateName { item: Item::Counter, .. }));

    let other = CounterRegistry::new();
    let (foreign_device, foreign_set) =
        (other.register_device("b", 0).unwrap(), other.register_counter_set("b", 0).unwrap());
    assert_eq!(counter(CounterSpec::delta("Gpu", "a", "b")), UnknownCategory("Gpu".into()));
    assert_eq!(counter(spec("a").counter_set(&foreign_set)), UnknownCounterSet(foreign_set.uid));
    // Arm NN does not check the device here, nor the overlaps below.
    assert_eq!(counter(spec("a").cores(2).device(&foreign_device)), UnknownDevice(foreign_device.uid));
    assert!(matches!(counter(spec("a").uid(11)), UidTaken { uid: 11, .. }));
    assert!(matches!(counter(spec("a").uid(8).cores(3)), UidTaken { uid: 10, .. }));
    assert_eq!(counter(spec("a").uid(65533).cores(3)), UidOverflow(Item::Counter));
    assert_eq!(counter(spec("a").uid(65535)), UidOverflow(Item::Counter));
    for bad in [0.0, f64::NAN, f64::INFINITY] {
        assert!(matches!(counter(spec("a").multiplier(bad)), InvalidMultiplier(_)));
    }
    assert_eq!((registry.directory(), registry.revision()), before);
}

#[test]
fn cores_are_explicit_or_the_devices_and_take_consecutive_uids() {
    let registry = registry();
    let device = registry.register_device("NPU", 4).unwrap();
    let uids = |spec| registry.register_counter(spec).unwrap().info().uids();
    assert_eq!(uids(spec("a").uid(0).device(&device)), 0..=3);
    assert_eq!(uids(spec("b").uid(6).device(&device).cores(2)), 6..=7);
    assert_eq!(uids(spec("c").uid_from(0).cores(3)), 8..=10);
    assert_eq!(uids(spec("d").uid_from(2).cores(2)), 4..=5);
    assert_eq!(uids(spec("e").cores(0)), 32768..=32768);
    assert_eq!(uids(spec("f").uid(65533).cores(2)), 65533..=65534);
    assert_eq!((registry.uid_count(), registry.directory().counters.len()), (14, 6));

    let first = registry.counter(registry.uid_of("Npu", "a").unwrap()).unwrap();
    first.core(3).unwrap().add(7);
    assert_eq!((registry.value(0), registry.value(3), first.core(4)), (Ok(0), Ok(7), None));
    assert_eq!(first.info().track_name(3), "Npu/a (core 3)");
    assert!(CounterRegistry::new().register_counter_set("later", 0).unwrap().uid > device.uid);
}

#[test]
fn updates_return_the_value_before_and_have_64_bits() {
    let registry = registry();
    let uid = registry.register_counter(spec("a")).unwrap().uid();
    let mut sampler = registry.sampler();
    registry.set(uid, 1 << 40).unwrap();
    let before = [registry.add(uid, 5), registry.subtract(uid, 2), registry.increment(uid), registry.value(uid)];
    assert_eq!(before.map(|value| value.unwrap() - (1 << 40)), [0, 5, 3, 4]);
    assert_eq!([sampler.delta(uid), sampler.delta(uid)], [Ok((1 << 40) + 4), Ok(0)]);
    registry.subtract(uid, 3).unwrap();
    assert_eq!(sampler.delta(uid), Ok(-3));
    registry.set(uid, 0).unwrap();
    assert_eq!((registry.subtract(uid, 1), registry.value(uid)), (Ok(0), Ok(-1)));
    assert_eq!(registry.add(1, 1), Err(CounterError::UnknownCounter(1)));
    assert_eq!(sampler.delta(1), Err(CounterError::UnknownCounter(1)));
}

#[test]
fn a_declared_counter_is_listed_but_not_sampled_until_it_is_initialised() {
    let registry = registry();
    let (uid, mut sampler) = (registry.declare_counter(spec("a")).unwrap().uid, registry.sampler());
    assert_eq!((registry.uid_count(), sampler.read_all().count()), (1, 0));
    assert_eq!(sampler.delta(uid), Err(CounterError::NoValue(uid)));
    registry.initialise(uid).unwrap().add(2);
    registry.initialise(uid).unwrap().add(3);
    assert_eq!(sampler.delta(uid), Ok(5));
}

#[test]
fn a_scope_removes_only_its_own_and_leaves_the_directory_whole() {
    let registry = registry();
    let (scope, mut sampler) = (registry.scope(), registry.sampler());
    ["Used", "Unused"].into_iter().for_each(|name| scope.register_category(name).unwrap());
    let device = scope.register_device("used", 0).unwrap();
    scope.register_counter_set("unused", 0).unwrap();
    let gone = scope.register_counter(spec("gone").uid(0)).unwrap();
    registry.register_counter(CounterSpec::delta("Used", "kept", "d").device(&device)).unwrap();
    gone.add(9);
    assert_eq!(sampler.delta(0), Ok(9));

    scope.unregister_scope();
    let left = registry.directory();
    assert_eq!(left.categories, ["Npu", "Used"]);
    assert_eq!((left.devices.len(), left.counter_sets.len(), left.counters.len()), (1, 0, 1));

    scope.register_counter(spec("gone").uid(0)).unwrap().add(2);
    gone.add(100);
    assert_eq!(sampler.delta(0), Ok(2));
}

#[test]
fn concurrent_adds_and_two_samplers_lose_nothing() {
    let registry = registry();
    let (counter, done) = (registry.register_counter(spec("a")).unwrap(), AtomicBool::new(false));
    let sample = || {
        let (mut sampler, mut sum) = (registry.sampler(), 0);
        while !done.load(Ordering::Acquire) {
            sum += sampler.delta(counter.uid()).unwrap();
        }
        sum + sampler.delta(counter.uid()).unwrap()
    };
    thread::scope(|scope| {
        let samplers = [scope.spawn(sample), scope.spawn(sample)];
        let writers = [
            scope.spawn(|| (0..200_000).for_each(|_| _ = counter.add(3))),
            scope.spawn(|| (0..200_000).for_each(|_| _ = registry.increment(counter.uid()).unwrap())),
            scope.spawn(|| (0..200).for_each(|n| drop(registry.register_counter(spec(&n.to_string())).unwrap()))),
        ];
        writers.into_iter().for_each(|writer| writer.join().unwrap());
        done.store(true, Ordering::Release);
        assert_eq!(samplers.map(|sampler| sampler.join().unwrap()), [800_000; 2]);
    });
}

#[test]
fn the_id_map_overwrites_in_both_directions() {
    let mut map = CounterIdMap::new();
    map.register(5, "npu", 0);
    map.register(5, "npu", 0);
    map.register(6, "gpu", 0);
    assert_eq!((map.global_uid("npu", 0), map.backend_id(5)), (Ok(5), Ok(("npu", 0))));

    map.register(5, "gpu", 0);
    assert_eq!((map.global_uid("gpu", 0), map.backend_id(6)), (Ok(5), Err(CounterError::UnmappedUid(6))));
    assert!(matches!(map.global_uid("npu", 0), Err(CounterError::UnmappedBackendId { id: 0, .. })));
    map.remove_backend("gpu");
    assert!(map.backend_id(5).is_err());
}
