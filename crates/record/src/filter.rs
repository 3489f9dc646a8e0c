//! The options that every kind of capture shares, and their defaults.

/// The detail of device work that a capture records unless it is told otherwise.
pub const DEFAULT_DEVICE_LEVEL: u8 = 1;
/// The recording memory of a session, in bytes, unless it is told otherwise.
pub const DEFAULT_MEMORY_BUDGET: usize = 256 << 20;

/// A level and a mask: what a span is tagged with, and what a recording asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filter {
    /// On a recording, the highest level that it keeps.
    pub level: u8,
    /// Zero means untagged on a span, and unfiltered on a recording.
    pub mask: u64,
}

impl Filter {
    /// What a capture asks for unless it is told otherwise.
    pub const DEFAULT: Self = Self { level: 2, mask: 0 };

    /// A span's level counts from 1, so that level 0 records nothing.
    #[inline]
    pub const fn of_span(level: u8, mask: u64) -> Self {
        Self { level: if level == 0 { 1 } else { level }, mask }
    }

    /// Whether a recording with this filter keeps a span that is tagged so.
    #[inline]
    pub fn admits(self, span: Self) -> bool {
        span.level <= self.level && (span.mask == 0 || self.mask == 0 || span.mask & self.mask != 0)
    }

    /// Admits whatever either filter admits.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        let unfiltered = self.mask == 0 || other.mask == 0;
        Self { level: self.level.max(other.level), mask: if unfiltered { 0 } else { self.mask | other.mask } }
    }
}

/// Gives a builder its `level` and `mask` methods. They set those two fields of the builder's `$field`.
#[doc(hidden)]
#[macro_export]
macro_rules! level_and_mask_options {
    ($field:ident) => {
        /// Records host spans up to this level. The default is 2; 0 records none.
        pub fn level(mut self, level: u8) -> Self {
            self.$field.level = level;
            self
        }

        /// Records a span that has a mask only if it shares a bit with this one. The default, 0, filters nothing.
        pub fn mask(mut self, mask: u64) -> Self {
            self.$field.mask = mask;
            self
        }
    };
}
