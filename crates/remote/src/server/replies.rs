//! Bounds the memory of replies that their clients have not read.
//!
//! A profile stays in memory until its last byte has been sent, and a client that is suspended never takes it. So each
//! reply has a deadline, and all of them together have a size. A reply that breaks either rule has its connection
//! closed, which is the only way to take back what HTTP/2 has queued.

use tracewright_process::internal::locked;

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::body::{Body, Bytes, Frame, SizeHint};
use tokio::sync::Notify;
use tokio::task::AbortHandle;

/// The older replies are cut off to stay within this. The newest is kept whatever its size.
const MAX_UNREAD_BYTES: usize = 128 << 20;
const BASE_DEADLINE: Duration = Duration::from_secs(30);
/// A reply gets a second more for each of these, so that a slow link can take a large one.
const SLOWEST_BYTES_A_SECOND: usize = 1 << 20;
/// A smaller message is not a profile worth bounding, and must not push one out.
const SMALL_BYTES: usize = 64 << 10;

/// Closes one connection when it is notified.
pub(super) type Cutoff = Arc<Notify>;

#[derive(Default)]
pub(super) struct UnreadReplies(Mutex<Unread>);

#[derive(Default)]
struct Unread {
    /// Oldest first: each reply's size, and its connection.
    by_number: BTreeMap<u64, (usize, Cutoff)>,
    next_number: u64,
}

impl UnreadReplies {
    /// The same body, whose data counts as unread until it has been sent.
    pub(super) fn watch<B>(self: Arc<Self>, body: B, cutoff: Cutoff) -> Watched<B> {
        Watched { body, unread: self, cutoff }
    }

    fn add(self: &Arc<Self>, data: Bytes, cutoff: &Cutoff) -> Bytes {
        if data.len() <= SMALL_BYTES {
            return data;
        }
        let mut unread = self.locked();
        let mut total = data.len();
        for (bytes, older) in unread.by_number.values().rev() {
            total += bytes;
            if total > MAX_UNREAD_BYTES {
                older.notify_one();
            }
        }
        let number = unread.next_number;
        unread.next_number += 1;
        unread.by_number.insert(number, (data.len(), Arc::clone(cutoff)));

        let deadline =
            tokio::time::sleep(BASE_DEADLINE + Duration::from_secs((data.len() / SLOWEST_BYTES_A_SECOND) as u64));
        let cutoff = Arc::clone(cutoff);
        let timer = tokio::spawn(async move {
            deadline.await;
            cutoff.notify_one();
        });
        Bytes::from_owner(Reply { data, number, unread: Arc::clone(self), timer: timer.abort_handle() })
    }

    fn locked(&self) -> MutexGuard<'_, Unread> {
        locked(&self.0)
    }
}

/// It is dropped when its last byte has been sent, or with its connection.
struct Reply {
    data: Bytes,
    number: u64,
    unread: Arc<UnreadReplies>,
    timer: AbortHandle,
}

impl AsRef<[u8]> for Reply {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.timer.abort();
        self.unread.locked().by_number.remove(&self.number);
    }
}

pub(super) struct Watched<B> {
    body: B,
    unread: Arc<UnreadReplies>,
    cutoff: Cutoff,
}

impl<B: Body<Data = Bytes> + Unpin> Body for Watched<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        Poll::Ready(frame.map(|frame| Ok(frame?.map_data(|data| self.unread.add(data, &self.cutoff)))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::timeout;

    use super::*;

    /// Time is simulated, and passes at once while the test waits.
    async fn is_cut_off_within(cutoff: &Cutoff, seconds: u64) -> bool {
        timeout(Duration::from_secs(seconds), cutoff.notified()).await.is_ok()
    }

    #[tokio::test(start_paused = true)]
    async fn old_replies_make_way_and_every_reply_has_a_deadline() {
        let unread = Arc::new(UnreadReplies::default());
        let cutoffs: [Cutoff; 4] = Default::default();
        let reply = |index: usize| unread.add(vec![0; 60 << 20].into(), &cutoffs[index]);
        drop(reply(0));
        let _held = [reply(1), reply(2), reply(3)];
        assert!(is_cut_off_within(&cutoffs[1], 1).await);
        assert!(!is_cut_off_within(&cutoffs[2], 85).await);
        assert!(is_cut_off_within(&cutoffs[2], 10).await && is_cut_off_within(&cutoffs[3], 1).await);
        assert!(!is_cut_off_within(&cutoffs[0], 1000).await);
    }
}
