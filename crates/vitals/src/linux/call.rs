//! What a blocked thread waits on, going by the system call that it is in.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::os::unix::fs::FileExt;

use foldhash::fast::FixedState;
use tracewright_record::internal::{Wait, WaitKind};
use tracewright_sampler::internal::Blocked;

use super::peers::Peers;

/// Of a longer list for `poll`, only the first so many descriptors are looked at.
const MAX_POLLED: usize = 8;
/// The mutexes of Rust and of the C library sleep while their word is 2.
const CONTENDED_MUTEX: u32 = 2;
/// A reader of Rust's `RwLock` sleeps on this word while a writer has the lock.
const WRITE_LOCKED: u32 = 0x7fff_ffff;

/// A line of `/proc/self/task/TID/syscall`.
pub(super) struct Call {
    /// -1 if the thread is asleep outside any call.
    number: libc::c_long,
    arguments: [u64; 6],
    pub(super) blocked: Blocked,
}

/// How to find what a call waits on.
enum Target {
    Known(WaitKind),
    Futex,
    /// The first argument is a descriptor that tells one runtime from another.
    Events,
    /// The first argument is a descriptor.
    Descriptor,
    /// The argument at this index is a path.
    Path(usize),
    Poll,
    Select,
}

impl Call {
    /// `None` if the thread is running or ready to run.
    pub(super) fn parse(line: &str, thread: u64) -> Option<Self> {
        let mut words = line.split_ascii_whitespace();
        let number = words.next()?.parse().ok()?;
        let mut values = words.map(|word| u64::from_str_radix(word.trim_start_matches("0x"), 16).unwrap_or(0));
        let (instruction, stack) = (values.next_back()?, values.next_back()?);
        let arguments = std::array::from_fn(|_| values.next().unwrap_or(0));
        Some(Self { number, arguments, blocked: Blocked { thread, stack, instruction } })
    }

    pub(super) fn wait(&self, mut peers: Option<&mut Peers>) -> Wait {
        let [first, second, third, ..] = self.arguments;
        let descriptors: Vec<_> = match target(self.number) {
            Target::Known(kind) => return Wait::new(kind, ""),
            Target::Events => return Wait::new(WaitKind::Events, &(first as i32).to_string()),
            Target::Futex => {
                let is_mutex = matches!(third as u32, CONTENDED_MUTEX | WRITE_LOCKED);
                // A mark, since an address would tell a reader where the process has its memory.
                let mark = format!("{:05x}", FixedState::default().hash_one(first) >> 44);
                return Wait::new(if is_mutex { WaitKind::Mutex } else { WaitKind::Signal }, &mark);
            }
            Target::Path(index) => {
                let bytes = memory(self.arguments[index], 256);
                let path = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
                return Wait::new(WaitKind::File, &String::from_utf8_lossy(path));
            }
            Target::Descriptor => vec![first as i32],
            Target::Poll if second == 0 => return Wait::new(WaitKind::Timer, ""),
            Target::Select if first as i32 == 0 => return Wait::new(WaitKind::Timer, ""),
            Target::Poll => {
                let entries = memory(first, size_of::<libc::pollfd>() * MAX_POLLED.min(second as usize));
                let entries = entries.chunks_exact(size_of::<libc::pollfd>());
                entries.filter_map(|entry| Some(i32::from_ne_bytes(*entry.first_chunk()?))).collect()
            }
            Target::Select => {
                let count = (first as usize).min(libc::FD_SETSIZE);
                let sets = [second, third].map(|set| memory(set, count.div_ceil(8)));
                let is_set = |&bit: &usize| {
                    sets.iter().filter_map(|set| set.get(bit / 8)).any(|byte| byte >> (bit % 8) & 1 != 0)
                };
                (0..count).filter(is_set).take(MAX_POLLED).map(|bit| bit as i32).collect()
            }
        };
        // Libraries add a pipe or an event of their own to what they really wait for.
        let waits = descriptors.into_iter().filter_map(|number| self.on_descriptor(number, peers.as_deref_mut()));
        let likeliest = waits.min_by_key(|wait| (wait.kind != WaitKind::Socket, wait.kind != WaitKind::Device));
        likeliest.unwrap_or(Wait::new(WaitKind::Unknown, ""))
    }

    fn on_descriptor(&self, number: i32, peers: Option<&mut Peers>) -> Option<Wait> {
        let link = fs::read_link(format!("/proc/self/task/{}/fd/{number}", self.blocked.thread)).ok()?;
        let link = &*link.to_string_lossy();
        if let Some(inode) = link.strip_prefix("socket:[") {
            let peer = peers.and_then(|peers| peers.name(inode.trim_end_matches(']').parse().ok()?, number));
            return Some(Wait::new(WaitKind::Socket, peer.unwrap_or_default()));
        }
        Some(match link {
            "anon_inode:[timerfd]" => Wait::new(WaitKind::Timer, ""),
            "anon_inode:[eventfd]" => Wait::new(WaitKind::Signal, ""),
            _ if link.starts_with("anon_inode:") => Wait::new(WaitKind::Events, ""),
            _ if link.starts_with("pipe:") => Wait::new(WaitKind::File, ""),
            _ if link.starts_with("/dev/") && !link.starts_with("/dev/shm/") => Wait::new(WaitKind::Device, link),
            _ => Wait::new(WaitKind::File, link),
        })
    }
}

fn target(number: libc::c_long) -> Target {
    match number {
        -1 => Target::Known(WaitKind::Page),
        libc::SYS_futex => Target::Futex,
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Target::Known(WaitKind::Timer),
        libc::SYS_epoll_pwait | libc::SYS_io_uring_enter => Target::Events,
        libc::SYS_wait4 | libc::SYS_waitid => Target::Known(WaitKind::Child),
        libc::SYS_sync | libc::SYS_msync | libc::SYS_io_getevents => Target::Known(WaitKind::File),
        libc::SYS_read
        | libc::SYS_readv
        | libc::SYS_pread64
        | libc::SYS_preadv
        | libc::SYS_write
        | libc::SYS_writev
        | libc::SYS_pwrite64
        | libc::SYS_pwritev
        | libc::SYS_recvfrom
        | libc::SYS_recvmsg
        | libc::SYS_recvmmsg
        | libc::SYS_sendto
        | libc::SYS_sendmsg
        | libc::SYS_sendmmsg
        | libc::SYS_accept4
        | libc::SYS_connect
        | libc::SYS_fsync
        | libc::SYS_fdatasync
        | libc::SYS_flock
        | libc::SYS_fcntl
        | libc::SYS_ioctl
        | libc::SYS_ftruncate
        | libc::SYS_fallocate
        | libc::SYS_getdents64
        | libc::SYS_splice
        | libc::SYS_copy_file_range => Target::Descriptor,
        libc::SYS_openat | libc::SYS_statx | libc::SYS_unlinkat | libc::SYS_mkdirat | libc::SYS_renameat2 => {
            Target::Path(1)
        }
        libc::SYS_ppoll => Target::Poll,
        libc::SYS_pselect6 => Target::Select,
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        libc::SYS_accept => Target::Descriptor,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_sendfile => Target::Descriptor,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open | libc::SYS_stat | libc::SYS_unlink | libc::SYS_mkdir | libc::SYS_rename => Target::Path(0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => Target::Events,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => Target::Poll,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => Target::Select,
        _ => Target::Known(WaitKind::Unknown),
    }
}

/// As many of these bytes of the process's memory as are there.
fn memory(address: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    let read = File::open("/proc/self/mem").and_then(|file| file.read_at(&mut bytes, address));
    bytes.truncate(read.unwrap_or(0));
    bytes
}

/// The kind of wait that goes with the kernel's function in `wchan`. `None` if the thread is not asleep.
pub(super) fn kind_in_function(function: &str) -> Option<WaitKind> {
    const PARTS: [(WaitKind, &[&str]); 6] = [
        (WaitKind::Signal, &["futex"]),
        (WaitKind::Timer, &["nanosleep"]),
        (WaitKind::Events, &["ep_poll", "epoll", "io_cqring"]),
        (WaitKind::Socket, &["unix_", "sk_wait", "sk_stream", "skb_", "inet_", "tcp_", "sock_"]),
        (WaitKind::File, &["pipe_", "fifo_", "for_partner", "folio_", "io_schedule", "jbd2", "locks_", "nfs", "fuse"]),
        (WaitKind::Child, &["do_wait"]),
    ];
    let known = PARTS.iter().find(|(_, parts)| parts.iter().any(|part| function.contains(part)));
    (function != "0").then(|| known.map_or(WaitKind::Unknown, |&(kind, _)| kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_lines_give_the_kind_of_wait() {
        let kind = |line: &str| Call::parse(line, 1).map(|call| call.wait(None).kind);
        let futex = |word| kind(&format!("{} 0x7f00 0x89 {word} 0x0 0x0 0xffffffff 0x7ffd 0x7f11", libc::SYS_futex));
        assert_eq!([futex("0x2"), futex("0xffffffff")], [Some(WaitKind::Mutex), Some(WaitKind::Signal)]);
        assert_eq!([kind("running\n"), kind("-1 0x7ffd 0x7f11\n")], [None, Some(WaitKind::Page)]);
        assert_eq!(
            ["0", "hrtimer_nanosleep", "unix_stream_read_generic", "new_function"].map(kind_in_function),
            [None, Some(WaitKind::Timer), Some(WaitKind::Socket), Some(WaitKind::Unknown)]
        );
    }
}
