//! Links between spans. Each end of a link is an amendment of its span, and the two share an id.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracewright_record::internal::BodyValue;
use tracewright_record::internal::keys::{CONSUMER, CONSUMER_KIND, PRODUCED_AFTER, PRODUCER, PRODUCER_KIND};

use crate::recorder::chunk::Position;
use crate::recorder::writer;

/// Joins the span that produced some work to the span that takes it up, on any
/// thread. XProf draws an arrow, and counts the consumer in the producer's step.
///
/// ```
/// use tracewright_traceme::trace_me;
///
/// let link = trace_me!("enqueue").produce();
/// std::thread::spawn(move || trace_me!("run").consume(link)).join().unwrap();
/// ```
///
/// The default is a link to nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Link(u64);

impl Link {
    /// `handed_over` is the stamp at which the work was handed over, if that is known.
    pub(crate) fn start_at(producer: Position, handed_over: Option<u64>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let link = Self(NEXT.fetch_add(1, Relaxed));
        let [kind_key, kind, id_key, id] = link.pairs([PRODUCER_KIND, PRODUCER]);
        let pairs = [kind_key, kind, id_key, id, PRODUCED_AFTER.into(), BodyValue::Uint(handed_over.unwrap_or(0))];
        writer::amend(producer, &pairs[..if handed_over.is_some() { 6 } else { 4 }]);
        link
    }

    pub(crate) fn end_at(self, consumer: Position) {
        if self != Self::default() {
            writer::amend(consumer, &self.pairs([CONSUMER_KIND, CONSUMER]));
        }
    }

    fn pairs(self, [kind_key, id_key]: [&'static str; 2]) -> [BodyValue<'static>; 4] {
        const GENERIC: i64 = 0;
        [
            BodyValue::Text(kind_key.into()),
            BodyValue::Int(GENERIC),
            BodyValue::Text(id_key.into()),
            BodyValue::Int(self.0 as i64),
        ]
    }
}
