//! The tool's part in file-only mode.

use std::sync::Arc;

use crossbeam_channel::{Sender, TrySendError};
use tracewright_arm_pipe::{ByteOrder, ClientDecoder, ClientPacket, ServerPacket};

use super::files::CaptureFile;
use crate::error::contain;
use crate::shared::Shared;
use crate::{LocalPacketHandler, ProfilingOptions};

pub(super) struct LocalTool {
    decoder: ClientDecoder,
    has_acked: bool,
    handlers: Vec<Arc<dyn LocalPacketHandler>>,
    incoming: Option<Arc<CaptureFile>>,
    commands: Sender<Vec<ServerPacket>>,
}

impl LocalTool {
    pub(super) fn new(
        options: &ProfilingOptions,
        incoming: Option<Arc<CaptureFile>>,
        commands: Sender<Vec<ServerPacket>>,
    ) -> Self {
        let handlers = options.local_packet_handlers.clone();
        Self { decoder: ClientDecoder::new(), has_acked: false, handlers, incoming, commands }
    }

    pub(super) fn receive(&mut self, bytes: &[u8], shared: &Shared) {
        if self.has_acked && self.handlers.is_empty() {
            return;
        }
        self.decoder.push(bytes);
        let mut replies = Vec::new();
        while let Ok(Some(packet)) = self.decoder.next_packet() {
            if matches!(packet, ClientPacket::Metadata(_)) && !std::mem::replace(&mut self.has_acked, true) {
                replies.push(ServerPacket::ConnectionAck);
            }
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
        }
        if !replies.is_empty() {
            self.reply(replies, shared);
        }
    }

    fn reply(&self, commands: Vec<ServerPacket>, shared: &Shared) {
        if let Some(file) = &self.incoming {
            let mut bytes = Vec::new();
            commands.iter().for_each(|command| _ = command.encode(ByteOrder::Little, &mut bytes));
            file.append(&bytes, shared);
        }
        // Waiting could be for ever, since the worker may be waiting for this thread.
        if let Err(TrySendError::Full(_)) = self.commands.try_send(commands) {
            shared.report("a local packet handler's commands were dropped: too many are waiting");
        }
    }
}
