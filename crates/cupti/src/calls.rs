//! The callback on the program's own threads, which records a span for each launch and each wait.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use tracewright_process::internal::{Lock, LockRank, UntilExit};
use tracewright_record::internal::keys::CORRELATION;
use tracewright_record::internal::{Body, BodyValue, EncodedBody, Word};
use tracewright_traceme::internal::{Begun, Site, clock};

use crate::annotations::KnownStacks;
use crate::api::Cupti;
use crate::launches::{self, Launch};
use crate::layout::{API_ENTER, CALLBACK_CORRELATION, CALLBACK_SITE, DRIVER_API};
use crate::{exit, search};

/// By the id of a function of the driver, the call site of its spans. A launch's site has the key of the correlation id,
/// and a wait's has no key, which tells the two apart.
static SITES: OnceLock<Vec<Option<Site>>> = OnceLock::new();
static IS_TRACING: AtomicBool = AtomicBool::new(false);
/// Set in the child of a `fork`, which has its parent's subscription and no thread to take the records.
static IS_INHERITED: AtomicBool = AtomicBool::new(false);
/// For each thread that has called the driver, the span of the call that it is in.
static OPEN_SPANS: Lock<Vec<Arc<AtomicU64>>> = Lock::reset_in_child(LockRank::Source, Vec::new(), |_| {
    IS_INHERITED.fetch_or(IS_TRACING.swap(false, SeqCst), SeqCst);
});

thread_local!(static CALLER: UntilExit<RefCell<Option<Caller>>> = const { UntilExit::new(RefCell::new(None)) });

/// Call this before subscribing.
pub(crate) fn start(cupti: &Cupti) {
    SITES.get_or_init(|| {
        let mut sites = Vec::new();
        for (id, name) in cupti.traced_functions() {
            // A suffix such as `_v2_ptsz` is in no program's source.
            let name = name.split_once('_').map_or(name, |(name, _)| name);
            let keys: &[&str] = if name.ends_with("Synchronize") { &[] } else { &[CORRELATION] };
            sites.resize_with(id as usize, || None);
            sites.push(Some(Site::new(Some(name), keys, 1, 0)));
        }
        sites
    });
    // A `fork` knows of a lock once it has been taken.
    drop(OPEN_SPANS.lock());
    IS_TRACING.store(true, SeqCst);
}

/// Call this after unsubscribing. CUPTI will not say when the open calls return, so their spans end now.
pub(crate) fn stop() {
    IS_TRACING.store(false, SeqCst);
    for span in OPEN_SPANS.lock().iter().flat_map(|spans| spans.iter()) {
        end(span);
    }
}

/// If two threads race here, the span is ended twice, which does no harm.
#[inline]
fn end(span: &AtomicU64) {
    let begun = Begun::from_bits(span.load(Relaxed));
    span.store(Begun::NONE.to_bits(), Relaxed);
    begun.end();
}

#[allow(unsafe_code)]
pub(crate) unsafe extern "C" fn on_call(_: *mut c_void, domain: u32, function: u32, data: *const u8) {
    if !IS_TRACING.load(Relaxed) {
        if IS_INHERITED.swap(false, SeqCst)
            && let Some(cupti) = search::loaded_cupti()
        {
            cupti.stop_records();
        }
        return;
    }
    let (DRIVER_API, Some(Some(site))) = (domain, SITES.get().and_then(|sites| sites.get(function as usize))) else {
        return;
    };
    // SAFETY: in the driver's domain, CUPTI passes a structure that has these fields.
    let field = |offset: usize| unsafe { data.add(offset).cast::<u32>().read() };
    // Work that a thread launches from its last destructors gets no span.
    let _ = CALLER.try_with(|caller| {
        let Ok(mut caller) = caller.try_borrow_mut() else { return };
        let caller = caller.get_or_insert_with(Caller::new);
        end(&caller.open_span);
        if field(CALLBACK_SITE) == API_ENTER {
            caller.enter(site, field(CALLBACK_CORRELATION));
        }
    });
}

/// One of the program's threads.
struct Caller {
    open_span: Arc<AtomicU64>,
    stacks: KnownStacks,
}

impl Caller {
    #[cold]
    fn new() -> Self {
        static IS_FIRST: AtomicBool = AtomicBool::new(true);
        if IS_FIRST.swap(false, SeqCst) {
            exit::add_handler();
        }
        let open_span = Arc::new(AtomicU64::new(Begun::NONE.to_bits()));
        if let Some(mut spans) = OPEN_SPANS.lock() {
            spans.retain(|span| Arc::strong_count(span) > 1);
            spans.push(Arc::clone(&open_span));
        }
        Self { open_span, stacks: KnownStacks::default() }
    }

    #[inline]
    fn enter(&mut self, site: &'static Site, correlation: u32) {
        let is_launch = !site.keys.is_empty();
        if site.is_active()
            && let Some(id) = site.register()
        {
            let span = if is_launch { begin_launch(id, correlation) } else { Begun::span(id, 1, &[]) };
            self.open_span.store(span.to_bits(), Relaxed);
        }
        // The stamp is read after the span has begun, since a snapshot may start with that span.
        if is_launch {
            launches::note(correlation, Launch { annotation: self.stacks.current(correlation), stamp: clock::now() });
        }
    }
}

#[inline]
fn begin_launch(site: u32, correlation: u32) -> Begun {
    // One number takes a word of tags and a word of its own.
    let body: [Word; 2] = Default::default();
    [BodyValue::Uint(launches::shown_id(correlation).into())].write(&body);
    Begun::try_encoded_span(site, 1, EncodedBody(&body))
        .unwrap_or_else(|| Begun::encoded_span(site, 1, EncodedBody(&body)))
}
