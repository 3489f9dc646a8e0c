//! Accepting connections. Anyone may open them, so they are few, and the oldest makes way for a new one.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http2;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::Configure;
use super::calls::{Caller, Desk};
use super::replies::{Cutoff, UnreadReplies};
use crate::proto::profiler_service_server::ProfilerServiceServer;

const MAX_CONNECTIONS: usize = 16;
/// A capture, and the call that ends it.
const MAX_CALLS_PER_CONNECTION: u32 = 2;
const MAX_REQUEST_BYTES: usize = 64 << 10;
/// A client that vanishes without hanging up is noticed within twice this.
const PING_INTERVAL: Duration = Duration::from_secs(15);
/// After a failure to accept, such as running out of file descriptors.
const PAUSE: Duration = Duration::from_millis(50);
/// For the last capture's client to get its reply.
pub(super) const GRACE: Duration = Duration::from_secs(5);

pub(super) async fn serve(socket: TcpListener, configure: Arc<Configure>, mut dropped: oneshot::Receiver<()>) {
    let desk = Arc::new(Desk::new(configure));
    let unread = Arc::new(UnreadReplies::default());
    let mut connections = BTreeMap::<u64, JoinHandle<()>>::new();
    for id in 1.. {
        let accepted = tokio::select! {
            _ = &mut dropped => break,
            accepted = socket.accept() => accepted,
        };
        let Ok((stream, _)) = accepted else {
            sleep(PAUSE).await;
            continue;
        };
        connections.retain(|_, connection| !connection.is_finished());
        if connections.len() == MAX_CONNECTIONS {
            let oldest = connections.keys().copied().find(|&id| id != desk.last_capturer());
            oldest.and_then(|id| connections.remove(&id)).inspect(|connection| connection.abort());
        }
        let caller = Caller { desk: Arc::clone(&desk), connection: id };
        connections.insert(id, tokio::spawn(converse(stream, caller, Arc::clone(&unread))));
    }
    drop(socket);
    desk.close();
    if let Some(connection) = connections.remove(&desk.last_capturer()) {
        let _ = timeout(GRACE, connection).await;
    }
}

async fn converse(stream: TcpStream, caller: Caller, unread: Arc<UnreadReplies>) {
    let _ = stream.set_nodelay(true);
    let desk = Arc::clone(&caller.desk);
    let cutoff = Cutoff::default();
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
        () = cutoff.notified() => return,
        () = desk.closed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
