//! One connection, from the metadata to the end.

use std::time::{Duration, Instant};

use crossbeam_channel::select_biased;
use tracewright_arm_pipe::{
    ClientPacket, CounterCapture, CounterInfo, Directory, Selection, ServerPacket, TimelineDirectory,
};
use tracewright_process::internal::locked;

use super::Worker;
use super::backends::BackendCalls;
use super::timeline::Timeline;
use crate::connection::Connection;
use crate::{CaptureData, State, distinct_names, now_ns};

const SHORTEST_PERIOD_US: u32 = 10_000;
/// How often unanswered metadata is sent again, and the registry is checked for news.
const TICK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Stopped,
    ToolGone,
}

pub(super) struct Conversation<'a> {
    worker: &'a Worker,
    connection: &'a Connection,
    is_acked: bool,
    /// What the tool was last sent, and the registry's revision when that was last true.
    directory: (Directory, u64),
    /// In order, and each once.
    selection: Selection,
    capture: CaptureData,
    next_round: Option<Instant>,
    timeline: Timeline<'a>,
    backends: BackendCalls<'a>,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(worker: &'a Worker, connection: &'a Connection) -> Self {
        Self {
            worker,
            connection,
            is_acked: false,
            directory: Default::default(),
            selection: Selection::default(),
            capture: CaptureData::default(),
            next_round: None,
            timeline: Timeline::new(worker, connection),
            backends: BackendCalls::new(&worker.shared, worker.options.timeline_enabled),
        }
    }

    pub(super) fn hold(mut self) -> Ending {
        let mut next_tick = Instant::now() + TICK;
        let ending = loop {
            let due = self.next_round.map_or(next_tick, |round| round.min(next_tick));
            select_biased! {
                recv(self.worker.wake) -> wake => match wake {
                    Ok(()) => self.catch_up(),
                    Err(_) => break Ending::Stopped,
                },
                recv(self.connection.commands) -> commands => match commands {
                    Ok(commands) => self.obey_all(commands),
                    Err(_) => break Ending::ToolGone,
                },
                default(due.saturating_duration_since(Instant::now())) => {}
            }
            if next_tick <= Instant::now() {
                self.tick();
                next_tick = Instant::now() + TICK;
            }
            if self.next_round.is_some_and(|round| round <= Instant::now()) {
                self.sample();
            }
        };
        if ending == Ending::Stopped {
            // A program may be so short that the tool's selection is still waiting.
            let commands = &self.connection.commands;
            commands.try_iter().take(commands.len()).for_each(|commands| self.obey_all(commands));
            self.sample();
            self.timeline.report_drops();
        }
        self.backends.switch_off();
        ending
    }

    fn tick(&mut self) {
        if !self.is_acked {
            self.send(&ClientPacket::Metadata(self.worker.shared.host.metadata.clone()));
        }
        self.catch_up();
    }

    /// The state changes last, so that whoever waits for it finds done all that came with the ack.
    fn obey_all(&mut self, commands: Vec<ServerPacket>) {
        let was_acked = self.is_acked;
        commands.into_iter().for_each(|command| self.obey(command));
        if self.is_acked && !was_acked {
            self.worker.update(|status| status.state = State::Active);
            self.worker.shared.state_changed.notify_all();
        }
    }

    fn obey(&mut self, command: ServerPacket) {
        match command {
            ServerPacket::ConnectionAck if !self.is_acked => {
                self.is_acked = true;
                self.send_directory(true);
                self.catch_up();
            }
            command if !self.is_acked => {
                self.worker.shared.report(format_args!("skipped a command: {} came before the ack", command.kind()));
            }
            ServerPacket::RequestCounterDirectory => {
                self.send_directory(true);
                self.send(&ClientPacket::TimelineDirectory(TimelineDirectory::standard()));
            }
            ServerPacket::PeriodicSelection(selection) => self.select(selection.unwrap_or_default()),
            ServerPacket::ActivateTimeline => {
                self.timeline.activate();
                self.catch_up();
            }
            ServerPacket::DeactivateTimeline => {
                self.timeline.deactivate();
                self.catch_up();
            }
            _ => {}
        }
    }

    /// Acts on whatever has changed, at the tool's wish or the host's.
    fn catch_up(&mut self) {
        if !self.is_acked {
            return;
        }
        if self.has_registry_changed() {
            self.send_directory(false);
        }
        let is_timeline_on = self.timeline.catch_up();
        // In this order, since a backend's ids are registered before it is added.
        let backends = locked(&self.worker.hooks.backends).clone();
        self.capture = super::backends::divide(&self.selection, &locked(&self.worker.shared.backend_ids));
        self.worker.update(|status| status.capture = self.capture.clone());
        self.backends.catch_up(&backends, &self.capture, is_timeline_on);
    }

    fn has_registry_changed(&self) -> bool {
        self.directory.1 != self.worker.shared.host.counters.revision()
    }

    fn send_directory(&mut self, even_if_unchanged: bool) {
        let counters = &self.worker.shared.host.counters;
        let (revision, directory) = (counters.revision(), distinct_names::directory(counters));
        let is_new = directory != self.directory.0;
        self.directory = (directory, revision);
        if is_new || even_if_unchanged {
            self.send(&ClientPacket::CounterDirectory(self.directory.0.clone()));
        }
        let options = &self.worker.options;
        if let Some(period) = options.capture_period.filter(|_| is_new && options.is_local()) {
            let period_us = period.as_micros().clamp(1, u32::MAX.into()) as u32;
            self.select(Selection {
                period_us,
                uids: self.directory.0.counters.iter().flat_map(CounterInfo::uids).collect(),
            });
        }
    }

    fn select(&mut self, Selection { period_us, mut uids }: Selection) {
        let period_us = if period_us == 0 { 0 } else { period_us.max(SHORTEST_PERIOD_US) };
        uids.retain(|&uid| self.worker.shared.host.counters.info(uid).is_some());
        uids.sort_unstable();
        let echo = ClientPacket::PeriodicSelection(Selection { period_us, uids: uids.clone() });
        uids.dedup();
        let is_stop = period_us == 0 || uids.is_empty();
        if is_stop {
            // So that the tool's totals are whole.
            self.sample();
        }
        self.selection = if is_stop { Selection::default() } else { Selection { period_us, uids } };
        self.next_round = (!is_stop).then(Instant::now);
        self.catch_up();
        self.send(&echo);
    }

    fn sample(&mut self) {
        if self.has_registry_changed() {
            self.catch_up();
        }
        if self.next_round.is_none() {
            return;
        }
        let of_host = locked(&self.worker.shared.meter).read(now_ns(), &self.capture.host_uids);
        let captures: Vec<CounterCapture> = [of_host, self.backends.sample()].concat();
        captures.into_iter().for_each(|capture| self.send(&ClientPacket::PeriodicCapture(capture)));
        self.next_round = Some(Instant::now() + self.capture.period);
    }

    fn send(&self, packet: &ClientPacket) {
        self.worker.send(self.connection, packet);
    }
}
