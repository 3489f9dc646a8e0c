//! What the spans of each call site have turned out to be.
//!
//! `tracing` does not say whether a span wraps a future, a plain scope, or a model's layer that is entered on
//! every pass. That is certain only when the span closes, so each [life](crate::life) reports here, and the site's
//! later spans are treated accordingly from their start.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use tracewright_record::internal::MAX_SITE;

/// Counts the spans that were entered once, where they were made. A site with all these bits has only such spans.
const PLAIN_SPANS: u16 = 0b1111;
/// Counts the spans that were entered as soon as they were made, and again later. With both bits, the site is async.
const RESUMED_SPANS: u16 = 0b11 << 4;
const IS_LINKED: u16 = 1 << 6;
const IS_REUSED: u16 = 1 << 7;
/// Counts the spans that have been made.
const SPANS: u16 = 0b11 << 8;

/// By site. Only the pages of the sites that exist are ever touched.
static HABITS: [AtomicU16; MAX_SITE as usize + 1] = [const { AtomicU16::new(0) }; MAX_SITE as usize + 1];

#[derive(Clone, Copy)]
pub(crate) struct Habit(&'static AtomicU16);

impl Habit {
    #[inline]
    pub(crate) fn of(site: u32) -> Self {
        Self(&HABITS[(site & MAX_SITE) as usize])
    }

    /// Whether the site's spans get lifetimes.
    #[inline]
    pub(crate) fn is_async(self) -> bool {
        self.has_all(RESUMED_SPANS)
    }

    /// Whether a new span's life has to be followed. One of a plain scope's need not be, and so costs nothing more.
    #[inline]
    pub(crate) fn needs_following(self) -> bool {
        !self.has_all(PLAIN_SPANS) || self.has_all(IS_LINKED) || self.is_async()
    }

    /// Whether the site's spans are made once and entered for ever, so that an entry need not be followed.
    #[inline]
    pub(crate) fn is_reused(self) -> bool {
        self.0.load(Relaxed) & (IS_REUSED | IS_LINKED) == IS_REUSED
    }

    pub(crate) fn has_had_one_span(self) -> bool {
        (self.0.load(Relaxed) & SPANS) >> SPANS.trailing_zeros() <= 1
    }

    /// Whether a span of the site has been entered once and closed.
    pub(crate) fn has_had_plain_span(self) -> bool {
        self.0.load(Relaxed) & PLAIN_SPANS != 0
    }

    pub(crate) fn saw_new_span(self) {
        self.count(SPANS);
        if self.has_all(IS_REUSED) {
            self.0.fetch_and(!IS_REUSED, Relaxed);
        }
    }

    pub(crate) fn saw_plain_span(self) {
        self.count(PLAIN_SPANS);
    }

    pub(crate) fn saw_resumed_span(self) {
        self.count(RESUMED_SPANS);
    }

    pub(crate) fn saw_future(self) {
        self.set(RESUMED_SPANS);
    }

    pub(crate) fn saw_link(self) {
        self.set(IS_LINKED);
    }

    pub(crate) fn saw_reuse(self) {
        self.set(IS_REUSED);
    }

    #[inline]
    fn has_all(self, bits: u16) -> bool {
        self.0.load(Relaxed) & bits == bits
    }

    /// Looks before it writes, so that threads do not fight over a site that has settled.
    fn set(self, bits: u16) {
        if !self.has_all(bits) {
            self.0.fetch_or(bits, Relaxed);
        }
    }

    fn count(self, bits: u16) {
        let one = 1 << bits.trailing_zeros();
        let _ = self.0.fetch_update(Relaxed, Relaxed, |habit| (habit & bits != bits).then(|| habit + one));
    }
}
