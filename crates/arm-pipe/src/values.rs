//! Selections of counters, and captures of their values.

use crate::bytes::{Reader, Writer};
use crate::error::Problem;

/// Counters to be sampled again and again. No uids, or a period of 0, means none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The pause between samples, in microseconds.
    pub period_us: u32,
    /// One for each core that is wanted.
    pub uids: Vec<u16>,
}

/// Counters to be sampled before and after one job. Arm NN ignores it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobSelection {
    /// The job.
    pub object_id: u64,
    /// One for each core that is wanted.
    pub uids: Vec<u16>,
}

/// Counters' values at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CounterCapture {
    /// On `CLOCK_MONOTONIC_RAW`, or from later versions of Arm NN on `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    /// Each uid with its value, or for a delta counter its change.
    pub values: Vec<(u16, u32)>,
}

/// Counters' values before or after one job. Arm NN sends none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobCapture {
    /// The job.
    pub object_id: u64,
    /// The values.
    pub capture: CounterCapture,
}

impl Selection {
    pub(crate) fn write(&self, writer: &mut Writer<'_>) {
        writer.u32(self.period_us);
        self.uids.iter().for_each(|&uid| writer.u16(uid));
    }

    /// `None` if there is not even a period.
    pub(crate) fn read(mut body: Reader<'_>) -> Result<Option<Self>, Problem> {
        body.u32().ok().map(|period_us| Ok(Self { period_us, uids: body.entries(Reader::u16)? })).transpose()
    }
}

impl JobSelection {
    pub(crate) fn write(&self, writer: &mut Writer<'_>) {
        writer.u64(self.object_id);
        self.uids.iter().for_each(|&uid| writer.u16(uid));
    }

    pub(crate) fn read(mut body: Reader<'_>) -> Result<Option<Self>, Problem> {
        (!body.rest.is_empty())
            .then(|| Ok(Self { object_id: body.u64()?, uids: body.entries(Reader::u16)? }))
            .transpose()
    }
}

impl CounterCapture {
    pub(crate) fn write(&self, object_id: Option<u64>, writer: &mut Writer<'_>) {
        writer.u64(self.time_ns);
        object_id.into_iter().for_each(|id| writer.u64(id));
        for &(uid, value) in &self.values {
            writer.u16(uid);
            writer.u32(value);
        }
    }

    pub(crate) fn read(mut body: Reader<'_>) -> Result<Self, Problem> {
        Ok(Self { time_ns: body.u64()?, values: read_values(body)? })
    }
}

impl JobCapture {
    pub(crate) fn read(mut body: Reader<'_>) -> Result<Self, Problem> {
        let (time_ns, object_id) = (body.u64()?, body.u64()?);
        Ok(Self { object_id, capture: CounterCapture { time_ns, values: read_values(body)? } })
    }
}

fn read_values(body: Reader<'_>) -> Result<Vec<(u16, u32)>, Problem> {
    body.entries(|pair| Ok((pair.u16()?, pair.u32()?)))
}
