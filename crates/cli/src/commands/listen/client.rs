//! The conversation with one program.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tracewright_arm_import::{ImportError, Importer};
use tracewright_arm_pipe::{ClientPacket, Directory, Selection, ServerPacket, unescape};
use tracewright_xplane::Space;

use super::Arguments;
use crate::terminal;

const POLL: Duration = Duration::from_millis(20);
/// After the closing commands, a program is heard until it has confirmed them and is this quiet, or for this long.
const QUIET: Duration = Duration::from_millis(100);
const LONGEST_FAREWELL: Duration = Duration::from_secs(10);
/// What Arm NN calls itself in its metadata.
const ARM_NN: &str = "ArmNN";

struct Client<'a> {
    socket: &'a UnixStream,
    arguments: &'a Arguments,
    importer: Importer,
    is_acked: bool,
    /// After this, it gets no more commands.
    is_released: bool,
    is_stop_unconfirmed: bool,
    selected: Vec<u16>,
    buffer: Vec<u8>,
    last_heard: Instant,
}

/// The program has closed its end.
struct Gone;

/// `None` if what connected was no such program, or came too late.
pub fn serve(
    socket: UnixStream,
    arguments: &Arguments,
    has_program: &AtomicBool,
    is_ending: &AtomicBool,
) -> Option<Space> {
    let mut client = Client {
        socket: &socket,
        arguments,
        importer: Importer::live(),
        is_acked: false,
        is_released: false,
        is_stop_unconfirmed: false,
        selected: Vec::new(),
        buffer: vec![0; 64 << 10],
        last_heard: Instant::now(),
    };
    let is_still_there = client.converse(has_program, is_ending).is_ok();
    let Client { importer, is_acked, .. } = client;
    if let Some(program) = importer.metadata().filter(|program| is_still_there && program.info == ARM_NN) {
        terminal::tell(&match keep_open(socket) {
            Ok(holder) => format!("process {holder} keeps the connection open until {} exits", program.pid),
            Err(error) => format!(
                "warning: process {} may abort, since `cat` could not keep its connection: {error}",
                program.pid
            ),
        });
    }
    let space =
        importer.finish().inspect_err(|error| terminal::tell(&format!("warning: ignored a connection: {error}")));
    if is_acked { space.ok() } else { None }
}

/// Arm NN 20.08 aborts when its tool closes the socket. So that goes to a process that
/// reads it to the end, in a group of its own where the terminal's signals do not reach.
fn keep_open(socket: UnixStream) -> io::Result<u32> {
    socket.set_read_timeout(None)?;
    let mut holder = Command::new("cat");
    holder.stdin(OwnedFd::from(socket)).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/").process_group(0);
    holder.spawn().map(|holder| holder.id())
}

impl Client<'_> {
    fn converse(&mut self, has_program: &AtomicBool, is_ending: &AtomicBool) -> Result<(), Gone> {
        self.socket.set_read_timeout(Some(POLL)).map_err(|_| Gone)?;
        self.socket.set_write_timeout(Some(Duration::from_secs(1))).map_err(|_| Gone)?;
        let mut heard = Ok(());
        while !is_ending.load(Ordering::Relaxed) && heard.is_ok() {
            heard = self.hear()?;
            has_program.fetch_or(self.is_acked, Ordering::Relaxed);
        }
        // The importer keeps what came, and says in the profile why that is all. A program
        // that has filled it ends the whole capture, or it would reconnect and fill another.
        is_ending.fetch_or(matches!(heard, Err(ImportError::TooLong)), Ordering::Relaxed);
        if self.is_acked {
            self.is_stop_unconfirmed = heard.is_ok();
            self.send(&[
                ServerPacket::DeactivateTimeline,
                ServerPacket::PeriodicSelection(None),
                ServerPacket::PerJobSelection(None),
            ]);
        }
        let began = Instant::now();
        (self.is_released, self.last_heard) = (true, began);
        while (self.is_stop_unconfirmed || self.last_heard.elapsed() < QUIET) && began.elapsed() < LONGEST_FAREWELL {
            let _ = self.hear()?;
        }
        if let Some(program) = self.importer.metadata()
            && self.is_stop_unconfirmed
        {
            terminal::tell(&format!(
                "warning: process {} did not confirm the end, so its last data may be missing",
                program.pid
            ));
        }
        Ok(())
    }

    /// Imports and answers what comes within a moment.
    fn hear(&mut self) -> Result<Result<(), ImportError>, Gone> {
        let count = match self.socket.read(&mut self.buffer) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return Ok(Ok(())),
            Ok(0) | Err(_) => return Err(Gone),
            Ok(count) => count,
        };
        self.last_heard = Instant::now();
        let mut wanted = None;
        let taken = self.importer.push(&self.buffer[..count], |packet| match packet {
            ClientPacket::CounterDirectory(directory) => wanted = Some(all_uids(directory)),
            ClientPacket::PeriodicSelection(Selection { period_us: 0, .. }) => self.is_stop_unconfirmed = false,
            _ => {}
        });
        if !self.is_released {
            self.answer(wanted);
        }
        Ok(taken)
    }

    fn answer(&mut self, wanted: Option<Vec<u16>>) {
        if let Some(program) = self.importer.metadata()
            && !self.is_acked
        {
            terminal::tell(&format!("capturing {} (process {})", unescape(&program.process), program.pid));
            self.is_acked = true;
            let timeline = if self.arguments.no_timeline {
                ServerPacket::DeactivateTimeline
            } else {
                ServerPacket::ActivateTimeline
            };
            self.send(&[ServerPacket::ConnectionAck, timeline]);
        }
        if let Some(uids) = wanted.filter(|uids| *uids != self.selected) {
            self.selected.clone_from(&uids);
            let period_us = self.arguments.period.as_micros().max(1) as u32;
            self.send(&[ServerPacket::PeriodicSelection(Some(Selection { period_us, uids }))]);
        }
    }

    /// A program that does not take its commands may still have data to give, so a failure ends nothing.
    fn send(&mut self, commands: &[ServerPacket]) {
        let (Some(order), mut bytes) = (self.importer.byte_order(), Vec::new()) else { return };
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
