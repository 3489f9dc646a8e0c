use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use once_cell::race::OnceBox;
use tracewright_process::internal::{ReadGuard, Shared};

use crate::catalog::{Catalog, Owner};
use crate::{Counter, CounterError, CounterInfo, CounterSet, CounterSpec, Device, Directory};

/// Counters with their categories, devices and sets. Its clones are the same registry.
///
/// The calls by uid take a lock and search; a [`Counter`] does neither.
#[derive(Clone, Default)]
pub struct CounterRegistry {
    shared: Arc<Contents>,
    owner: Owner,
}

#[derive(Default)]
struct Contents {
    catalog: Shared<Catalog>,
    revision: AtomicU64,
    scopes: AtomicU64,
}

impl CounterRegistry {
    /// A private registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// The process's registry, which every output reads unless it is given another.
    pub fn global() -> &'static Self {
        static GLOBAL: OnceBox<CounterRegistry> = OnceBox::new();
        GLOBAL.get_or_init(Box::default)
    }

    /// The same registry, for a part of the program that will [remove](Self::unregister_scope) what it registers.
    #[must_use]
    pub fn scope(&self) -> Self {
        Self { shared: self.shared.clone(), owner: self.shared.scopes.fetch_add(1, Ordering::Relaxed) + 1 }
    }

    /// Removes what was registered through this scope and its clones, except a counter that another
    /// scope [shares](Self::share), and a category, device or set that a remaining counter belongs to.
    pub fn unregister_scope(&self) {
        let _ = self.change(|catalog| {
            catalog.remove(self.owner);
            Ok(())
        });
    }

    /// Keeps a counter that another scope registered, until this scope is unregistered too.
    ///
    /// # Errors
    ///
    /// If no counter has this uid.
    pub fn share(&self, uid: u16) -> Result<(), CounterError> {
        self.change(|catalog| catalog.share(self.owner, uid))
    }

    /// Adds a category.
    ///
    /// # Errors
    ///
    /// If the name is taken, or has anything but letters, digits and `_`.
    pub fn register_category(&self, name: &str) -> Result<(), CounterError> {
        self.change(|catalog| catalog.add_category(self.owner, name))
    }

    /// Adds a device, whose counters have a value for each of its `cores`.
    ///
    /// # Errors
    ///
    /// If the name is taken, empty or not ASCII.
    pub fn register_device(&self, name: &str, cores: u16) -> Result<Device, CounterError> {
        self.change(|catalog| catalog.add_device(self.owner, name, cores))
    }

    /// Adds a set of which `count` counters may be active at once.
    ///
    /// # Errors
    ///
    /// As for a [category](Self::register_category).
    pub fn register_counter_set(&self, name: &str, count: u16) -> Result<CounterSet, CounterError> {
        self.change(|catalog| catalog.add_counter_set(self.owner, name, count))
    }

    /// Adds a counter with values of 0, and returns the handle of its first [core](Counter::core).
    ///
    /// # Errors
    ///
    /// If its category, device or set is not registered, its name or uid is taken, a text breaks the
    /// [rules](crate), or its multiplier is zero or not finite.
    pub fn register_counter(&self, spec: CounterSpec) -> Result<Counter, CounterError> {
        self.change(|catalog| catalog.add_counter(self.owner, spec, true))
    }

    /// Lists a counter whose values are kept elsewhere, as a backend's are.
    /// Samplers pass over each of its uids until that is [initialised](Self::initialise).
    ///
    /// # Errors
    ///
    /// As for [`register_counter`](Self::register_counter).
    pub fn declare_counter(&self, spec: CounterSpec) -> Result<CounterInfo, CounterError> {
        self.change(|catalog| catalog.add_counter(self.owner, spec, false)).map(|counter| counter.info().clone())
    }

    /// Gives a declared uid a value of 0. One that has a value keeps it.
    ///
    /// # Errors
    ///
    /// If no counter has this uid.
    pub fn initialise(&self, uid: u16) -> Result<Counter, CounterError> {
        self.counter(uid).or_else(|_| self.change(|catalog| catalog.initialise(uid)))
    }

    /// Whether a category has this name.
    pub fn has_category(&self, name: &str) -> bool {
        self.catalog().has_category(name)
    }

    /// The first uid of the counter with this name.
    pub fn uid_of(&self, category: &str, name: &str) -> Option<u16> {
        self.catalog().uid_of(category, name)
    }

    /// The description of the counter that has this uid.
    pub fn info(&self, uid: u16) -> Option<CounterInfo> {
        self.catalog().info(uid).cloned()
    }

    /// How many uids are in use: one for each core of each counter.
    pub fn uid_count(&self) -> usize {
        self.catalog().uid_count()
    }

    /// A copy of everything that is registered.
    pub fn directory(&self) -> Directory {
        self.catalog().directory()
    }

    /// A number that grows whenever something is registered, initialised or removed.
    pub fn revision(&self) -> u64 {
        self.shared.revision.load(Ordering::Acquire)
    }

    /// The handle for a uid.
    ///
    /// # Errors
    ///
    /// If no counter has this uid, or it is only [declared](Self::declare_counter).
    pub fn counter(&self, uid: u16) -> Result<Counter, CounterError> {
        self.catalog().counter(uid).cloned()
    }

    /// [`Counter::value`], by uid.
    ///
    /// # Errors
    ///
    /// As for [`counter`](Self::counter).
    pub fn value(&self, uid: u16) -> Result<i64, CounterError> {
        self.catalog().counter(uid).map(Counter::value)
    }

    /// [`Counter::set`], by uid.
    ///
    /// # Errors
    ///
    /// As for [`counter`](Self::counter).
    pub fn set(&self, uid: u16, value: i64) -> Result<(), CounterError> {
        self.catalog().counter(uid).map(|counter| counter.set(value))
    }

    /// [`Counter::add`], by uid.
    ///
    /// # Errors
    ///
    /// As for [`counter`](Self::counter).
    pub fn add(&self, uid: u16, amount: i64) -> Result<i64, CounterError> {
        self.catalog().counter(uid).map(|counter| counter.add(amount))
    }

    /// [`Counter::subtract`], by uid.
    ///
    /// # Errors
    ///
    /// As for [`counter`](Self::counter).
    pub fn subtract(&self, uid: u16, amount: i64) -> Result<i64, CounterError> {
        self.catalog().counter(uid).map(|counter| counter.subtract(amount))
    }

    /// [`Counter::increment`], by uid.
    ///
    /// # Errors
    ///
    /// As for [`counter`](Self::counter).
    pub fn increment(&self, uid: u16) -> Result<i64, CounterError> {
        self.add(uid, 1)
    }

    pub(crate) fn catalog(&self) -> ReadGuard<'_, Catalog> {
        self.shared.catalog.read()
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Catalog) -> Result<T, CounterError>) -> Result<T, CounterError> {
        let mut catalog = self.shared.catalog.write();
        edit(&mut catalog).inspect(|_| {
            self.shared.revision.fetch_add(1, Ordering::Release);
        })
    }
}

impl fmt::Debug for CounterRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CounterRegistry").field("uids", &self.uid_count()).finish_non_exhaustive()
    }
}
