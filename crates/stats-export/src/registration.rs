use std::fmt;
use std::sync::Arc;

use crate::{StatsExporter, StatsRegistry};

/// Keeps an exporter registered until it is dropped. See [`StatsRegistry::register_scoped`].
#[must_use = "the exporter is revoked when this is dropped; bind it with `let _registration = ...`"]
pub struct Registration<'a> {
    registry: &'a StatsRegistry,
    exporter: Arc<dyn StatsExporter>,
}

impl StatsRegistry {
    /// [Registers](Self::register) an exporter, and undoes that one registration when the result is dropped.
    pub fn register_scoped(&self, exporter: Arc<dyn StatsExporter>) -> Registration<'_> {
        self.register(exporter.clone());
        Registration { registry: self, exporter }
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.registry.revoke_once(&self.exporter);
    }
}

impl fmt::Debug for Registration<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registration").finish_non_exhaustive()
    }
}
