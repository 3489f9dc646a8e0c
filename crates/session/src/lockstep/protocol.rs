//! What `tracewright compare` and a program say to each other.
//!
//! The command makes a folder with a socket in it, and names that folder in [`FOLDER`]. The program connects, sends
//! [`VERSION`] as a word, and in the end saves its profile in the folder. Before a step it sends a [`Waiting`], and
//! blocks until it gets an [`Order`]. The base of a comparison may have been built with an earlier release, so a change
//! to any of this needs a new version, and the command must go on speaking the old ones.

use std::io::{self, Read, Write};

/// The variable that names the folder.
pub const FOLDER: &str = "TRACEWRIGHT_LOCKSTEP";
/// The variable that names the `tracing` spans which count as steps too.
pub const ROOT: &str = "TRACEWRIGHT_LOCKSTEP_ROOT";
/// The socket's name in the folder.
pub const SOCKET: &str = "socket";
/// The version of this protocol.
pub const VERSION: u64 = 1;

const NONE: u64 = u64::MAX;

/// A program is about to begin a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waiting {
    /// How many steps it has begun before this one.
    pub steps: u64,
    /// Whether another of its threads is in the middle of a step.
    pub interrupts_a_step: bool,
    /// The CPU that the step's thread is on, if the system says.
    pub cpu: Option<u64>,
}

/// What a waiting program is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Run until the next step.
    Go {
        /// The CPU to begin on.
        cpu: Option<u64>,
    },
    /// Save the profile, hang up, and wait to be ended.
    Finish,
}

impl Waiting {
    /// The size of the message.
    pub const BYTES: usize = 24;

    #[cfg(unix)]
    pub(super) fn send(self, to: impl Write) -> io::Result<()> {
        write_words(to, &[self.steps, self.interrupts_a_step.into(), self.cpu.unwrap_or(NONE)])
    }

    /// Reads a message that has arrived whole.
    pub fn decode(message: &[u8; Self::BYTES]) -> Self {
        let word = |index: usize| u64::from_le_bytes(message.as_chunks().0[index]);
        Self { steps: word(0), interrupts_a_step: word(1) != 0, cpu: Some(word(2)).filter(|&cpu| cpu != NONE) }
    }
}

impl Order {
    /// Writes it to a program's socket.
    ///
    /// # Errors
    ///
    /// If the program has hung up.
    pub fn send(self, to: impl Write) -> io::Result<()> {
        match self {
            Self::Go { cpu } => write_words(to, &[0, cpu.unwrap_or(NONE)]),
            Self::Finish => write_words(to, &[1, NONE]),
        }
    }

    #[cfg_attr(not(unix), allow(dead_code))]
    pub(super) fn receive(mut from: impl Read) -> io::Result<Self> {
        let mut message = [[0; 8]; 2];
        from.read_exact(message.as_flattened_mut())?;
        let [kind, cpu] = message.map(u64::from_le_bytes);
        Ok(if kind == 0 { Self::Go { cpu: (cpu != NONE).then_some(cpu) } } else { Self::Finish })
    }
}

/// It does not allocate, since a counting allocator would charge that to the program.
fn write_words(mut to: impl Write, words: &[u64]) -> io::Result<()> {
    let mut message = [[0; 8]; Waiting::BYTES / 8];
    message.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    to.write_all(message[..words.len()].as_flattened())
}
