//! Keeps names apart that gatord would take for one.
//!
//! gatord knows a counter by its category, its device and its name, joined by `_` and with `_` for each space. Of two
//! counters that come out alike, it can select only the first. So a later one is sent with a number, as `Cache_hits (2)`.

use std::collections::HashSet;

use tracewright_counters::{CounterRegistry, Directory};

/// The registry's directory, as a tool is sent it.
pub(crate) fn directory(registry: &CounterRegistry) -> Directory {
    let (mut directory, mut taken) = (registry.directory(), HashSet::new());
    // The counters of a set go by their category, device and set alone.
    directory.devices.iter_mut().for_each(|device| make_distinct(&mut device.name, "", &mut taken));
    taken.clear();
    for counter in directory.counters.iter_mut().filter(|counter| counter.counter_set.is_none()) {
        let device = directory.devices.iter().find(|device| Some(device.uid) == counter.device);
        let prefix =
            format!("{}_{}", counter.category, device.map_or(String::new(), |device| format!("{}_", device.name)));
        make_distinct(&mut counter.name, &prefix, &mut taken);
    }
    directory
}

fn make_distinct(name: &mut String, prefix: &str, taken: &mut HashSet<String>) {
    let given = name.clone();
    for number in 2.. {
        if taken.insert(format!("{prefix}{name}").replace(char::is_whitespace, "_")) {
            return;
        }
        *name = format!("{given} ({number})");
    }
}

#[cfg(test)]
mod tests {
    use tracewright_counters::CounterSpec;

    use super::*;

    #[test]
    fn later_names_that_gatord_would_confuse_get_a_number() {
        let registry = CounterRegistry::new();
        ["Npu", "Npu_Cache", "Gpu"].into_iter().for_each(|name| registry.register_category(name).unwrap());
        let devices = ["L 2", "L_2"].map(|name| registry.register_device(name, 1).unwrap());
        for spec in [
            CounterSpec::delta("Npu", "Cache hits", "d"),
            CounterSpec::delta("Npu", "Cache_hits", "d"),
            CounterSpec::delta("Npu_Cache", "hits", "d"),
            CounterSpec::delta("Gpu", "Cache hits", "d"),
            CounterSpec::delta("Gpu", "L 2 misses", "d"),
            CounterSpec::delta("Gpu", "misses", "d").device(&devices[0]),
        ] {
            registry.register_counter(spec).unwrap();
        }
        let sent = directory(&registry);
        let names = Vec::from_iter(sent.counters.iter().map(|counter| &*counter.name));
        assert_eq!(names, ["Cache hits", "Cache_hits (2)", "hits (3)", "Cache hits", "L 2 misses", "misses (2)"]);
        assert_eq!([&*sent.devices[0].name, &*sent.devices[1].name], ["L 2", "L_2 (2)"]);
    }
}
