//! Making the bridge the process's subscriber.

use std::{error, fmt};

use tracing_core::{Dispatch, Subscriber, dispatcher};

use crate::around::Handles;
use crate::subscriber::BridgeSubscriber;
use crate::{TracingBridge, bridge};

impl TracingBridge {
    /// Makes the bridge the process's subscriber. Do it before creating the
    /// spans to be recorded: a model makes its spans when it is loaded.
    ///
    /// # Errors
    ///
    /// If the process has a subscriber without a bridge. With one, this succeeds and that bridge's choices stay.
    #[inline]
    pub fn install(self) -> Result<(), BridgeError> {
        let is_new = dispatcher::set_global_default(Dispatch::new(self.subscriber())).is_ok();
        if is_new || Self::is_installed() { Ok(()) } else { Err(BridgeError) }
    }

    /// The bridge as a subscriber, for `tracing::subscriber::with_default`.
    pub fn subscriber(self) -> impl Subscriber + Send + Sync {
        bridge::note_use_in_a_subscriber();
        BridgeSubscriber::new(self, None)
    }

    /// Whether this thread's subscriber is a bridge, or has one around it or as a layer.
    pub fn is_installed() -> bool {
        dispatcher::get_default(|dispatch| {
            #[cfg(feature = "layer")]
            if dispatch.is::<crate::layer::Stack>() {
                return true;
            }
            dispatch.is::<BridgeSubscriber>() || dispatch.is::<Handles>()
        })
    }
}

/// The process already has a `tracing` subscriber, and no bridge is in it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct BridgeError;

impl fmt::Display for BridgeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "the program has a `tracing` subscriber of its own, so the spans of `tracing` cannot reach the profile; \
             set it as `TracingBridge::new().around(subscriber).init()`",
        )
    }
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for BridgeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for BridgeError {}
