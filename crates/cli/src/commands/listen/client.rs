//! The conversation with one program.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use tracewright_arm_import::Importer;
use tracewright_arm_pipe::{ClientPacket, Directory, Selection, ServerPacket, unescape};
use tracewright_xplane::Space;

use crate::terminal;

const POLL: Duration = Duration::from_millis(20);
/// Bounds on how long a program must be quiet before its socket is closed, and on the whole wait for that.
const SHORTEST_QUIET: Duration = Duration::from_millis(200);
const LONGEST_FAREWELL: Duration = Duration::from_secs(5);

struct Client<'a> {
    socket: &'a UnixStream,
    importer: Importer,
    period_us: u32,
    is_acked: bool,
    /// After this, it gets no more commands.
    is_released: bool,
    selected: Vec<u16>,
    last_heard: Instant,
    last_timeline: Option<Instant>,
    longest_timeline_gap: Duration,
}

/// `None` if what connected was no such program.
pub fn serve(socket: &UnixStream, period_us: u32, has_program: &AtomicBool, is_ending: &AtomicBool) -> Option<Space> {
    let mut client = Client {
        socket,
        importer: Importer::live(),
        period_us,
        is_acked: false,
        is_released: false,
        selected: Vec::new(),
        last_heard: Instant::now(),
        last_timeline: None,
        longest_timeline_gap: Duration::ZERO,
    };
    // However it ends, the importer has what came, and knows if that was cut short.
    let _ = client.converse(has_program, is_ending);
    let space = client.importer.finish();
    space.inspect_err(|error| terminal::tell(&format!("warning: ignored a connection: {error}"))).ok()
}

impl Client<'_> {
    fn converse(&mut self, has_program: &AtomicBool, is_ending: &AtomicBool) -> Result<()> {
        self.socket.set_read_timeout(Some(POLL))?;
        self.socket.set_write_timeout(Some(Duration::from_secs(1)))?;
        let mut buffer = vec![0; 64 << 10];
        while !is_ending.load(Ordering::Relaxed) {
            let Some(count) = self.read(&mut buffer) else { return Ok(()) };
            let taken = self.take(&buffer[..count]);
            has_program.fetch_or(self.is_acked, Ordering::Relaxed);
            if taken.is_err() {
                break;
            }
        }
        if self.is_acked {
            self.release(&mut buffer);
        }
        Ok(())
    }

    /// Arm NN dies of `SIGPIPE` if it writes to a closed socket, and it still sends the
    /// inference that it is in. So this waits for twice the longest gap between two so far.
    fn release(&mut self, buffer: &mut [u8]) {
        self.send(&[
            ServerPacket::DeactivateTimeline,
            ServerPacket::PeriodicSelection(None),
            ServerPacket::PerJobSelection(None),
        ]);
        let (began, quiet) = (Instant::now(), SHORTEST_QUIET.max(2 * self.longest_timeline_gap));
        (self.is_released, self.last_heard) = (true, began);
        while self.last_heard.elapsed() < quiet && began.elapsed() < LONGEST_FAREWELL {
            let Some(count) = self.read(buffer) else { return };
            let _ = self.take(&buffer[..count]);
        }
    }

    /// How many bytes came within a moment, or `None` if the program has gone.
    fn read(&mut self, buffer: &mut [u8]) -> Option<usize> {
        match self.socket.read(buffer) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Some(0),
            result => result.ok().filter(|&count| count > 0).inspect(|_| self.last_heard = Instant::now()),
        }
    }

    fn take(&mut self, bytes: &[u8]) -> Result<()> {
        let (mut wanted, mut has_timeline) = (None, false);
        let taken = self.importer.push(bytes, |packet| match packet {
            ClientPacket::CounterDirectory(directory) => wanted = Some(all_uids(directory)),
            ClientPacket::TimelineMessages(_) => has_timeline = true,
            _ => {}
        });
        if has_timeline && let Some(before) = self.last_timeline.replace(self.last_heard) {
            self.longest_timeline_gap = self.longest_timeline_gap.max(self.last_heard - before);
        }
        if let Some(program) = self.importer.metadata().filter(|_| !self.is_acked) {
            terminal::tell(&format!("capturing {} (pid {})", unescape(&program.process), program.pid));
            self.is_acked = true;
            self.send(&[ServerPacket::ConnectionAck, ServerPacket::ActivateTimeline]);
        }
        if let Some(uids) = wanted.filter(|uids| *uids != self.selected) {
            self.selected.clone_from(&uids);
            self.send(&[ServerPacket::PeriodicSelection(Some(Selection { period_us: self.period_us, uids }))]);
        }
        Ok(taken?)
    }

    /// A program that does not take its commands may still have data to give, so a failure ends nothing.
    fn send(&mut self, commands: &[ServerPacket]) {
        let (Some(order), false) = (self.importer.byte_order(), self.is_released) else { return };
        let mut bytes = Vec::new();
        if commands.iter().try_for_each(|command| command.encode(order, &mut bytes)).is_ok() {
            let _ = self.socket.write_all(&bytes);
        }
    }
}

fn all_uids(directory: &Directory) -> Vec<u16> {
    // Sorted first, so that overlapping ranges are not walked again and again.
    let ranges: BTreeSet<_> = directory.counters.iter().map(|counter| counter.uids().into_inner()).collect();
    let mut uids = Vec::<u16>::new();
    for (first, last) in ranges {
        let next = uids.last().map_or(Some(first), |known| known.checked_add(1).map(|next| next.max(first)));
        uids.extend(next.into_iter().flat_map(|next| next..=last));
    }
    uids
}
