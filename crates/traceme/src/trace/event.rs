use std::ops::Range;

use crate::Value;
use crate::record::{Kind, Values};
use crate::recorder::thread::Thread;
use crate::site::{Site, name_of};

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
    marks: Marks,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Marks {
    pub(super) is_clipped: bool,
    pub(super) is_partly_overwritten: bool,
    pub(super) is_trigger: bool,
}

impl<'a> Event<'a> {
    #[inline(always)]
    pub(super) fn new(
        kind: Kind,
        site: Option<&'static Site>,
        values: &'a Values,
        thread: &'a Thread,
        nanos: (u64, u64),
        marks: Marks,
    ) -> Self {
        let (name, first_argument) = name_of(site, values);
        let keys = site.map_or(&[][..], |site| site.keys);
        let is_activity = kind == Kind::Activity;
        Self { name, keys, values, first_argument, thread, nanos, is_activity, marks }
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
        self.marks.is_clipped
    }

    /// Whether a ring has overwritten some of the events inside it.
    #[doc(hidden)]
    #[inline]
    pub fn is_partly_overwritten(&self) -> bool {
        self.marks.is_partly_overwritten
    }

    /// Whether it raised the alarm that its trace is from.
    #[doc(hidden)]
    #[inline]
    pub fn is_trigger(&self) -> bool {
        self.marks.is_trigger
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
