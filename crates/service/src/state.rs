use std::collections::BTreeMap;
use std::time::Duration;

/// How far the service is from sending data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum State {
    /// New, or reset: the initialiser has not run.
    #[default]
    Uninitialised,
    /// There was no tool, it has gone, or the connection was stopped.
    NotConnected,
    /// Connected. The metadata is sent each second until the tool answers.
    WaitingForAck,
    /// The tool has answered, and its commands are obeyed.
    Active,
}

/// What is being sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CaptureData {
    /// The pause between rounds, or zero if there are none.
    pub period: Duration,
    /// The selected counters whose values are in the registry, in order.
    pub host_uids: Vec<u16>,
    /// Each backend that has selected counters, with its own ids for them.
    pub active_backends: BTreeMap<String, Vec<u16>>,
}
