//! What the decoder produces. Every time is in nanoseconds since the decoder's
//! [origin](super::Decoder::origin_nanos).

use std::ops::Range;

use super::descriptions::Descriptions;
use super::simple::SimpleSpans;
use crate::gpu::Gpus;
use crate::layout::Address;
use crate::layout::note::{Subject, ThreadCpu, Track};
use crate::layout::values::Values;
use crate::sampled::{Heap, Stacks};
use crate::selector::Selector;
use crate::{Thread, Value};

/// Takes what a [`Decoder`](super::Decoder) finds. A closure is a sink that wants only the host's events.
pub trait Sink {
    /// One thread's spans and instants come in order of start, with parents before their children.
    /// Activities come in order of start over all threads, except the few that were written after they began.
    fn event(&mut self, event: &Event<'_>);

    /// Takes the place of [`event`](Self::event) for a run of the commonest events, which a sink can then handle
    /// in a tight loop.
    #[inline]
    fn simple_spans(&mut self, mut run: SimpleSpans<'_>) {
        for span in run.spans {
            self.event(&run.event(span));
        }
    }

    /// Device work comes in order of launch.
    fn device_work(&mut self, _work: &DeviceWork<'_>) {}

    /// The points of one track come in order of time.
    fn sample(&mut self, _sample: &Sample<'_>) {}

    /// Whether it does anything with stacks, the heap and the work of GPUs, which take time to put together.
    fn wants_sampled(&self) -> bool {
        false
    }

    /// It comes after every event and every point, if stacks were sampled.
    fn stacks(&mut self, _stacks: Stacks) {}

    /// It comes after every event and every point, if the program has a counting allocator.
    fn heap(&mut self, _heap: Heap) {}

    /// It comes after every event and every point, if GPUs were traced.
    fn gpus(&mut self, _gpus: Gpus) {}

    /// What a sampler had to say.
    fn warning(&mut self, _text: String) {}

    /// These come last.
    fn thread_cpu(&mut self, _time: ThreadCpu) {}
}

impl<F: FnMut(&Event<'_>)> Sink for F {
    #[inline]
    fn event(&mut self, event: &Event<'_>) {
        self(event);
    }
}

/// A span, an activity or an instant of the host.
#[derive(Clone, Debug)]
pub struct Event<'a> {
    /// The name, as it was given.
    pub name: &'a str,
    /// Whether the name is in the program's source, so that there are only so many of its kind.
    pub has_literal_name: bool,
    /// The thread that ran a span, or that ended an activity.
    pub thread: &'a Thread,
    /// Its start and its end.
    pub nanos: Range<u64>,
    /// Where its record is.
    pub address: Address,
    /// Whether it is an activity, which need not nest with its thread's other events.
    pub is_activity: bool,
    /// Whether it was still open at stop, which then stands in for its end.
    pub is_clipped: bool,
    /// Whether a ring has overwritten some of the events inside it.
    pub is_partly_overwritten: bool,
    /// Whether it is the window's [trigger](super::Window::trigger).
    pub is_trigger: bool,
    pub(super) site: u32,
    pub(super) descriptions: &'a Descriptions,
    /// The keys of the first arguments. Later arguments alternate with their keys in `values`.
    pub(super) keys: &'a [Box<str>],
    pub(super) values: &'a Values,
}

impl<'a> Event<'a> {
    /// Whether it is one of the spans that a selector names.
    pub fn is_selected_by(&self, selector: &Selector) -> bool {
        let target = || self.descriptions.targets.get(&self.site).map(String::as_str);
        self.name == selector.name() && selector.conditions_hold(target(), || self.arguments())
    }

    /// Every argument's key and value, in the order given.
    #[inline]
    pub fn arguments(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        let values = self.values;
        let mut keys = self.keys.iter();
        let mut indices = usize::from(!self.has_literal_name)..values.len();
        std::iter::from_fn(move || {
            loop {
                let index = indices.next()?;
                let (key, value) = match keys.next() {
                    Some(key) => (&**key, values.get(index)),
                    None => (values.text(index), values.get(indices.next()?)),
                };
                if let Some(value) = value {
                    return Some((key, value));
                }
            }
        })
    }

    /// At least the bytes that its arguments take in a file.
    #[inline]
    pub fn size_bound(&self) -> usize {
        self.values.content_bytes() + 24 * self.values.len()
    }
}

/// A launch on a device.
#[derive(Debug)]
pub struct DeviceWork<'a> {
    /// The id of the device's timeline. Two timelines may have one name.
    pub device: u64,
    /// The device's name.
    pub device_name: &'a str,
    /// The work's name.
    pub name: &'a str,
    /// The annotation stack at its launch.
    pub annotation: &'a str,
    /// What it shares with its `launch` span.
    pub correlation_id: u64,
    /// The stream that it ran on, and when. `None` if its report had not come by the stop, or found no room.
    pub ran: Option<(&'a str, Range<u64>)>,
    /// Whether its reported times were impossible, and have been cut to fit.
    pub is_cut_to_fit: bool,
}

/// One point of a counter track.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// The track's name, which no other track has.
    pub track: &'a str,
    /// Empty if they are unknown.
    pub units: &'a str,
    /// When it was taken.
    pub nanos: u64,
    /// What to draw.
    pub value: f64,
    /// What the track measures.
    pub subject: Subject,
}

impl<'a> Sample<'a> {
    pub(super) fn new(track: &'a Track, nanos: u64, value: f64) -> Self {
        Self { track: &track.name, units: &track.units, nanos, value, subject: track.subject }
    }
}
