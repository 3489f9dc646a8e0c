//! A recording with a start and a stop.

use tracewright_record::internal::{Address, Anchor};

use super::Records;
use crate::clock;
use crate::recorder::consumer::Consumer;
use crate::recorder::hub::{Hub, take_out, with_hub};
use crate::recorder::ledger::{Adopted, Holdings, Ledger};
use crate::recorder::plan::{ConsumerId, Plan};

/// Keeps the records that its plan asks for, from every thread, until it is stopped or dropped.
#[derive(Debug)]
pub struct Capture {
    /// `None` once it has stopped.
    id: Option<ConsumerId>,
    memory_budget: usize,
    start: Anchor,
}

impl Capture {
    /// Starts recording.
    pub fn start(plan: Plan) -> Self {
        Self::start_adopting(plan, |_| None)
    }

    /// Starts a recording that also has the open spans which `adopt` finds with another consumer.
    pub fn start_adopting(plan: Plan, adopt: impl FnOnce(&mut Hub) -> Option<Adopted>) -> Self {
        super::prepare_to_record();
        let start = clock::anchor();
        let id = with_hub(|hub| {
            let ledger = match adopt(hub) {
                Some(adopted) => Ledger::new(plan, adopted, hub.next_address()),
                None => Ledger::new(plan, Adopted::default(), Address::default()),
            };
            Some(hub.start(plan, |_| ledger))
        });
        Self { id, memory_budget: plan.memory_budget, start }
    }

    /// A gauge that another thread can read.
    pub fn room(&self) -> Room {
        Room(self.id)
    }

    /// Stops recording, and waits for no other thread. In the child of a `fork`, the parent's records are not there.
    pub fn stop(mut self) -> Records {
        // The moment is read after the recording has ended, so that everything in it began before then.
        let stop_in = |hub: &mut Hub| Some((hub.stop::<Ledger>(self.id.take()?)?.into_holdings(), clock::anchor()));
        let stopped = take_out(stop_in, |(holdings, _)| holdings);
        let (holdings, stop) = stopped.unwrap_or_else(|| (Holdings::default(), clock::anchor()));
        let mut records = Records::new(holdings, self.start, stop);
        records.limit_pooling(self.memory_budget);
        records
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            drop(with_hub(|hub| hub.stop::<Ledger>(id)));
        }
    }
}

/// What is left of a capture's budget.
#[derive(Clone, Copy, Debug, Default)]
pub struct Room(Option<ConsumerId>);

impl Room {
    /// `None` unless the capture is running.
    pub fn bytes(self) -> Option<usize> {
        with_hub(|hub| Some(hub.get::<Ledger>(self.0?)?.room()))
    }
}
