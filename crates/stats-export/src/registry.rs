use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, ptr};

use arc_swap::ArcSwapOption;
use tracewright_process::internal::{Lock, LockRank};

use crate::nesting::Level;
use crate::{Aggregator, StatsExporter};

/// The process's registry.
#[doc(alias = "global")]
#[inline]
pub fn stats() -> &'static StatsRegistry {
    static GLOBAL: StatsRegistry = StatsRegistry::new();
    &GLOBAL
}

/// Hands each statistic to every exporter, in order of registration. It stores
/// none, so an exporter misses what came before it.
///
/// Reporting takes no lock. Any thread may register or revoke at any time, even from
/// within an exporter's call. An exporter's panic stops there, and the rest are still called.
#[derive(Default)]
pub struct StatsRegistry {
    /// That of `exporters`, or 0 if there are none.
    version: AtomicU64,
    exporters: ArcSwapOption<Exporters>,
    undelivered: AtomicU64,
}

/// A list that never changes, so that a call can walk it while it is replaced.
struct Exporters {
    /// No other list in the process has it.
    version: u64,
    all: Vec<Arc<dyn StatsExporter>>,
    /// The same list, if it has nothing else.
    aggregators: Option<Arc<[Arc<Aggregator>]>>,
}

/// A version, and its list.
type Remembered = (u64, Arc<[Arc<Aggregator>]>);

thread_local! {
    /// Borrowing the shared list takes two atomic exchanges, which is more than an
    /// aggregator's own work. Only aggregators are kept here, because an idle thread
    /// holds on to them, and another exporter may have work to do when it is dropped.
    static REMEMBERED: RefCell<Option<Remembered>> = const { RefCell::new(None) };
}

/// One of the three calls, in a form that is compiled apart for aggregators.
trait Call: Copy {
    fn on<E: StatsExporter + ?Sized>(self, exporter: &E, key: &str);
}

macro_rules! call {
    ($name:ident($value:ty) => $method:ident) => {
        #[derive(Clone, Copy)]
        struct $name($value);

        impl Call for $name {
            #[inline]
            fn on<E: StatsExporter + ?Sized>(self, exporter: &E, key: &str) {
                exporter.$method(key, self.0);
            }
        }
    };
}

call!(Value(f64) => add_time_series_value);
call!(Increment(i64) => increment_counter);
call!(Set(i64) => set_counter);

impl StatsRegistry {
    /// A private registry, as for a test. The process's is [`stats`].
    pub const fn new() -> Self {
        Self { version: AtomicU64::new(0), exporters: ArcSwapOption::const_empty(), undelivered: AtomicU64::new(0) }
    }

    /// Reports one more measurement, such as a request's duration.
    #[doc(alias("histogram", "observe"))]
    #[inline]
    pub fn add_time_series_value(&self, key: &str, value: f64) {
        self.report(key, Value(value));
    }

    /// Reports a change to a counter. It may be negative.
    #[inline]
    pub fn increment_counter(&self, key: &str, amount: i64) {
        self.report(key, Increment(amount));
    }

    /// Reports a counter's new value.
    #[doc(alias = "gauge")]
    #[inline]
    pub fn set_counter(&self, key: &str, value: i64) {
        self.report(key, Set(value));
    }

    /// Whether anyone is listening, for a caller whose key is costly to build.
    #[inline]
    pub fn has_exporters(&self) -> bool {
        self.version.load(Ordering::Relaxed) != 0
    }

    /// Adds an exporter. One that is registered twice gets each call twice.
    pub fn register(&self, exporter: Arc<dyn StatsExporter>) {
        self.edit(|all| all.push(exporter));
    }

    /// Removes every registration of an exporter, if it has any. Calls that begin
    /// afterwards do not reach it. Those in flight finish, and are not waited for.
    pub fn revoke<E: StatsExporter + ?Sized>(&self, exporter: &Arc<E>) {
        self.edit(|all| all.retain(|known| !ptr::addr_eq(Arc::as_ptr(known), Arc::as_ptr(exporter))));
        remember(None);
    }

    /// Removes only its latest registration.
    pub(crate) fn revoke_once(&self, exporter: &Arc<dyn StatsExporter>) {
        self.edit(|all| _ = all.iter().rposition(|known| Arc::ptr_eq(known, exporter)).map(|index| all.remove(index)));
        remember(None);
    }

    /// Calls in which an exporter panicked, and those dropped for being nested more than four deep.
    pub fn undelivered(&self) -> u64 {
        self.undelivered.load(Ordering::Relaxed)
    }

    fn edit(&self, change: impl FnOnce(&mut Vec<Arc<dyn StatsExporter>>)) {
        static VERSIONS: AtomicU64 = AtomicU64::new(1);
        // One lock serves every registry, so that a `fork` can hold it.
        static EDITING: Lock<()> = Lock::new(LockRank::Setup, ());
        let editing = EDITING.lock();
        let old = self.exporters.load_full();
        let mut all = old.as_ref().map(|old| old.all.clone()).unwrap_or_default();
        change(&mut all);
        let version = if all.is_empty() { 0 } else { VERSIONS.fetch_add(1, Ordering::Relaxed) };
        let as_aggregator = |exporter: &Arc<dyn StatsExporter>| {
            (exporter.clone() as Arc<dyn Any + Send + Sync>).downcast::<Aggregator>().ok()
        };
        let aggregators = all.iter().map(as_aggregator).collect();
        self.exporters.store(Some(Arc::new(Exporters { version, all, aggregators })));
        self.version.store(version, Ordering::Relaxed);
        // In this order, since an exporter's destructor may use the registry.
        drop(editing);
        drop(old);
    }

    #[inline]
    fn report(&self, key: &str, call: impl Call) {
        let version = self.version.load(Ordering::Relaxed);
        if version != 0 {
            self.deliver(version, key, call);
        }
    }

    #[inline(never)]
    fn deliver(&self, version: u64, key: &str, call: impl Call) {
        let is_done = REMEMBERED.try_with(|remembered| match remembered.try_borrow().as_deref() {
            Ok(Some((known, aggregators))) if *known == version => {
                aggregators.iter().for_each(|aggregator| call.on(&**aggregator, key));
                true
            }
            _ => false,
        });
        if is_done != Ok(true) {
            self.deliver_from_shared_list(key, call);
        }
    }

    #[inline(never)]
    fn deliver_from_shared_list(&self, key: &str, call: impl Call) {
        let fail = || _ = self.undelivered.fetch_add(1, Ordering::Relaxed);
        let Some(_level) = Level::of_delivery() else { return fail() };
        let Some(exporters) = &*self.exporters.load() else { return };
        for exporter in &exporters.all {
            catch_unwind(AssertUnwindSafe(|| call.on(&**exporter, key))).unwrap_or_else(|_| fail());
        }
        if let Some(aggregators) = &exporters.aggregators {
            remember(Some((exporters.version, aggregators.clone())));
        }
    }
}

/// Does nothing if this thread is exiting, or is in the middle of a call.
fn remember(list: Option<Remembered>) {
    let _ =
        REMEMBERED.try_with(|remembered| remembered.try_borrow_mut().map(|mut old| std::mem::replace(&mut *old, list)));
}

impl fmt::Debug for StatsRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exporters = self.exporters.load().as_ref().map_or(0, |exporters| exporters.all.len());
        f.debug_struct("StatsRegistry").field("exporters", &exporters).finish_non_exhaustive()
    }
}
