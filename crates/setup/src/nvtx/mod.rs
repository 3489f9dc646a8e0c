//! Shows the program's spans in the NVIDIA tool that runs it, such as Nsight Systems, through NVTX.
//!
//! A span is a range that is pushed and popped, which the tool draws nested on its thread. An activity is a range with a
//! start and an end, and an instant is a mark. They are in a domain of their own, so the program's own NVTX ranges and
//! these cannot pop each other.

mod ranges;
mod tool;

use std::ffi::{OsStr, OsString};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{env, mem};

use tracewright_process::internal::tell;
use tracewright_record::internal::Filter;
use tracewright_totals::internal::Timer;
use tracewright_traceme::internal::mirror_events;

use self::ranges::Ranges;
use self::tool::Tool;

/// The path of the tool's library, if a tool runs this program and wants its ranges.
pub(crate) fn library_of_tool() -> Option<OsString> {
    env::var_os("NVTX_INJECTION64_PATH").filter(|path| !path.is_empty())
}

/// Gives the tool every span up to `level`, from now until the process ends. Only the first call does anything.
pub(crate) fn connect(library: &OsStr, level: Option<u8>) {
    static IS_CONNECTED: AtomicBool = AtomicBool::new(false);
    if IS_CONNECTED.swap(true, SeqCst) {
        return;
    }
    match Tool::load(library) {
        Ok(tool) => {
            mirror_events(Box::leak(Box::new(Ranges(tool))));
            // Spans are written only while something records them. A timer of no names does that, and keeps nothing.
            mem::forget(Timer::start(level.unwrap_or(Filter::DEFAULT.level), Vec::new()));
        }
        Err(cause) => tell(format_args!("the tool that NVTX_INJECTION64_PATH names will get no spans: {cause}")),
    }
}
