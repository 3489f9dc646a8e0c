use std::fmt;

use crate::hash::libstdcxx_hash;

const STATIC_BIT: u64 = 1 << 63;

/// A GUID of either kind, as it travels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(u64);

/// A number from a [`GuidGenerator`](crate::GuidGenerator). The first is 0, a GUID like any other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DynamicGuid(u64);

/// The hash of a text. Two texts may collide, and nothing detects that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StaticGuid(u64);

impl Guid {
    /// The GUID that a peer sent as this number.
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// Whether it is the hash of a text.
    pub const fn is_static(self) -> bool {
        self.0 & STATIC_BIT != 0
    }
}

impl DynamicGuid {
    /// Wraps at 2⁶³, where the static ones begin.
    pub(crate) const fn at(position: u64) -> Self {
        Self(position & !STATIC_BIT)
    }
}

impl StaticGuid {
    /// The value that Arm NN gives this text on 64-bit Linux. Here it is the same on every platform.
    pub const fn of(text: &str) -> Self {
        Self(libstdcxx_hash(text.as_bytes()) | STATIC_BIT)
    }
}

macro_rules! conversions {
    ($($kind:ident),+) => {$(
        impl $kind {
            /// The number that is sent.
            pub const fn to_bits(self) -> u64 {
                self.0
            }
        }

        /// Sixteen hexadecimal digits.
        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:016x}", self.0)
            }
        }

        impl fmt::Debug for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({self})", stringify!($kind))
            }
        }
    )+};
}

conversions!(Guid, DynamicGuid, StaticGuid);

impl From<DynamicGuid> for Guid {
    fn from(guid: DynamicGuid) -> Self {
        Self(guid.0)
    }
}

impl From<StaticGuid> for Guid {
    fn from(guid: StaticGuid) -> Self {
        Self(guid.0)
    }
}
