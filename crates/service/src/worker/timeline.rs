//! Turning the timeline on: what a tool must be told before it can read an inference.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tracewright_arm_pipe::well_known::{self, DROPPED_PACKETS};
use tracewright_arm_pipe::{ClientPacket, Guid, Message, TimelineDirectory};
use tracewright_guid::GuidGenerator;
use tracewright_process::internal::locked;

use super::Worker;
use crate::TimelineWriter;
use crate::connection::Connection;
use crate::error::contain;
use crate::outbox::Encoded;

type Networks = BTreeMap<Guid, Arc<[Encoded]>>;

pub(super) struct Timeline<'a> {
    worker: &'a Worker,
    connection: &'a Connection,
    is_introduced: bool,
    has_tool_asked: bool,
    /// The count of dropped packets that the tool knows of, or that were before its time.
    reported_drops: u64,
}

impl<'a> Timeline<'a> {
    pub(super) fn new(worker: &'a Worker, connection: &'a Connection) -> Self {
        let reported_drops = worker.shared.dropped_packets.load(Ordering::Relaxed);
        Self { worker, connection, is_introduced: false, has_tool_asked: false, reported_drops }
    }

    /// gatord throws the timeline away until it asks for it. So its first request
    /// gets everything again, even if the option had the timeline on.
    pub(super) fn activate(&mut self) {
        self.is_introduced &= self.has_tool_asked;
        self.has_tool_asked = true;
        self.worker.update(|status| status.is_timeline_enabled = true);
    }

    pub(super) fn deactivate(&mut self) {
        self.worker.update(|status| status.is_timeline_enabled = false);
    }

    /// Follows the flag, and returns it.
    pub(super) fn catch_up(&mut self) -> bool {
        let is_on = self.worker.update(|status| status.is_timeline_enabled).unwrap_or(false);
        let is_owed = self.worker.shared.is_structure_owed.swap(false, Ordering::SeqCst);
        match (is_on, self.is_introduced) {
            (true, false) => self.introduce(),
            (true, true) if is_owed => _ = self.send_networks(&Networks::new()),
            (true, true) => {}
            (false, _) => self.set_live(false),
        }
        self.report_drops();
        self.is_introduced = is_on;
        is_on
    }

    /// Tells the tool how many more packets it has missed, so that its profile can say so.
    pub(super) fn report_drops(&mut self) {
        let shared = &self.worker.shared;
        let dropped = shared.dropped_packets.load(Ordering::Relaxed);
        if dropped == self.reported_drops || !self.is_introduced {
            return;
        }
        log::warn!("profiling service: {dropped} packets have been dropped so far");
        let (mut writer, report) = (TimelineWriter::collecting(shared.clone()), GuidGenerator::global().next());
        writer.add(Message::Label { guid: DROPPED_PACKETS.guid.into(), text: DROPPED_PACKETS.text.into() });
        writer.add(Message::Entity(report.into()));
        writer.tag(report, DROPPED_PACKETS, &(dropped - self.reported_drops).to_string());
        self.reported_drops = dropped;
        self.send_all(writer.into_packets());
    }

    fn introduce(&self) {
        self.worker.send(self.connection, &ClientPacket::TimelineDirectory(TimelineDirectory::standard()));
        self.worker.send(self.connection, &ClientPacket::TimelineMessages(well_known::messages()));
        // Before any inference can be sent, and then for those that were loaded meanwhile.
        let sent = self.send_networks(&Networks::new());
        self.set_live(true);
        self.send_networks(&sent);

        let shared = &self.worker.shared;
        let Some(report) = &self.worker.hooks.structure_reporter else { return };
        // Sent afterwards, since the reporter may hold a lock that inference needs.
        let mut writer = TimelineWriter::collecting(shared.clone());
        let reported = contain(|| {
            report(&mut writer);
            Ok(())
        });
        reported.unwrap_or_else(|error| shared.report(format_args!("the structure reporter failed: {error}")));
        self.send_all(writer.into_packets());
    }

    /// Returns all that are loaded.
    fn send_networks(&self, except: &Networks) -> Networks {
        let loaded = locked(&self.worker.shared.networks).clone();
        let packets = loaded.iter().filter(|(guid, _)| !except.contains_key(guid)).flat_map(|(_, packets)| &**packets);
        self.send_all(packets.cloned());
        loaded
    }

    fn send_all(&self, packets: impl IntoIterator<Item = Encoded>) {
        packets.into_iter().for_each(|packet| self.connection.outbox.send(packet));
    }

    fn set_live(&self, is_live: bool) {
        self.worker.update(|_| self.worker.shared.is_timeline_live.store(is_live, Ordering::SeqCst));
    }
}
