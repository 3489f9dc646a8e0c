//! The stats that XProf gives a meaning to.

use tracewright_xplane::{Event, Stat};

/// The two ends of a link have the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LinkKey {
    /// The file's own kind of link, or one of those below.
    pub(super) kind: i16,
    pub(super) id: u64,
}

const LAUNCH: i16 = -1;
const FLOW: i16 = -2;

#[derive(Debug, Default)]
pub(crate) struct Marks {
    pub(crate) is_step: bool,
    pub(crate) step_number: Option<i64>,
    pub(crate) is_clipped: bool,
    pub(super) is_async: bool,
    pub(super) produces: Vec<LinkKey>,
    pub(super) consumes: Vec<LinkKey>,
}

impl Marks {
    /// Replaces these with an event's own.
    #[inline]
    pub(super) fn read(&mut self, event: &Event<'_>, is_host: bool) {
        (self.is_step, self.step_number, self.is_clipped, self.is_async) = (false, None, false, false);
        self.produces.clear();
        self.consumes.clear();
        let (mut producer_kind, mut consumer_kind, mut launch, mut flow) = (0, 0, None, None);
        for (key, stat) in event.stats() {
            let value = match stat {
                Stat::Int(value) => value as u64,
                Stat::Uint(value) => value,
                _ => continue,
            };
            match key {
                "_r" => self.is_step = value != 0,
                "step_num" => self.step_number = Some(value as i64),
                "_a" => self.is_async = value != 0,
                "open_at_stop" => self.is_clipped = true,
                "_pt" => producer_kind = value as i16 & i16::MAX,
                "_ct" => consumer_kind = value as i16 & i16::MAX,
                "_p" => self.produces.push(LinkKey { kind: 0, id: value }),
                "_c" => self.consumes.push(LinkKey { kind: 0, id: value }),
                "correlation_id" => launch = Some(LinkKey { kind: LAUNCH, id: value }),
                "flow" => flow = Some(value),
                _ => {}
            }
        }
        self.produces.iter_mut().for_each(|key| key.kind = producer_kind);
        self.consumes.iter_mut().for_each(|key| key.kind = consumer_kind);
        if let Some(launch) = launch {
            if is_host { &mut self.produces } else { &mut self.consumes }.push(launch);
        }
        // On an asynchronous event, it names the event and is not an arrow.
        if let Some(bits) = flow.filter(|_| !self.is_async) {
            let key = LinkKey { kind: FLOW, id: bits >> 2 };
            self.consumes.extend((bits & 1 != 0).then_some(key));
            self.produces.extend((bits & 2 != 0).then_some(key));
        }
    }
}

/// A stat's value, if it is a number.
pub(crate) fn number(stat: &Stat<'_>) -> Option<f64> {
    match *stat {
        Stat::Int(value) => Some(value as f64),
        Stat::Uint(value) => Some(value as f64),
        Stat::Float(value) => Some(value),
        _ => None,
    }
}
