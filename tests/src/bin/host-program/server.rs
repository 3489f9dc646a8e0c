//! An axum server with a model on a thread of its own, and the client that calls it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::post;
use opentelemetry::Context;
use opentelemetry::trace::{SpanContext, TraceContextExt, TraceFlags};
use tokio::sync::oneshot;
use tower_http::trace::{DefaultMakeSpan, TraceLayer};
use tracewright_tests::run::http;
use tracing::field::Empty;
use tracing::{Level, Span, instrument};
use tracing_opentelemetry::OpenTelemetrySpanExt;

type Job = (Span, usize, oneshot::Sender<usize>);

static ARGUMENTS_EVALUATED: AtomicU64 = AtomicU64::new(0);

pub async fn serve_some_requests() -> anyhow::Result<()> {
    let (engine, jobs) = mpsc::channel();
    let model = thread::spawn(move || run_model(jobs));
    // tower-http's span is `request`, at DEBUG. Its lines about responses have times in them.
    let trace = TraceLayer::new_for_http().make_span_with(DefaultMakeSpan::new()).on_response(()).on_eos(());
    let app = Router::new().route("/embed", post(embed)).layer(trace).with_state(engine);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    let client = move || {
        for (header, text) in
            [("", "a prompt"), ("\r\ntraceparent: 77", "a prompt that takes longer to embed"), ("", "")]
        {
            let answer = http(&address, &format!("POST /embed HTTP/1.1{header}"), text).expect("an answer");
            println!("answer: {:?}", answer.rsplit_once("\r\n\r\n").map(|(_, body)| body));
        }
    };
    axum::serve(listener, app)
        .with_graceful_shutdown(async { drop(tokio::task::spawn_blocking(client).await) })
        .await?;
    model.join().expect("no panic");
    println!("log's level: {}; its arguments: {}", log::max_level(), ARGUMENTS_EVALUATED.load(Relaxed));
    Ok(())
}

#[instrument(skip_all, fields(tokens = Empty, seen_from_inside = Empty))]
async fn embed(State(engine): State<mpsc::Sender<Job>>, headers: HeaderMap, text: String) -> String {
    if let Some(id) = headers.get("traceparent").and_then(|id| id.to_str().ok()?.parse::<u64>().ok()) {
        let remote = SpanContext::new(u128::from(id).into(), id.into(), TraceFlags::SAMPLED, true, Default::default());
        Span::current().add_link(remote.clone());
        let tokenizing = tracing::debug_span!("tokenize");
        let _ = tokenizing.set_parent(Context::new().with_remote_span_context(remote));
    }
    let tokens = text.split_whitespace().count();
    Span::current().record("tokens", tokens);
    let trace_id = tracing::debug_span!("validate").in_scope(|| {
        Span::current().record("seen_from_inside", true);
        let answers = [log::log_enabled!(log::Level::Debug), tracing::enabled!(Level::INFO)];
        if tokens == 0 {
            tracing::error!(?answers, "the input is empty");
        }
        format!("{} {answers:?}", Span::current().context().span().span_context().trace_id())
    });
    log::warn!("a library that uses `log` has seen {tokens} tokens");
    log::trace!("{}", ARGUMENTS_EVALUATED.fetch_add(1, Relaxed));

    let (reply, replied) = oneshot::channel();
    engine.send((Span::current(), tokens, reply)).expect("a running model");
    let dimensions = replied.await.expect("a reply");
    tracing::info!("Success");
    format!("{dimensions} {trace_id}")
}

/// Like a candle model, it makes its spans as it is loaded, and enters them in every pass.
fn run_model(jobs: mpsc::Receiver<Job>) {
    let layer = tracing::trace_span!(target: "candle_transformers::models::bert", "layer");
    let linear = tracing::trace_span!(target: "text_embeddings_backend_candle::layers", "linear");
    for (request, tokens, reply) in jobs {
        {
            let _batch = tracing::info_span!(parent: &request, "batch").entered();
            let _layer = layer.enter();
            linear.in_scope(|| thread::sleep(Duration::from_millis(2 * tokens as u64)));
            tracing::info!(tokens, "inside the model");
            tracing::warn!(parent: &layer, tokens, "about the model");
        }
        drop(request);
        let _ = reply.send(384);
    }
}
