//! The README's program, which a test keeps the same and runs.

use axum::{Router, routing::post};
use tracewright::{TracingBridge, trace_me};
use tracing_subscriber::prelude::*;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    TracingBridge::new().around(tracing_subscriber::fmt().finish()).init(); // your subscriber, as it was
    let _guard = tracewright::init()?;
    // ... load the model ...

    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:3000".into());
    let listener = tokio::net::TcpListener::bind(address).await?;
    tracing::info!("listening on {}", listener.local_addr()?);
    let server = axum::serve(listener, Router::new().route("/embed", post(embed)));
    Ok(server.with_graceful_shutdown(async { _ = tokio::signal::ctrl_c().await }).await?)
}

#[tracing::instrument(name = "request", skip_all, fields(bytes = text.len()))]
async fn embed(text: String) -> String {
    tokio::time::sleep(std::time::Duration::from_millis(1)).await; // a queue, or another service
    let _span = trace_me!("forward", dtype = "f32"); // for a part with no `.await` in it
    tracing::info!("embedded");
    format!("{} words\n", text.split_whitespace().count())
}
