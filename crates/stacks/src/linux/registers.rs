//! The registers that unwinding starts from, on each kind of CPU.

use framehop::UnwindRegsNative;

#[derive(Clone, Copy, Debug)]
pub(super) struct Registers {
    pub(super) instruction: u64,
    pub(super) stack: u64,
    pub(super) frame: u64,
    /// The return address, on a CPU that keeps it in a register.
    pub(super) link: u64,
}

#[cfg(target_arch = "x86_64")]
impl Registers {
    /// A function may keep what it has saved this far below its stack pointer.
    pub(super) const RED_ZONE_BYTES: usize = 128;

    pub(super) fn of(context: &libc::mcontext_t) -> Self {
        let [instruction, stack, frame] =
            [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|index| context.gregs[index as usize] as u64);
        Self { instruction, stack, frame, link: 0 }
    }

    /// Whether the thread is about to return from a system call with EINTR. The instruction that makes a call leaves
    /// its own return address in `rcx`.
    pub(super) fn show_interrupted_call(context: &libc::mcontext_t) -> bool {
        let register = |index| context.gregs[index as usize];
        register(libc::REG_RAX) == -i64::from(libc::EINTR) && register(libc::REG_RCX) == register(libc::REG_RIP)
    }

    pub(super) fn for_unwinding(self) -> UnwindRegsNative {
        UnwindRegsNative::new(self.instruction, self.stack, self.frame)
    }

    pub(super) fn frame_of(registers: &UnwindRegsNative) -> u64 {
        registers.bp()
    }

    pub(super) fn set_frame(registers: &mut UnwindRegsNative, frame: u64) {
        registers.set_bp(frame);
    }
}

#[cfg(target_arch = "aarch64")]
impl Registers {
    pub(super) const RED_ZONE_BYTES: usize = 0;

    pub(super) fn of(context: &libc::mcontext_t) -> Self {
        Self { instruction: context.pc, stack: context.sp, frame: context.regs[29], link: context.regs[30] }
    }

    /// Whether the thread is about to return from `io_uring_enter` with EINTR.
    pub(super) fn show_interrupted_call(context: &libc::mcontext_t) -> bool {
        context.regs[0] as i64 == -i64::from(libc::EINTR) && context.regs[8] == libc::SYS_io_uring_enter as u64
    }

    /// The bits of a return address above the 48 of user space may hold a signature.
    pub(super) fn for_unwinding(self) -> UnwindRegsNative {
        let mask = framehop::aarch64::PtrAuthMask(u64::MAX >> 16);
        UnwindRegsNative::new_with_ptr_auth_mask(mask, self.link, self.stack, self.frame)
    }

    pub(super) fn frame_of(registers: &UnwindRegsNative) -> u64 {
        registers.fp()
    }

    pub(super) fn set_frame(registers: &mut UnwindRegsNative, frame: u64) {
        registers.set_fp(frame);
    }
}
