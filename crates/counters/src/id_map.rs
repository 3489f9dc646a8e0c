use std::collections::HashMap;

use crate::CounterError;

/// Which global uid stands for which of a backend's own counter ids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CounterIdMap {
    by_uid: HashMap<u16, (String, u16)>,
    by_backend: HashMap<String, HashMap<u16, u16>>,
}

impl CounterIdMap {
    /// An empty map.
    pub fn new() -> Self {
        Self::default()
    }

    /// Pairs the two. Whatever either was paired with before is forgotten, in both directions.
    pub fn register(&mut self, uid: u16, backend: &str, id: u16) {
        if let Some((old_backend, old_id)) = self.by_uid.insert(uid, (backend.into(), id)) {
            self.by_backend.entry(old_backend).or_default().remove(&old_id);
        }
        if let Some(old_uid) = self.by_backend.entry(backend.into()).or_default().insert(id, uid) {
            self.by_uid.remove(&old_uid);
        }
    }

    /// Forgets a backend's counters.
    pub fn remove_backend(&mut self, backend: &str) {
        for uid in self.by_backend.remove(backend).unwrap_or_default().values() {
            self.by_uid.remove(uid);
        }
    }

    /// The global uid of a backend's counter.
    ///
    /// # Errors
    ///
    /// If the backend has no such id.
    pub fn global_uid(&self, backend: &str, id: u16) -> Result<u16, CounterError> {
        let uid = self.by_backend.get(backend).and_then(|ids| ids.get(&id));
        uid.copied().ok_or_else(|| CounterError::UnmappedBackendId { backend: backend.into(), id })
    }

    /// The backend that has a global uid, and its own id for it.
    ///
    /// # Errors
    ///
    /// If the uid is not mapped.
    pub fn backend_id(&self, uid: u16) -> Result<(&str, u16), CounterError> {
        self.by_uid.get(&uid).map(|(backend, id)| (backend.as_str(), *id)).ok_or(CounterError::UnmappedUid(uid))
    }
}
