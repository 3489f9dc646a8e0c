//! Turns the begins and ends of events into the tool's ranges.
//!
//! Only a thread's innermost range can be popped, and only by that thread. So when a span ends before those inside it,
//! they are popped too and pushed again. One that another thread ends is popped at its own thread's next event.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ffi::CString;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracewright_process::internal::{Lock, LockRank, UntilExit, own_id, own_name};
use tracewright_record::internal::keys::STEP_NUMBER;
use tracewright_record::internal::{Address, Kind, Record, RecordReader};
use tracewright_traceme::internal::{Mirror, Site};

use super::tool::{Handle, Label, Name, Tool};

/// Deeper spans get ranges with a start and an end. Tasks that hold guards across `.await` leave any number open, and
/// each end among them would pop all the later ones.
const MAX_DEPTH: usize = 64;
const MAX_ENDED_ELSEWHERE: usize = 1024;

/// A `tracing` span may begin under a lock of the bridge's, which has a lower rank.
static SHARED: Lock<Shared> =
    Lock::new(LockRank::Pool, Shared { started: BTreeMap::new(), ended_elsewhere: VecDeque::new() });
static ENDS_ELSEWHERE: AtomicU64 = AtomicU64::new(0);

struct Shared {
    /// The ids of the open ranges that have a start and an end.
    started: BTreeMap<Address, u64>,
    /// The latest spans that were ended by a thread which had not pushed them.
    ended_elsewhere: VecDeque<Address>,
}

thread_local!(static OWN: UntilExit<RefCell<Option<Own>>> = const { UntilExit::new(RefCell::new(None)) });

#[derive(Default)]
struct Own {
    /// Outermost first.
    pushed: Vec<(Address, Label)>,
    /// By the id of a call site, its registered name.
    names: Vec<Option<Handle>>,
    reader: RecordReader,
    known_ends_elsewhere: u64,
}

pub(super) struct Ranges(pub(super) Tool);

impl Ranges {
    /// `None` in a thread's last destructors.
    fn with_own<R>(&self, action: impl FnOnce(&mut Own) -> R) -> Option<R> {
        let first = || {
            if let Some(name) = own_name() {
                self.0.name_thread(own_id() as u32, &c_text(&name));
            }
            Own::default()
        };
        let run = |own: &mut Own| {
            own.pop_those_ended_elsewhere(&self.0);
            action(own)
        };
        OWN.try_with(|own| run(own.borrow_mut().get_or_insert_with(first))).ok()
    }

    fn start(&self, address: Address, label: &Label) {
        let range = self.0.start(label);
        if let Some(mut shared) = SHARED.lock() {
            shared.started.insert(address, range);
        }
    }
}

impl Mirror for Ranges {
    fn begin(&self, record: &Record<'_>, address: Address) {
        let kind = record.head.kind();
        if !kind.nests() && kind != Kind::Activity {
            return;
        }
        self.with_own(|own| {
            let label = own.label_of(record, &self.0);
            match kind {
                Kind::Instant => self.0.mark(&label),
                // A range cannot begin in the past.
                Kind::Activity if own.reader.began_at(record).is_some() => {}
                Kind::Span | Kind::TextSpan if own.pushed.len() < MAX_DEPTH => {
                    self.0.push(&label);
                    own.pushed.push((address, label));
                }
                _ => self.start(address, &label),
            }
        });
    }

    fn end(&self, address: Address) {
        if self.with_own(|own| own.pop(address, &self.0)) == Some(true) {
            return;
        }
        let Some(mut shared) = SHARED.lock() else { return };
        if let Some(range) = shared.started.remove(&address) {
            drop(shared);
            return self.0.end(range);
        }
        if shared.ended_elsewhere.len() == MAX_ENDED_ELSEWHERE {
            shared.ended_elsewhere.pop_front();
        }
        shared.ended_elsewhere.push_back(address);
        ENDS_ELSEWHERE.fetch_add(1, Relaxed);
    }
}

impl Own {
    /// A step has its number too.
    fn label_of(&mut self, record: &Record<'_>, tool: &Tool) -> Label {
        let id = record.head.site();
        let (literal_name, keys) = Site::with_id(id).map_or((None, &[][..]), |site| (site.name, site.keys));
        let name = match literal_name {
            Some(name) => self.registered(id, name, tool).map_or_else(|| Name::Text(c_text(name)), Name::Registered),
            None => Name::Text(c_text(self.reader.name(record).unwrap_or_default())),
        };
        let index = keys.iter().position(|&key| key == STEP_NUMBER);
        let number = index.and_then(|index| self.reader.integer(record, index + usize::from(literal_name.is_none())));
        Label { name, number }
    }

    fn registered(&mut self, site: u32, name: &str, tool: &Tool) -> Option<Handle> {
        self.names.resize(self.names.len().max(site as usize + 1), None);
        let handle = &mut self.names[site as usize];
        if handle.is_none() {
            *handle = tool.register(&c_text(name));
        }
        *handle
    }

    /// Returns whether this thread had pushed the span.
    fn pop(&mut self, span: Address, tool: &Tool) -> bool {
        let Some(index) = self.pushed.iter().rposition(|&(address, _)| address == span) else { return false };
        self.pushed[index..].iter().for_each(|_| tool.pop());
        self.pushed.remove(index);
        self.pushed[index..].iter().for_each(|(_, label)| tool.push(label));
        true
    }

    fn pop_those_ended_elsewhere(&mut self, tool: &Tool) {
        if ENDS_ELSEWHERE.load(Relaxed) == self.known_ends_elsewhere {
            return;
        }
        let Some(shared) = SHARED.lock() else { return };
        let count = ENDS_ELSEWHERE.load(Relaxed);
        let new = shared.ended_elsewhere.iter().rev().take((count - self.known_ends_elsewhere) as usize);
        let spans: Vec<_> = new.copied().collect();
        drop(shared);
        self.known_ends_elsewhere = count;
        for span in spans {
            self.pop(span, tool);
        }
    }
}

/// A zero would end the text early.
fn c_text(text: &str) -> CString {
    CString::new(text).or_else(|_| CString::new(text.replace('\0', "\u{FFFD}"))).unwrap_or_default()
}
