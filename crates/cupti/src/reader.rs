//! Moves the records of each completed buffer into the recordings' stores. That is done on CUPTI's own thread, which has
//! just written their times.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use tracewright_process::internal::{Lock, LockRank, locked};
use tracewright_sampler::internal::stamp_beside;

use crate::api::Cupti;
use crate::clock::{Conversion, Rate};
use crate::layout::{Name, WorkRecord};
use crate::store::{Placed, Store, Timing};
use crate::{buffers, launches, search};

/// The callback for a completed buffer takes this lock, so a flush under it would deadlock.
static READER: Lock<Option<Reader>> = Lock::reset_in_child(LockRank::Setup, None, |reader| mem::forget(reader.take()));

struct Reader {
    stores: Vec<Arc<Mutex<Store>>>,
    rate: Rate,
}

pub(crate) fn add_store(store: Arc<Mutex<Store>>) {
    if let Some(mut reader) = READER.lock() {
        reader.get_or_insert_with(|| Reader { stores: Vec::new(), rate: Rate::new() }).stores.push(store);
    }
}

/// Adds the store that `split` makes from another, at a moment between two buffers.
pub(crate) fn add_sequel(store: &Mutex<Store>, split: impl FnOnce(&Store) -> Store) -> Arc<Mutex<Store>> {
    let mut reader = READER.lock();
    let sequel = Arc::new(Mutex::new(split(&locked(store))));
    if let Some(Some(reader)) = reader.as_deref_mut() {
        reader.stores.push(Arc::clone(&sequel));
    }
    sequel
}

/// Returns whether any store is left.
pub(crate) fn remove_store(store: &Arc<Mutex<Store>>) -> bool {
    READER.lock().is_some_and(|mut reader| {
        reader.take_if(|reader| {
            reader.stores.retain(|other| !Arc::ptr_eq(other, store));
            reader.stores.is_empty()
        });
        reader.is_some()
    })
}

/// Counts what CUPTI has dropped. It may have dropped records without completing any buffer since.
pub(crate) fn count_dropped(cupti: &Cupti) {
    let dropped @ 1.. = cupti.take_dropped() else { return };
    for_each_store(|store| store.losses.dropped += dropped);
}

pub(crate) fn for_each_store(change: impl Fn(&mut Store)) {
    if let Some(Some(reader)) = READER.lock().as_deref() {
        reader.stores.iter().for_each(|store| change(&mut locked(store)));
    }
}

pub(crate) extern "C" fn on_completion(_: *mut c_void, _: u32, address: *mut u8, _: usize, valid_bytes: usize) {
    buffers::take_back(address, |buffer| {
        let (Some(cupti), Some(records)) = (search::loaded_cupti(), buffer.get_mut(..valid_bytes)) else { return };
        count_dropped(cupti);
        if let Some(Some(reader)) = READER.lock().as_deref_mut() {
            reader.read(cupti, records);
        }
    });
}

impl Reader {
    fn read(&mut self, cupti: &Cupti, records: &mut [u8]) {
        let (stamp, cupti_nanos) = stamp_beside(|| cupti.now());
        let conversion = Conversion { stamp, cupti_nanos, ticks_per_nano: self.rate.ticks_per_nano() };
        let mut stores: Vec<_> = self.stores.iter().map(|store| locked(store)).collect();
        cupti.for_each_record(records, |record| {
            if let Some(record) = WorkRecord::read(record) {
                let read_name = || match record.name {
                    Name::Fixed(name) => name.as_bytes(),
                    Name::At(0) => b"(unnamed kernel)",
                    // SAFETY: the address is from a record that CUPTI is delivering, and CUPTI keeps the name meanwhile.
                    Name::At(address) => unsafe { CStr::from_ptr(ptr::with_exposed_provenance(address)) }.to_bytes(),
                };
                let work = placed(&record, &read_name, &conversion);
                stores.iter_mut().for_each(|store| store.add(&work));
            }
        });
        stores.iter_mut().for_each(|store| store.end_buffer());
    }
}

#[inline]
fn placed<'a>(record: &'a WorkRecord, read_name: &'a dyn Fn() -> &'a [u8], conversion: &Conversion) -> Placed<'a> {
    let launch = launches::find(record.correlation);
    let launched = launch.map(|launch| launch.stamp);
    let timing = if record.start == 0 || record.end == 0 {
        Timing::Unfinished
    } else {
        conversion.start_of(record.start, record.end, launched).map_or(Timing::Impossible, Timing::Started)
    };
    Placed {
        record,
        read_name,
        annotation: launch.and_then(|launch| launch.annotation),
        launched: launched.unwrap_or(if let Timing::Started(start) = timing { start } else { conversion.stamp }),
        timing,
    }
}
