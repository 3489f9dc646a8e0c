use tracewright_record::internal::NO_SITE;

use crate::recorder::site::Site;

impl Site {
    /// The site's id, which it is given now if it has none. `None` if the ids have run out, or this thread is
    /// inside the recorder.
    pub fn register(&'static self) -> Option<u32> {
        if self.id() == NO_SITE {
            super::lock()?.register(self);
        }
        Some(self.id()).filter(|&id| id != NO_SITE)
    }
}
