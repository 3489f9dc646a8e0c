//! Samples the stacks of threads that are blocked, which no signal on a CPU clock reaches.
//!
//! The kernel tells such a thread's stack and instruction pointers, and its stack stands still until it wakes. The frame
//! pointer is missing, so it is worked out where a function's tables ask for it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracewright_sampler::internal::Blocked;
use tracewright_traceme::internal::clock;

use super::memory;
use super::registers::Registers;
use super::slots::{self, Taken};

static ARE_WANTED: AtomicBool = AtomicBool::new(false);

/// On other CPUs the first return address is in a register, which the kernel does not tell.
pub(super) fn set_wanted(are_wanted: bool) {
    ARE_WANTED.store(are_wanted && cfg!(target_arch = "x86_64"), Relaxed);
    Blocked::give_all_to(take);
}

fn take(Blocked { thread, stack, instruction }: Blocked) {
    if ARE_WANTED.load(Relaxed) {
        let registers = Registers { instruction, stack, frame: 0, link: 0 };
        slots::fill_spare(Taken {
            stamp: clock::now(),
            thread: thread as u32,
            periods: 0,
            waits: 0,
            registers,
            fingerprint: 0,
        });
    }
}

/// How far above its stack pointer the function that starts at an address has its frame pointer, going by its first
/// instructions. That is 0 if they are not the usual ones.
pub(super) fn frame_offset(function: u64) -> u64 {
    let mut code = [0; 32];
    memory::read(function as usize, &mut code);
    offset_in_prologue(&code).unwrap_or(0)
}

fn offset_in_prologue(code: &[u8]) -> Option<u64> {
    const BRANCH_TARGET: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    const SET_FRAME_POINTER: &[u8] = &[0x55, 0x48, 0x89, 0xe5];
    let (mut rest, mut offset) = (code.strip_prefix(BRANCH_TARGET).unwrap_or(code).strip_prefix(SET_FRAME_POINTER)?, 0);
    // Each of these pushes a register, and the two below subtract from the stack pointer.
    while let [0x50..=0x57, after @ ..] | [0x41, 0x50..=0x57, after @ ..] = rest {
        (rest, offset) = (after, offset + 8);
    }
    Some(match *rest {
        [0x48, 0x83, 0xec, bytes, ..] => offset + u64::from(bytes),
        [0x48, 0x81, 0xec, a, b, c, d, ..] => offset + u64::from(u32::from_le_bytes([a, b, c, d])),
        _ => offset,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn pushes_and_room_for_locals_add_up() {
        let prologue = [0x55, 0x48, 0x89, 0xe5, 0x41, 0x57, 0x53, 0x48, 0x83, 0xec, 0x18, 0x90];
        assert_eq!([&prologue[..], &prologue[1..]].map(super::offset_in_prologue), [Some(40), None]);
    }
}
