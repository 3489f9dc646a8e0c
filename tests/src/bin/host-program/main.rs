//! Programs that are set up as real inference servers are. `host-program HOST WIRING ORDER`.
//!
//! | part | choices |
//! |---|---|
//! | HOST | `router`, `filtered-layers`, `library`, `defaults` or `silent`: how it [logs](logging) |
//! | WIRING | `plain`, `around` or `layer`: where the bridge is |
//! | ORDER | `first`, `last` or `never`: when it calls `init`, relative to setting its subscriber |

mod logging;
mod server;

use std::alloc::System;
use std::sync::mpsc;

use tracewright::CountingAllocator;

#[global_allocator]
static HEAP: CountingAllocator<System> = CountingAllocator::new(System);

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    let [host, wiring, order] = [1, 2, 3].map(|index| std::env::args().nth(index).unwrap_or_default());
    let _guard = (order == "first").then(tracewright::init).transpose()?;
    tracing::info!("before there is a subscriber");
    let (spans, traces) = mpsc::channel();
    logging::set_up(&host, &wiring, spans);
    let _guard = (order == "last").then(tracewright::init).transpose()?;

    server::serve_some_requests().await?;
    let mut traces: Vec<_> = traces.try_iter().collect();
    traces.sort();
    println!("{}", traces.join("\n"));
    Ok(())
}
