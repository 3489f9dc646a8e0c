//! The tool's part in file-only mode.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Sender, TrySendError};
use tracewright_arm_pipe::{ByteOrder, ClientDecoder, ClientPacket, Selection, ServerPacket};

use super::files::CaptureFile;
use crate::error::contain;
use crate::shared::Shared;
use crate::{LocalPacketHandler, ProfilingOptions};

pub(super) struct LocalTool {
    decoder: ClientDecoder,
    handlers: Vec<Arc<dyn LocalPacketHandler>>,
    capture_period: Option<Duration>,
    incoming: Option<Arc<CaptureFile>>,
    commands: Sender<ServerPacket>,
}

impl LocalTool {
    pub(super) fn new(
        options: &ProfilingOptions,
        incoming: Option<Arc<CaptureFile>>,
        commands: Sender<ServerPacket>,
    ) -> Self {
        let (handlers, capture_period) = (options.local_packet_handlers.clone(), options.capture_period);
        Self { decoder: ClientDecoder::new(), handlers, capture_period, incoming, commands }
    }

    pub(super) fn receive(&mut self, bytes: &[u8], shared: &Shared) {
        self.decoder.push(bytes);
        let Ok(Some(packet)) = self.decoder.next_packet() else { return };
        let mut replies = Vec::from_iter(self.own_reply(&packet));
        for handler in &self.handlers {
            let handle = || {
                let is_wanted = handler.kinds().is_empty() || handler.kinds().contains(&packet.kind());
                Ok(if is_wanted { handler.handle(&packet) } else { Vec::new() })
            };
            match contain(handle) {
                Ok(more) => replies.extend(more),
                Err(error) => shared.report(format_args!("a local packet handler failed: {error}")),
            }
        }
        replies.into_iter().for_each(|reply| self.reply(reply, shared));
    }

    fn own_reply(&self, packet: &ClientPacket) -> Option<ServerPacket> {
        match packet {
            ClientPacket::Metadata(_) => Some(ServerPacket::ConnectionAck),
            ClientPacket::CounterDirectory(directory) => {
                let period_us = self.capture_period?.as_micros().clamp(1, u32::MAX.into()) as u32;
                let uids = directory.counters.iter().flat_map(|counter| counter.uids()).collect();
                Some(ServerPacket::PeriodicSelection(Some(Selection { period_us, uids })))
            }
            _ => None,
        }
    }

    fn reply(&self, command: ServerPacket, shared: &Shared) {
        let mut bytes = Vec::new();
        if let (Some(file), Ok(())) = (&self.incoming, command.encode(ByteOrder::Little, &mut bytes)) {
            file.append(&bytes, shared);
        }
        // Waiting could be for ever, since the worker may be waiting for this thread.
        if let Err(TrySendError::Full(command)) = self.commands.try_send(command) {
            shared
                .report(format_args!("a local packet handler's {} was dropped: too many are waiting", command.kind()));
        }
    }
}
