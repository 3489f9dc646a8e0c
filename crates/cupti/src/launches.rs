//! The callback on the program's own threads. It records a span for each launch and each wait, and notes what the launch's
//! record will not say: when it was made, and under which annotation.

use std::ffi::c_void;
use std::hash::{BuildHasher, Hash, Hasher};
use std::mem;
use std::sync::{Arc, OnceLock};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use tracewright_annotation_stack::{self as annotations, Annotations};
use tracewright_process::internal::{Lock, Rank};
use tracewright_record::Value;
use tracewright_record::internal::frames;
use tracewright_record::internal::keys::CORRELATION;
use tracewright_traceme::internal::{Begun, Site, clock};

use crate::api::Cupti;
use crate::layout::{API_ENTER, CALLBACK_CORRELATION, CALLBACK_SITE, DRIVER_API};
use crate::{exit, search};

/// A launch is remembered until so many more have been made.
pub(crate) const REMEMBERED: usize = 1 << 18;
const MAX_KNOWN_ANNOTATIONS: usize = 4096;

/// By the id of a function of the driver, the call site of its spans.
static SITES: OnceLock<Vec<Option<Site>>> = OnceLock::new();
static STATE: Lock<State> = Lock::reset_in_child(Rank::Source, State::Off, |state| {
    if matches!(state, State::On(_)) {
        mem::forget(mem::replace(state, State::Inherited));
    }
});

enum State {
    Off,
    On(Launches),
    /// The child of a `fork` has its parent's subscription, and no thread to take the records.
    Inherited,
}

#[derive(Clone, Default)]
pub(crate) struct Launch {
    correlation: u32,
    /// 0 in a place that has had no launch.
    pub(crate) stamp: u64,
    pub(crate) annotation: Option<Arc<String>>,
}

struct Launches {
    /// By the low bits of their correlation ids, which CUPTI counts up.
    recent: Vec<Launch>,
    count: u64,
    /// The calls that have not returned, by their correlation ids.
    open: Vec<(u32, Begun)>,
    /// Recent stacks of annotations, each with its hash and its text.
    known: HashTable<(u64, Annotations, Arc<String>)>,
}

/// The id that a profile shows. Programs give their own spans a `correlation_id` too, and a small one must not pass for
/// a launch's.
pub(crate) fn shown_id(correlation: u32) -> u32 {
    correlation ^ 1 << 31
}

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
    let recent = vec![Launch::default(); REMEMBERED];
    if let Some(mut state) = STATE.lock() {
        *state = State::On(Launches { recent, count: 0, open: Vec::new(), known: HashTable::new() });
    }
}

/// Call this after unsubscribing. CUPTI will not say when the open calls return, so their spans end now.
pub(crate) fn stop() {
    if let Some(State::On(launches)) = STATE.lock().map(|mut state| mem::replace(&mut *state, State::Off)) {
        launches.open.iter().for_each(|(_, span)| span.end());
    }
}

/// How many calls there have been since the start.
pub(crate) fn count() -> u64 {
    match STATE.lock().as_deref() {
        Some(State::On(launches)) => launches.count,
        _ => 0,
    }
}

/// The launch of each id, or `None` where it is not remembered.
pub(crate) fn find(correlations: impl Iterator<Item = u32>) -> Vec<Option<Launch>> {
    let state = STATE.lock();
    let find = |correlation: u32| {
        let Some(State::On(launches)) = state.as_deref() else { return None };
        let launch = &launches.recent[correlation as usize % REMEMBERED];
        (launch.correlation == correlation && launch.stamp != 0).then(|| launch.clone())
    };
    correlations.map(find).collect()
}

#[allow(unsafe_code)]
pub(crate) unsafe extern "C" fn on_call(_: *mut c_void, domain: u32, function: u32, data: *const u8) {
    let (DRIVER_API, Some(Some(site))) = (domain, SITES.get().and_then(|sites| sites.get(function as usize))) else {
        return;
    };
    // SAFETY: in the driver's domain, CUPTI passes a structure that has these fields.
    let field = |offset: usize| unsafe { data.add(offset).cast::<u32>().read() };
    let correlation = field(CALLBACK_CORRELATION);
    let Some(mut state) = STATE.lock() else { return };
    match &mut *state {
        State::On(launches) if field(CALLBACK_SITE) == API_ENTER => launches.enter(site, correlation),
        State::On(launches) => launches.leave(correlation),
        State::Inherited => {
            *state = State::Off;
            drop(state);
            if let Some(cupti) = search::loaded_cupti() {
                cupti.stop_records();
            }
        }
        State::Off => {}
    }
}

impl Launches {
    fn enter(&mut self, site: &'static Site, correlation: u32) {
        if self.count == 0 {
            exit::add_handler();
        }
        self.count += 1;
        let is_launch = !site.keys.is_empty();
        if is_launch {
            let annotation = annotations::read(|stack| self.text_of(stack)).flatten();
            self.recent[correlation as usize % REMEMBERED] = Launch { correlation, stamp: clock::now(), annotation };
        }
        if site.is_active()
            && let Some(id) = site.register()
        {
            let correlation_id = [Value::Uint(shown_id(correlation).into())];
            self.open.push((correlation, Begun::span(id, 1, if is_launch { &correlation_id } else { &[] })));
        }
    }

    fn leave(&mut self, correlation: u32) {
        if let Some(index) = self.open.iter().rposition(|&(open, _)| open == correlation) {
            self.open.swap_remove(index).1.end();
        }
    }

    fn text_of(&mut self, stack: &Annotations) -> Option<Arc<String>> {
        if stack.is_empty() {
            return None;
        }
        let mut hasher = FixedState::default().build_hasher();
        stack.names().for_each(|name| name.hash(&mut hasher));
        let hash = hasher.finish();
        if let Some((.., text)) = self.known.find(hash, |(_, known, _)| known.names().eq(stack.names())) {
            return Some(Arc::clone(text));
        }
        if self.known.len() == MAX_KNOWN_ANNOTATIONS {
            self.known.clear();
        }
        let text = Arc::new(frames::join(stack.names()));
        self.known.insert_unique(hash, (hash, stack.clone(), Arc::clone(&text)), |&(hash, ..)| hash);
        Some(text)
    }
}
