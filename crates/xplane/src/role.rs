//! How a plane's lines relate, which XSpace has no field for.
//!
//! A plane that has sibling, activity or vitals lines carries the stat below, with one
//! letter for each line in the file's order. The letters are stored data.

pub(crate) const STAT: &str = "tracewright_lines";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Own,
    Sibling,
    Activities,
    /// Samples of vitals, which are not among the program's events.
    Vitals,
}

impl Role {
    pub(crate) fn letter(self) -> char {
        match self {
            Self::Own => 'o',
            Self::Sibling => 's',
            Self::Activities => 'f',
            Self::Vitals => 'v',
        }
    }

    pub(crate) fn from_letter(letter: char) -> Self {
        [Self::Sibling, Self::Activities, Self::Vitals]
            .into_iter()
            .find(|role| role.letter() == letter)
            .unwrap_or(Self::Own)
    }
}
