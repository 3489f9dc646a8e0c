//! One connection to a tool, with a thread that writes to it and one that reads from it.

mod files;
mod local;

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use tracewright_arm_pipe::{ByteOrder, ServerDecoder, ServerPacket, padded_socket_name};
use tracewright_process::internal::Background;

use self::files::CaptureFile;
pub(crate) use self::files::CaptureFiles;
use self::local::LocalTool;
use crate::ProfilingOptions;
use crate::outbox::{Encoded, Outbox};
use crate::shared::Shared;
use crate::system::Socket;

const MAX_WAITING_COMMANDS: usize = 64;
/// How long a closing connection waits for the tool to take what is queued.
pub(crate) const FLUSH_TIME: Duration = Duration::from_secs(2);

/// Dropping it flushes and closes.
pub(crate) struct Connection {
    pub(crate) outbox: Arc<Outbox>,
    /// Those that came together stay together. It is disconnected when the tool has gone.
    pub(crate) commands: Receiver<Vec<ServerPacket>>,
    socket: Option<Arc<Socket>>,
    writer: Background<()>,
}

impl Connection {
    pub(crate) fn open(shared: &Arc<Shared>, options: &ProfilingOptions, files: &CaptureFiles) -> io::Result<Self> {
        let outbox = Arc::new(Outbox::new(options.queue_bytes, shared.dropped_packets.clone()));
        let (to_worker, commands) = crossbeam_channel::bounded(MAX_WAITING_COMMANDS);
        let CaptureFiles { outgoing, incoming } = files.clone();
        let (owner, queue) = (shared.clone(), outbox.clone());
        if options.is_local() {
            let mut tool = LocalTool::new(options, incoming, to_worker);
            let writer = spawn("arm-write", move || write_locally(&queue, outgoing.as_deref(), &mut tool, &owner))?;
            return Ok(Self { outbox, commands, socket: None, writer });
        }
        let socket = Arc::new(Socket::connect(&padded_socket_name(&options.socket_name).map_err(io::Error::other)?)?);
        let (theirs, ours, shared) = (socket.clone(), socket.clone(), shared.clone());
        let writer = spawn("arm-write", move || write(&queue, outgoing.as_deref(), &theirs, &owner))?;
        // Made first, so that a failure below ends the writer.
        let connection = Self { outbox, commands, socket: Some(socket), writer };
        spawn("arm-read", move || read(&ours, incoming.as_deref(), &to_worker, &shared))?;
        Ok(connection)
    }
}

/// The thread is waited for only so long: it may be held up by the host, which may be the one that waits.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Background<()>> {
    Background::spawn(name, |_| work()).map(Background::detached)
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.outbox.close();
        self.writer.wait(FLUSH_TIME);
        self.outbox.abandon();
        if let Some(socket) = &self.socket {
            socket.shut_down();
            // It counts the packets that it was stuck on.
            self.writer.wait(FLUSH_TIME);
        }
    }
}

fn write(outbox: &Outbox, file: Option<&CaptureFile>, mut socket: &Socket, shared: &Shared) {
    while let Some(batch) = outbox.take() {
        let (bytes, mut sent) = (joined(&batch), 0);
        while sent < bytes.len() {
            match socket.write(&bytes[sent..]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => break,
                Ok(count) => sent += count,
            }
        }
        let ends = batch.iter().scan(0, |end, packet| {
            *end += packet.0.len();
            Some(*end)
        });
        let (whole, end) = (1..).zip(ends).take_while(|&(_, end)| end <= sent).last().unwrap_or_default();
        file.inspect(|file| _ = file.append(&bytes[..end], shared));
        if whole < batch.len() {
            outbox.count_dropped(batch.len() - whole);
            outbox.abandon();
            socket.shut_down();
        }
    }
}

fn write_locally(outbox: &Outbox, file: Option<&CaptureFile>, tool: &mut LocalTool, shared: &Shared) {
    while let Some(batch) = outbox.take() {
        let bytes = joined(&batch);
        if file.is_some_and(|file| !file.append(&bytes, shared)) {
            outbox.count_dropped(batch.len());
        }
        tool.receive(&bytes, shared);
    }
}

fn joined(batch: &[Encoded]) -> Vec<u8> {
    batch.iter().map(|packet| &*packet.0).collect::<Vec<_>>().concat()
}

fn read(mut socket: &Socket, file: Option<&CaptureFile>, commands: &Sender<Vec<ServerPacket>>, shared: &Shared) {
    let (mut decoder, mut buffer) = (ServerDecoder::new(ByteOrder::Little), [0; 4096]);
    loop {
        let bytes = match socket.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(count) => &buffer[..count],
        };
        file.inspect(|file| _ = file.append(bytes, shared));
        decoder.push(bytes);
        let mut batch = Vec::new();
        while let Some(packet) = decoder.next_packet().transpose() {
            match packet {
                Ok(command) => batch.push(command),
                Err(error) if error.is_fatal() => return shared.report(format_args!("left the tool: {error}")),
                Err(error) => shared.report(format_args!("skipped a command: {error}")),
            }
        }
        if commands.send(batch).is_err() {
            return;
        }
    }
}
