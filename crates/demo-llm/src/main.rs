//! Serves SmolLM2-135M-Instruct with continuous batching, with its own logs and with profiling left to the environment.
//!
//! ```sh
//! TRACEWRIGHT_DIR=logs TRACEWRIGHT_SLOW=request=5s cargo run --release -p tracewright-demo-llm -- --port 8080
//! curl -N localhost:8080/generate --json '{"prompt": "Why is the sky blue?", "max_tokens": 40}'
//! ```
//!
//! With `TRACEWRIGHT_SAMPLE_HZ=199`, its snapshots also name functions.

mod engine;
mod faults;
mod files;
mod model;
mod recording;
mod routes;

use std::alloc::System;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use tokio::net::TcpListener;
use tracewright::{CountingAllocator, TracingBridge};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::faults::Faults;
use crate::recording::Recording;
use crate::routes::Server;

#[global_allocator]
static HEAP: CountingAllocator<System> = CountingAllocator::new(System);

#[derive(Parser)]
#[command(about)]
struct Options {
    /// A folder with the model's config.json, tokenizer.json and model.safetensors, instead of downloading them
    #[arg(long)]
    model: Option<PathBuf>,
    /// The port of 127.0.0.1 to serve on; 0 picks one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Where the flight recorder of --slow saves its snapshots
    #[arg(long, default_value = "logs")]
    logdir: PathBuf,
    /// Start a flight recorder in code, with this limit for a request, which the benchmark can restart
    #[arg(long, value_parser = humantime::parse_duration)]
    slow: Option<Duration>,
    /// Let clients plant faults and turn the recorder off, as the benchmark does
    #[arg(long)]
    experiments: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    // Before the model is loaded, since that is when candle makes its spans.
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).finish();
    TracingBridge::new().around(logs).init();
    let _guard = tracewright::init()?;
    let recording = Recording::start(options.logdir, options.slow)?;
    let (tokenizer, model) = tokio::task::spawn_blocking(move || files::load(options.model.as_deref())).await??;
    let faults = Arc::new(Faults::default());
    let engine = engine::start(model, Arc::clone(&faults))?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await?;
    println!("serving on {}", listener.local_addr()?);
    let server = Server::new(tokenizer, engine, faults, recording);
    let serving = axum::serve(listener, server.routes(options.experiments));
    Ok(serving.with_graceful_shutdown(async { _ = tokio::signal::ctrl_c().await }).await?)
}
