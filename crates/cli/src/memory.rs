//! What the command does when it cannot get the memory that a file needs, as under `ulimit -v`.

use std::io::{self, Write};
use std::sync::Mutex;

use tracewright_process::internal::{CommandAllocator, Inert};

#[global_allocator]
pub static ALLOCATOR: CommandAllocator = CommandAllocator { out_of_memory };

/// The start of the error, made while there is memory to make it.
static CULPRIT: Mutex<String> = Mutex::new(String::new());

/// Names the file that any later lack of memory is put down to.
pub fn blame(file: &str) {
    let culprit = format!("{}: ", Inert(file));
    if let Ok(mut current) = CULPRIT.lock() {
        *current = culprit;
    }
}

fn out_of_memory(bytes: usize) -> ! {
    // Nothing allocates while it holds the lock, so no thread can wait here for itself.
    let culprit = CULPRIT.lock();
    let culprit = culprit.as_deref().map_or("", String::as_str);
    let _ = writeln!(
        io::stderr(),
        "error: {culprit}it is too large for the memory that this process may use, which has no room for {} MiB more. \
         Raise that limit, such as `ulimit -v`, or record for less time.",
        bytes.div_ceil(1 << 20)
    );
    std::process::exit(2)
}
