//! A program that uses `init`, for the tests to run with various environments.

use std::env;
use std::sync::Mutex;

use tracewright::{InitError, TracingBridge, trace_me};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::prelude::*;

/// cuBLAS fills in one like it before `main`.
static LARGE_VARIABLE: Mutex<[u8; 80 << 20]> = Mutex::new([0; 80 << 20]);

fn main() -> Result<(), InitError> {
    let mode = env::args().nth(1).unwrap_or_default();
    match mode.as_str() {
        "own-subscriber" => tracing_subscriber::registry().init(),
        "own-subscriber-with-layer" => tracing_subscriber::registry().with(TracingBridge::new().layer()).init(),
        "filter-on-subscriber" => {
            tracing_subscriber::registry().with(EnvFilter::new("info")).with(TracingBridge::new().layer()).init()
        }
        "filter-outermost" => tracing_subscriber::registry()
            .with(TracingBridge::new().layer())
            .with(EnvFilter::new("info,hyper=trace"))
            .init(),
        "filter-on-layer" => {
            let logs = tracing_subscriber::fmt::layer().with_filter(EnvFilter::new("info"));
            tracing_subscriber::registry().with(logs).with(TracingBridge::new().layer()).init();
        }
        "loaded" => std::hint::black_box(vec![1_u8; 200 << 20]).leak().fill(2),
        "large-variable" => std::hint::black_box(&LARGE_VARIABLE).lock().expect("no panic").fill(1),
        _ => {}
    }
    let _guard = tracewright::init()?;
    env::set_current_dir(env::temp_dir()).expect("a folder to move to");

    if mode == "statistics" {
        tracewright::stats().set_counter("queue", 3);
    }
    if mode == "personal" {
        trace_me!("user", user_email = "a@example.org", prompt = [7, 9], prompt_tokens = 2).stop();
        tracing::info_span!("generate", question = "why? ".repeat(10), route = "/generate").in_scope(|| ());
    }
    if mode == "twice" {
        let _again = tracewright::init()?;
    }
    if mode == "bridge-again" {
        TracingBridge::new().install().expect("the subscriber is a bridge");
    }
    if mode == "flood" {
        (0..100_000).for_each(|_| trace_me!(level: 3, "verbose").stop());
    }
    if mode == "requests" {
        // One in fifty is slow, so the 99th percentile is far from the median.
        for n in 0..500_u64 {
            let _request = tracewright::step!("request", n);
            std::thread::sleep(std::time::Duration::from_millis(if n % 50 == 0 { 20 + n / 50 } else { 1 }));
        }
        println!("ready");
        std::io::stdin().lines().next();
    }
    if mode == "serve" {
        (0..3).for_each(|_| drop((trace_me!("native"), tracing::trace_span!("bridged").entered())));
        trace_me!(level: 3, "verbose").stop();
        println!("ready");
        std::io::stdin().lines().next();
    }
    let _native = trace_me!("native");
    let _bridged = tracing::trace_span!("bridged").entered();
    println!("subscriber: {}", tracing::dispatcher::has_been_set());
    assert_ne!(mode, "panic");
    Ok(())
}
