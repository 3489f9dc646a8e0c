/// A level and a mask: what a span is tagged with, and what a recording asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Filter {
    pub(crate) level: u8,
    /// Zero means untagged on a span, and unfiltered on a recording.
    pub(crate) mask: u64,
}

impl Filter {
    /// A span's level counts from 1, so that level 0 records nothing.
    #[inline]
    pub(crate) const fn of_span(level: u8, mask: u64) -> Self {
        Self { level: if level == 0 { 1 } else { level }, mask }
    }

    #[inline]
    pub(crate) fn admits(self, span: Self) -> bool {
        span.level <= self.level && (span.mask == 0 || self.mask == 0 || span.mask & self.mask != 0)
    }

    /// Admits whatever either admits.
    pub(crate) fn union(self, other: Self) -> Self {
        let unfiltered = self.mask == 0 || other.mask == 0;
        Self { level: self.level.max(other.level), mask: if unfiltered { 0 } else { self.mask | other.mask } }
    }
}
