//! What a launch's record will not say: when the launch was made, and under which annotation. The launching thread notes
//! that in a table without a lock, and whoever reads the record looks it up.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use tracewright_process::internal::Pages;

use crate::annotations::{AnnotationId, LIFE_IN_CALLS};

/// A launch is remembered until so many more calls have been made.
pub(crate) const REMEMBERED: u32 = LIFE_IN_CALLS;

/// Two words for each launch, by the low bits of its correlation id, which CUPTI counts up. The first has that id and
/// the annotation's, and the second the stamp. A page takes memory only once a launch has been noted in it.
static TABLE: OnceLock<Pages<AtomicU64>> = OnceLock::new();
static LATEST: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub(crate) struct Launch {
    pub(crate) stamp: u64,
    pub(crate) annotation: Option<AnnotationId>,
}

/// The id that a profile shows. Programs give their own spans a `correlation_id` too, and a small one must not pass for
/// a launch's.
pub(crate) fn shown_id(correlation: u32) -> u32 {
    correlation ^ 1 << 31
}

/// Only the tracer's thread calls this.
pub(crate) fn make_table() -> io::Result<()> {
    if TABLE.get().is_none() {
        let _ = TABLE.set(Pages::new(2 * REMEMBERED as usize, 0).ok_or(io::ErrorKind::OutOfMemory)?);
    }
    Ok(())
}

#[inline]
fn place_of(correlation: u32) -> Option<&'static [AtomicU64; 2]> {
    TABLE.get()?.as_chunks().0.get((correlation % REMEMBERED) as usize)
}

#[inline]
pub(crate) fn note(correlation: u32, launch: Launch) {
    if let Some([ids, stamp]) = place_of(correlation) {
        ids.store(u64::from(correlation) << 32 | u64::from(launch.annotation.map_or(0, AnnotationId::get)), Relaxed);
        // Whoever sees a later launch's stamp sees its ids too, and so knows that the place has been taken.
        stamp.store(launch.stamp, Release);
        LATEST.store(correlation, Relaxed);
    }
}

/// `None` if the launch is not remembered.
#[inline]
pub(crate) fn find(correlation: u32) -> Option<Launch> {
    let [ids, stamp] = place_of(correlation)?;
    let (stamp, ids) = (stamp.load(Acquire), ids.load(Relaxed));
    (stamp != 0 && (ids >> 32) as u32 == correlation)
        .then(|| Launch { stamp, annotation: AnnotationId::new(ids as u32) })
}

/// The correlation id of about the latest launch.
pub(crate) fn latest() -> u32 {
    LATEST.load(Relaxed)
}
