//! The thread that keeps a connection: it obeys the tool, samples, and makes every call to a backend.

mod backends;
mod conversation;
mod timeline;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Receiver;
use tracewright_arm_pipe::ClientPacket;
use tracewright_process::internal::{Background, locked};

use self::conversation::{Conversation, Ending};
use crate::connection::{CaptureFiles, Connection};
use crate::hooks::Hooks;
use crate::shared::{Shared, Status};
use crate::{ProfilingOptions, State};

const SHORTEST_RECONNECT_PERIOD: Duration = Duration::from_millis(10);

pub(crate) struct Worker {
    shared: Arc<Shared>,
    hooks: Arc<Hooks>,
    number: u64,
    wake: Receiver<()>,
    options: ProfilingOptions,
    files: CaptureFiles,
}

impl Worker {
    /// Makes the first attempt to connect here, and returns the state that it led to.
    /// No other worker may be running.
    pub(crate) fn start(
        shared: &Arc<Shared>,
        hooks: &Arc<Hooks>,
        options: ProfilingOptions,
        files: CaptureFiles,
    ) -> io::Result<(Background<()>, State)> {
        let (waker, wake) = crossbeam_channel::bounded(1);
        let mut status = locked(&shared.status);
        status.wake = Some(waker);
        let worker = Self { shared: shared.clone(), hooks: hooks.clone(), number: status.worker, wake, options, files };
        drop(status);
        let first = worker.connect();
        let state = if first.is_some() { State::WaitingForAck } else { State::NotConnected };
        Ok((Background::spawn("arm-service", move |_| worker.run(first))?.detached(), state))
    }

    fn run(self, mut connection: Option<Connection>) {
        loop {
            if let Some(connection) = connection {
                let turn = locked(&self.shared.conversation);
                let ending = Conversation::new(&self, &connection).hold();
                drop(turn);
                self.update(|status| self.shared.mark_disconnected(status));
                if ending == Ending::Stopped {
                    return;
                }
            }
            let period = || self.update(|status| status.reconnect_period()).flatten();
            let Some(pause) = period() else { return };
            let _ = self.wake.recv_timeout(pause.max(SHORTEST_RECONNECT_PERIOD));
            connection = period().and_then(|_| self.connect());
        }
    }

    fn connect(&self) -> Option<Connection> {
        let connection = Connection::open(&self.shared, &self.options, &self.files).inspect_err(|error| {
            self.shared.report(format_args!("cannot connect to a tool at {:?}: {error}", self.options.socket_name));
        });
        let connection = connection.ok()?;
        // Before anyone else can reach the queue, since it must come first.
        self.send(&connection, &ClientPacket::Metadata(self.shared.host.metadata.clone()));
        self.update(|status| (status.state, status.outbox) = (State::WaitingForAck, Some(connection.outbox.clone())))?;
        Some(connection)
    }

    fn send(&self, connection: &Connection, packet: &ClientPacket) {
        if let Some(packet) = self.shared.encode(packet) {
            connection.outbox.send(packet);
        }
    }

    /// `None` if this worker has been stopped.
    fn update<T>(&self, change: impl FnOnce(&mut Status) -> T) -> Option<T> {
        let mut status = locked(&self.shared.status);
        (status.worker == self.number).then(|| change(&mut status))
    }
}
