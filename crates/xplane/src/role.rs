//! How a plane's lines relate, which XSpace has no field for.
//!
//! A plane that has lines other than its threads' own carries the stat below, with one
//! letter for each line in the file's order. The letters are stored data.

pub(crate) const STAT: &str = "tracewright_lines";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Own,
    Sibling,
    Activities,
    /// Samples of vitals, which are not among the program's events.
    Vitals,
    /// Samples of stacks or of the heap, which are not among them either.
    Sampled,
}

impl Role {
    pub(crate) fn letter(self) -> char {
        match self {
            Self::Own => 'o',
            Self::Sibling => 's',
            Self::Activities => 'f',
            Self::Vitals => 'v',
            Self::Sampled => 'p',
        }
    }

    /// Whether the program emitted the line's events. The other lines come last in their plane.
    pub(crate) fn is_programs(self) -> bool {
        !matches!(self, Self::Vitals | Self::Sampled)
    }

    pub(crate) fn from_letter(letter: char) -> Self {
        [Self::Sibling, Self::Activities, Self::Vitals, Self::Sampled]
            .into_iter()
            .find(|role| role.letter() == letter)
            .unwrap_or(Self::Own)
    }
}
