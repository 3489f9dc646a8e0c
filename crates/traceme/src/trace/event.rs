use std::ops::Range;

use crate::Value;
use crate::record::{Kind, Values};
use crate::recorder::thread::Thread;
use crate::site::Site;

/// One span, activity or instant of a [`Trace`](super::Trace).
#[derive(Debug)]
pub struct Event<'a> {
    name: &'a str,
    /// The keys of the first arguments. Later ones alternate with their values.
    keys: &'static [&'static str],
    values: &'a Values,
    first_argument: usize,
    thread: &'a Thread,
    nanos: (u64, u64),
    is_activity: bool,
    is_clipped: bool,
}

impl<'a> Event<'a> {
    #[inline]
    pub(super) fn new(
        kind: Kind,
        site: Option<&'static Site>,
        values: &'a Values,
        thread: &'a Thread,
        nanos: (u64, u64),
        is_clipped: bool,
    ) -> Self {
        let (name, first_argument) = match site.map(|site| site.name) {
            Some(Some(name)) => (name, 0),
            Some(None) => (values.text(0), 1),
            None => (values.text(1), 2),
        };
        let keys = site.map_or(&[][..], |site| site.keys);
        let is_activity = kind == Kind::Activity;
        Self { name, keys, values, first_argument, thread, nanos, is_activity, is_clipped }
    }

    /// The name, as it was given.
    #[inline]
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The thread that ran a span, or that ended an activity.
    #[inline]
    pub fn thread(&self) -> &'a Thread {
        self.thread
    }

    /// Start and end, in nanoseconds since [`Trace::started`](super::Trace::started).
    #[inline]
    pub fn nanos(&self) -> Range<u64> {
        self.nanos.0..self.nanos.1
    }

    /// Whether this is an [`Activity`](crate::Activity), which need not nest
    /// with its thread's other events.
    #[inline]
    pub fn is_activity(&self) -> bool {
        self.is_activity
    }

    /// Whether it was still open at stop, which then stands in for its end.
    #[inline]
    pub fn is_clipped(&self) -> bool {
        self.is_clipped
    }

    /// Every argument's key and value, in the order given.
    #[inline]
    pub fn arguments(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        let (values, mut keys, mut indices) = (self.values, self.keys.iter(), self.first_argument..self.values.len());
        std::iter::from_fn(move || {
            let index = indices.next()?;
            match keys.next() {
                // A key such as `type` has to be written `r#type`.
                Some(key) => Some((key.strip_prefix("r#").unwrap_or(key), values.get(index)?)),
                None => Some((values.text(index), values.get(indices.next()?)?)),
            }
        })
    }
}
