use std::fmt;

/// Why a registration or a look-up was refused. A refused call changes nothing.
#[derive(Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CounterError {
    /// A text is empty, or has a character that Arm's protocol cannot carry there.
    #[error("the {item} {text:?} is not valid: it needs one or more {}", item.alphabet())]
    #[non_exhaustive]
    InvalidText {
        /// What the text was for.
        item: Item,
        /// The text.
        text: String,
    },
    /// The name is in use: in the registry or, for a counter, in its category.
    #[error("the {item} {name:?} is already registered; {}", item.instead_of_repeating())]
    #[non_exhaustive]
    DuplicateName {
        /// What has the name.
        item: Item,
        /// The name.
        name: String,
    },
    /// No category has this name.
    #[error("the category {0:?} is not registered; register it first")]
    UnknownCategory(String),
    /// No device has this uid.
    #[error("no device has the uid {0}; use one that this registry's `register_device` returned")]
    UnknownDevice(u16),
    /// No counter set has this uid.
    #[error("no counter set has the uid {0}; use one that this registry's `register_counter_set` returned")]
    UnknownCounterSet(u16),
    /// No counter has this uid.
    #[error("no counter has the uid {0}; take it from its handle, or from `uid_of`")]
    UnknownCounter(u16),
    /// The counter was declared, and its value is kept elsewhere.
    #[error("the counter with the uid {0} is declared but has no value here; initialise it first")]
    NoValue(u16),
    /// The multiplier is zero, infinite or not a number.
    #[error("the multiplier is {0}, and must be finite and not zero")]
    InvalidMultiplier(f64),
    /// One of the counter's uids belongs to another.
    #[error("the uid {uid} already belongs to the counter {owner:?}; choose another, or let the registry choose")]
    #[non_exhaustive]
    UidTaken {
        /// The first such uid.
        uid: u16,
        /// The other counter's name.
        owner: String,
    },
    /// The uids would reach 65535.
    #[error("no room for this {0}: uids must stay below 65535; choose a lower one, or register fewer")]
    UidOverflow(Item),
    /// No backend's counter has this global uid.
    #[error("the uid {0} is not mapped to a backend's counter; register the mapping first")]
    UnmappedUid(u16),
    /// The backend has no counter with this id.
    #[error("the backend {backend:?} has no counter with the id {id}; register it first")]
    #[non_exhaustive]
    UnmappedBackendId {
        /// The backend.
        backend: String,
        /// Its own id for the counter.
        id: u16,
    },
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for CounterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What a [`CounterError`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Item {
    /// A category.
    Category,
    /// A device.
    Device,
    /// A counter set.
    CounterSet,
    /// A counter.
    Counter,
    /// A counter's description.
    Description,
    /// A counter's units.
    Units,
}

impl Item {
    fn is_identifier(self) -> bool {
        matches!(self, Self::Category | Self::CounterSet | Self::Units)
    }

    fn alphabet(self) -> &'static str {
        if self.is_identifier() { "of A-Z, a-z, 0-9 and _" } else { "ASCII characters, without NUL" }
    }

    fn instead_of_repeating(self) -> &'static str {
        match self {
            Self::Category => "ask `has_category` first, or choose another name",
            Self::Counter => "find that one with `uid_of` and `counter`, or choose another name or category",
            _ => "find that one in `directory`, or choose another name",
        }
    }

    pub(crate) fn check(self, text: &str) -> Result<(), CounterError> {
        let allows = |byte: u8| match self.is_identifier() {
            true => byte.is_ascii_alphanumeric() || byte == b'_',
            false => byte.is_ascii() && byte != 0,
        };
        if text.is_empty() || !text.bytes().all(allows) {
            return Err(CounterError::InvalidText { item: self, text: text.into() });
        }
        Ok(())
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Category => "category",
            Self::Device => "device",
            Self::CounterSet => "counter set",
            Self::Counter => "counter",
            Self::Description => "description",
            Self::Units => "unit",
        })
    }
}
