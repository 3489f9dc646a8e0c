//! What a registry holds, and the rules for adding to it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use crate::counter::Cores;
use crate::spec::Placement;
use crate::{Counter, CounterError, CounterInfo, CounterSet, CounterSpec, Device, Directory, Item};

/// The scope that registered something.
pub(crate) type Owner = u64;

#[derive(Default)]
pub(crate) struct Catalog {
    categories: Vec<(Owner, String)>,
    devices: Vec<(Owner, Device)>,
    counter_sets: Vec<(Owner, CounterSet)>,
    counters: Vec<(Vec<Owner>, Arc<Cores>)>,
    /// First uids, by category and name.
    names: HashMap<(String, String), u16>,
    slots: BTreeMap<u16, Slot>,
}

struct Slot {
    counter: Counter,
    has_value: bool,
}

impl Catalog {
    pub(crate) fn add_category(&mut self, owner: Owner, name: &str) -> Result<(), CounterError> {
        check_new_name(Item::Category, name, self.has_category(name))?;
        self.categories.push((owner, name.into()));
        Ok(())
    }

    pub(crate) fn add_device(&mut self, owner: Owner, name: &str, cores: u16) -> Result<Device, CounterError> {
        check_new_name(Item::Device, name, self.devices.iter().any(|(_, device)| device.name == name))?;
        let device = Device { uid: next_group_uid(Item::Device)?, name: name.into(), cores };
        self.devices.push((owner, device.clone()));
        Ok(device)
    }

    pub(crate) fn add_counter_set(&mut self, owner: Owner, name: &str, count: u16) -> Result<CounterSet, CounterError> {
        check_new_name(Item::CounterSet, name, self.counter_sets.iter().any(|(_, set)| set.name == name))?;
        let set = CounterSet { uid: next_group_uid(Item::CounterSet)?, name: name.into(), count };
        self.counter_sets.push((owner, set.clone()));
        Ok(set)
    }

    /// Returns the first core's handle.
    pub(crate) fn add_counter(
        &mut self,
        owner: Owner,
        spec: CounterSpec,
        has_value: bool,
    ) -> Result<Counter, CounterError> {
        spec.check()?;
        let CounterSpec { mut info, placement, cores } = spec;
        self.check_category(&info.category)?;
        let name = (info.category.clone(), info.name.clone());
        check_new_name(Item::Counter, &info.name, self.names.contains_key(&name))?;
        if let Some(uid) = info.counter_set.filter(|&uid| self.counter_sets.iter().all(|(_, set)| set.uid != uid)) {
            return Err(CounterError::UnknownCounterSet(uid));
        }
        let cores_of = |uid| match self.devices.iter().find(|(_, device)| device.uid == uid) {
            Some((_, device)) => Ok(device.cores),
            None => Err(CounterError::UnknownDevice(uid)),
        };
        let count = cores.or(info.device.map(cores_of).transpose()?).unwrap_or(0).max(1);
        info.uid = self.place(placement, count)?;
        info.max_uid = info.uid + (count - 1);

        let (first, cores) = (info.uid, Cores::new(info));
        let handles = (0..count).filter_map(|core| cores.handle(core));
        self.slots.extend(handles.map(|counter| (counter.uid(), Slot { counter, has_value })));
        self.names.insert(name, first);
        self.counters.push((vec![owner], cores));
        Ok(self.slots[&first].counter.clone())
    }

    /// The first of `count` free uids in a row.
    fn place(&self, placement: Placement, count: u16) -> Result<u16, CounterError> {
        let (Placement::At(mut first) | Placement::From(mut first)) = placement;
        for (&uid, slot) in self.slots.range(first..) {
            if uid - first >= count {
                break;
            }
            if let Placement::At(_) = placement {
                return Err(CounterError::UidTaken { uid, owner: slot.counter.info().name.clone() });
            }
            first = uid + 1;
        }
        first.checked_add(count).map(|_| first).ok_or(CounterError::UidOverflow(Item::Counter))
    }

    pub(crate) fn initialise(&mut self, uid: u16) -> Result<Counter, CounterError> {
        let slot = self.slots.get_mut(&uid).ok_or(CounterError::UnknownCounter(uid))?;
        slot.has_value = true;
        Ok(slot.counter.clone())
    }

    pub(crate) fn share(&mut self, owner: Owner, uid: u16) -> Result<(), CounterError> {
        let found = self.counters.iter_mut().find(|(_, cores)| cores.info.uids().contains(&uid));
        found.map(|(owners, _)| owners.push(owner)).ok_or(CounterError::UnknownCounter(uid))
    }

    /// What other owners' counters refer to stays, so that the directory is always whole.
    pub(crate) fn remove(&mut self, leaving: Owner) {
        self.counters.iter_mut().for_each(|(owners, _)| owners.retain(|&owner| owner != leaving));
        for (_, cores) in self.counters.extract_if(.., |(owners, _)| owners.is_empty()) {
            self.names.remove(&(cores.info.category.clone(), cores.info.name.clone()));
            cores.info.uids().for_each(|uid| drop(self.slots.remove(&uid)));
        }
        let stays = |owner: &Owner, refers: &dyn Fn(&CounterInfo) -> bool| {
            *owner != leaving || self.counters.iter().any(|(_, cores)| refers(&cores.info))
        };
        self.categories.retain(|(owner, name)| stays(owner, &|info| info.category == *name));
        self.devices.retain(|(owner, device)| stays(owner, &|info| info.device == Some(device.uid)));
        self.counter_sets.retain(|(owner, set)| stays(owner, &|info| info.counter_set == Some(set.uid)));
    }

    pub(crate) fn has_category(&self, name: &str) -> bool {
        self.categories.iter().any(|(_, known)| known == name)
    }

    fn check_category(&self, name: &str) -> Result<(), CounterError> {
        if self.has_category(name) { Ok(()) } else { Err(CounterError::UnknownCategory(name.into())) }
    }

    pub(crate) fn info(&self, uid: u16) -> Option<&CounterInfo> {
        self.slots.get(&uid).map(|slot| slot.counter.info())
    }

    pub(crate) fn uid_of(&self, category: &str, name: &str) -> Option<u16> {
        self.names.get(&(category.into(), name.into())).copied()
    }

    pub(crate) fn uid_count(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn counter(&self, uid: u16) -> Result<&Counter, CounterError> {
        let slot = self.slots.get(&uid).ok_or(CounterError::UnknownCounter(uid))?;
        if slot.has_value { Ok(&slot.counter) } else { Err(CounterError::NoValue(uid)) }
    }

    pub(crate) fn counters_with_values(&self) -> impl Iterator<Item = &Counter> {
        self.slots.values().filter(|slot| slot.has_value).map(|slot| &slot.counter)
    }

    pub(crate) fn directory(&self) -> Directory {
        fn items<T: Clone>(owned: &[(Owner, T)]) -> Vec<T> {
            owned.iter().map(|(_, item)| item.clone()).collect()
        }
        Directory {
            devices: items(&self.devices),
            counter_sets: items(&self.counter_sets),
            categories: items(&self.categories),
            counters: self.counters.iter().map(|(_, cores)| cores.info.clone()).collect(),
        }
    }
}

fn check_new_name(item: Item, name: &str, is_taken: bool) -> Result<(), CounterError> {
    item.check(name)?;
    if is_taken { Err(CounterError::DuplicateName { item, name: name.into() }) } else { Ok(()) }
}

/// Devices and counter sets share one sequence for the whole process, which is never reset.
fn next_group_uid(item: Item) -> Result<u16, CounterError> {
    static NEXT: AtomicU16 = AtomicU16::new(1);
    NEXT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |uid| uid.checked_add(1))
        .map_err(|_| CounterError::UidOverflow(item))
}
