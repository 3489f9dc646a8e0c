//! The HTTP side: a request is an instrumented `async fn`, and its answer a stream of server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Error, Result, ensure};
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Sse};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;
use tokenizers::Tokenizer;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tracing::field::Empty;
use tracing::{Span, instrument};

use crate::engine::Engine;
use crate::faults::{Fault, Faults};
use crate::model::MAX_POSITIONS;
use crate::recording::Recording;

pub struct Server {
    tokenizer: Tokenizer,
    engine: Engine,
    faults: Arc<Faults>,
    recording: Recording,
    requests: AtomicU64,
}

#[derive(Deserialize)]
struct Generate {
    prompt: String,
    max_tokens: usize,
}

#[derive(Deserialize)]
struct Record {
    /// Without a limit, the recorder is off.
    slow_millis: Option<u64>,
}

impl Server {
    pub fn new(tokenizer: Tokenizer, engine: Engine, faults: Arc<Faults>, recording: Recording) -> Self {
        Self { tokenizer, engine, faults, recording, requests: AtomicU64::new(0) }
    }

    pub fn routes(self, allows_experiments: bool) -> Router {
        let mut router = Router::new().route("/generate", post(generate));
        if allows_experiments {
            router = router.route("/plant", post(plant)).route("/record", post(record));
        }
        router.with_state(Arc::new(self))
    }

    #[instrument(name = "request", skip_all, fields(request = id, tokens = Empty, max_tokens = max_tokens))]
    async fn answer(
        &self,
        id: u64,
        Generate { prompt, max_tokens }: Generate,
        events: &UnboundedSender<Event>,
    ) -> Result<()> {
        self.look_up_user().await;
        let chat = format!("<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n");
        let prompt = self.tokenizer.encode(chat, false).map_err(Error::msg)?.get_ids().to_vec();
        Span::current().record("tokens", prompt.len());
        let room = MAX_POSITIONS.saturating_sub(prompt.len());
        ensure!((1..=room).contains(&max_tokens), "max_tokens must be from 1 to {room} with this prompt");

        let (sender, mut tokens) = unbounded_channel();
        self.engine.submit(id, prompt, max_tokens, sender)?;
        let mut decoder = self.tokenizer.decode_stream(true);
        while let Some((token, is_last)) = tokens.recv().await {
            let text = decoder.step(token).map_err(Error::msg)?.unwrap_or_default();
            if events.send(Event::default().json_data(json!({"request": id, "text": text}))?).is_err() || is_last {
                break;
            }
        }
        tracing::info!("answered");
        Ok(())
    }

    /// Stands for a call to another service.
    #[instrument(skip_all)]
    async fn look_up_user(&self) {
        tokio::time::sleep(self.faults.lookup_time()).await;
    }
}

async fn generate(State(server): State<Arc<Server>>, Json(request): Json<Generate>) -> impl IntoResponse {
    let (events, stream) = unbounded_channel();
    tokio::spawn(async move {
        if let Err(error) = server.answer(server.requests.fetch_add(1, Relaxed), request, &events).await {
            tracing::error!(%error, "a request failed");
            let _ = events.send(Event::default().event("error").data(json!(error.to_string()).to_string()));
        }
    });
    Sse::new(UnboundedReceiverStream::new(stream).map(Ok::<_, Infallible>))
}

async fn plant(State(server): State<Arc<Server>>, Json(fault): Json<Fault>) {
    Arc::clone(&server.faults).plant(fault);
}

async fn record(State(server): State<Arc<Server>>, Json(request): Json<Record>) -> Result<(), (StatusCode, String)> {
    let restarted = server.recording.restart(request.slow_millis.map(Duration::from_millis));
    restarted.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
