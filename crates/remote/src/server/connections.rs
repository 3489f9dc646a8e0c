//! Serving connections. Anyone may open them, so they are few, and the oldest makes way for a new one.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http2;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::DuplexStream;
use tokio::runtime;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;
use tracewright_process::internal::{Background, Client, set_background};
use tracewright_traceme::internal::mute_thread;

use super::CaptureService;
use super::calls::{Caller, Desk};
use super::pumps::Pumps;
use super::replies::{Cutoff, UnreadReplies};
use crate::proto::profiler_service_server::ProfilerServiceServer;

const MAX_CONNECTIONS: usize = 16;
/// A capture, and the call that ends it.
const MAX_CALLS_PER_CONNECTION: u32 = 2;
const MAX_REQUEST_BYTES: usize = 64 << 10;
/// A client that vanishes without hanging up is noticed within twice this.
const PING_INTERVAL: Duration = Duration::from_secs(15);
/// For the last capture's client to get its reply.
const GRACE: Duration = Duration::from_secs(5);

/// A client, and a number that is higher for later ones.
type Numbered = (u64, Client);

/// Dropping it ends a running capture, and waits a little for that client to take the reply.
pub(super) struct Connections {
    desk: Arc<Desk>,
    last_number: u64,
    /// The thread that runs the runtime, from the first client on.
    runtime: Option<(UnboundedSender<Numbered>, Background<()>)>,
}

impl Connections {
    pub(super) fn new(service: CaptureService) -> Self {
        Self { desk: Arc::new(Desk::new(service)), last_number: 0, runtime: None }
    }

    /// The client is hung up on if the system has no thread to serve it with.
    pub(super) fn add(&mut self, client: Client) {
        self.last_number += 1;
        if self.runtime.is_none() {
            self.runtime = self.start_runtime();
        }
        if let Some((arrivals, _)) = &self.runtime {
            let _ = arrivals.send((self.last_number, client));
        }
    }

    fn start_runtime(&self) -> Option<(UnboundedSender<Numbered>, Background<()>)> {
        let ((arrivals, arriving), desk) = (unbounded_channel(), Arc::clone(&self.desk));
        let mut builder = runtime::Builder::new_current_thread();
        builder.on_thread_start(|| set_background(true)).on_thread_stop(|| set_background(false));
        let runtime = builder.enable_time().thread_name("capture").build().ok()?;
        let thread = Background::spawn("capture-calls", move |_| {
            // The HTTP/2 library has `tracing` spans, which are not the program's work.
            mute_thread();
            runtime.block_on(serve(arriving, desk));
            // A profiler that never returns must not keep the program from ending.
            runtime.shutdown_timeout(GRACE);
        });
        Some((arrivals, thread.ok()?))
    }
}

impl Drop for Connections {
    fn drop(&mut self) {
        self.desk.close();
    }
}

async fn serve(mut arriving: UnboundedReceiver<Numbered>, desk: Arc<Desk>) {
    let unread = Arc::new(UnreadReplies::default());
    let (mut tasks, mut connections) = (JoinSet::new(), BTreeMap::<u64, AbortHandle>::new());
    loop {
        tokio::select! {
            () = desk.closed() => break,
            Some(_) = tasks.join_next() => {}
            Some((number, client)) = arriving.recv() => {
                connections.retain(|_, connection| !connection.is_finished());
                if connections.len() == MAX_CONNECTIONS {
                    let oldest = connections.keys().copied().find(|&number| number != desk.last_capturer());
                    if let Some(oldest) = oldest.and_then(|number| connections.remove(&number)) {
                        oldest.abort();
                    }
                }
                let caller = Caller { desk: Arc::clone(&desk), connection: number };
                connections.insert(number, tasks.spawn(converse(client, caller, Arc::clone(&unread))));
            }
        }
    }
    connections.remove(&desk.last_capturer());
    connections.values().for_each(AbortHandle::abort);
    let _ = timeout(GRACE, async { while tasks.join_next().await.is_some() {} }).await;
}

async fn converse(client: Client, caller: Caller, unread: Arc<UnreadReplies>) {
    let Ok((pumps, stream)) = Pumps::start(client) else { return };
    let cutoff = Cutoff::default();
    let whole_conversation = async {
        answer_calls(stream, caller, unread, &cutoff).await;
        pumps.finish().await;
    };
    tokio::select! {
        () = whole_conversation => {}
        () = cutoff.notified() => {}
    }
}

async fn answer_calls(stream: DuplexStream, caller: Caller, unread: Arc<UnreadReplies>, cutoff: &Cutoff) {
    let desk = Arc::clone(&caller.desk);
    let calls =
        TowerToHyperService::new(ProfilerServiceServer::new(caller).max_decoding_message_size(MAX_REQUEST_BYTES));
    let service = service_fn(|request| {
        let response = calls.call(request);
        let unread = Arc::clone(&unread);
        let cutoff = cutoff.clone();
        async move { response.await.map(|response| response.map(|body| unread.watch(body, cutoff))) }
    });
    let mut connection = pin!(
        http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
            .keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_INTERVAL)
            .serve_connection(TokioIo::new(stream), service)
    );
    tokio::select! {
        _ = &mut connection => return,
        () = desk.closed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
