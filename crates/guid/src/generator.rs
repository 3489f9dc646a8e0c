use std::sync::atomic::{AtomicU64, Ordering};

use crate::DynamicGuid;

/// A sequence of [`DynamicGuid`]s from 0, which any thread may draw from.
#[derive(Debug, Default)]
pub struct GuidGenerator {
    position: AtomicU64,
}

impl GuidGenerator {
    /// A private sequence. GUIDs that go to one tool must all come from the same one.
    pub const fn new() -> Self {
        Self { position: AtomicU64::new(0) }
    }

    /// The process's sequence.
    pub fn global() -> &'static Self {
        static GLOBAL: GuidGenerator = GuidGenerator::new();
        &GLOBAL
    }

    /// Takes the next GUID.
    pub fn next(&self) -> DynamicGuid {
        DynamicGuid::at(self.position.fetch_add(1, Ordering::Relaxed))
    }

    /// Starts again from 0. GUIDs that are still in use will then be handed out a second time.
    pub fn reset(&self) {
        self.position.store(0, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Guid;

    #[test]
    fn the_sequence_wraps_before_the_static_guids() {
        let generator = GuidGenerator { position: AtomicU64::new((1 << 63) - 1) };
        assert_eq!([(); 3].map(|()| Guid::from(generator.next()).to_bits()), [(1 << 63) - 1, 0, 1]);
    }
}
