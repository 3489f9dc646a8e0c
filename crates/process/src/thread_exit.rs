//! Keeps the destructors of thread-local values out of the process's exit.
//!
//! glibc's `exit` runs the calling thread's destructors before anything else, and so before a deadline can be set. If it
//! was called from a signal's handler, the allocator may be locked, and a destructor would hang. The destructor of a
//! pthread key runs a moment later when a thread ends, and never in `exit`, so the values wait for one of those.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ops::Deref;

/// A thread-local value that is dropped when its thread ends, but not when its thread ends the process.
#[derive(Debug)]
pub struct UntilExit<T: 'static>(ManuallyDrop<T>);

impl<T> UntilExit<T> {
    /// Wraps a value.
    pub const fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Deref for UntilExit<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Drop for UntilExit<T> {
    fn drop(&mut self) {
        // SAFETY: the value is not used again.
        let value = unsafe { ManuallyDrop::take(&mut self.0) };
        #[cfg(all(target_os = "linux", target_env = "gnu", not(tracewright_loom)))]
        glibc::drop_when_thread_ends(value);
        #[cfg(not(all(target_os = "linux", target_env = "gnu", not(tracewright_loom))))]
        drop(value);
    }
}

/// Loom's threads are not the system's, so they drop their values at once.
#[cfg(all(target_os = "linux", target_env = "gnu", not(tracewright_loom)))]
mod glibc {
    use std::cell::Cell;
    use std::ffi::c_void;
    use std::mem::MaybeUninit;
    use std::num::NonZeroUsize;

    use once_cell::race::OnceNonZeroUsize;

    /// Room for any of the values, since moving one must not allocate.
    type Room = MaybeUninit<[u64; 16]>;

    /// A value of some type, and the function that drops that type.
    type Waiting = (Room, unsafe fn(&mut Room));

    /// One for each thread-local value in the workspace that is an `UntilExit`, which a test counts.
    const PLACES: usize = 7;

    // This has no destructor of its own.
    thread_local!(static WAITING: [Cell<Option<Waiting>>; PLACES] = const { [const { Cell::new(None) }; PLACES] });

    /// This takes no lock, which the child of a `fork` could inherit. Threads that race each make a key, and use the first.
    fn key() -> Option<libc::pthread_key_t> {
        static KEY_PLUS_ONE: OnceNonZeroUsize = OnceNonZeroUsize::new();
        let create = || {
            let mut key = 0;
            // SAFETY: the pointer is to a live key.
            let result = unsafe { libc::pthread_key_create(&mut key, Some(drop_all)) };
            if result == 0 { Ok(NonZeroUsize::MIN.saturating_add(key as usize)) } else { Err(result) }
        };
        Some((KEY_PLUS_ONE.get_or_try_init(create).ok()?.get() - 1) as libc::pthread_key_t)
    }

    /// Without a key or a free place, it drops the value now.
    pub(super) fn drop_when_thread_ends<T: 'static>(value: T) {
        const { assert!(size_of::<T>() <= size_of::<Room>() && align_of::<T>() <= align_of::<Room>()) };
        unsafe fn drop_as<T>(room: &mut Room) {
            // SAFETY: the caller passes a room that holds a `T`, and does not use it again.
            unsafe { room.as_mut_ptr().cast::<T>().drop_in_place() };
        }
        WAITING.with(|places| {
            // SAFETY: the key exists, and its value is only compared with null.
            let is_armed =
                key().is_some_and(|key| unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) } == 0);
            if is_armed && let Some(place) = places.iter().find(|place| place.get().is_none()) {
                let mut room = Room::uninit();
                // SAFETY: the room is large enough and aligned, as asserted above.
                unsafe { room.as_mut_ptr().cast::<T>().write(value) };
                place.set(Some((room, drop_as::<T>)));
            }
        });
    }

    extern "C" fn drop_all(_: *mut c_void) {
        WAITING.with(|places| {
            for (mut room, drop_value) in places.iter().filter_map(Cell::take) {
                // SAFETY: the function was stored with this room, which has now left its place.
                unsafe { drop_value(&mut room) };
            }
        });
    }
}
