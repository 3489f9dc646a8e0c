//! The description of counters, as plain data. Its fields are those of Arm's packet.

use std::ops::RangeInclusive;

/// Everything that is registered, or that a peer says it has. A peer's need not follow the registry's rules.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Directory {
    /// In order of registration, like the rest.
    pub devices: Vec<Device>,
    /// The sets.
    pub counter_sets: Vec<CounterSet>,
    /// The categories' names.
    pub categories: Vec<String>,
    /// One for each counter, however many cores it has.
    pub counters: Vec<CounterInfo>,
}

/// Hardware that counters belong to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    /// From a sequence that devices and counter sets share.
    pub uid: u16,
    /// Its name.
    pub name: String,
    /// How many values each of its counters has, or 0 for one.
    pub cores: u16,
}

/// Counters of which only some can be active at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CounterSet {
    /// From a sequence that devices and counter sets share.
    pub uid: u16,
    /// Its name.
    pub name: String,
    /// How many may be active.
    pub count: u16,
}

/// What a counter's value means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CounterClass {
    /// A total, such as inferences run. Its changes are what matters.
    Delta,
    /// A level, such as a queue's depth.
    Absolute,
}

/// How Streamline draws the time between two samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interpolation {
    /// A slope.
    Linear,
    /// The value holds until the next.
    Step,
}

/// One counter, with all its cores.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CounterInfo {
    /// The uid of its first core.
    pub uid: u16,
    /// The uid of its last core.
    pub max_uid: u16,
    /// Its category's name.
    pub category: String,
    /// Its name within the category.
    pub name: String,
    /// What it counts.
    pub description: String,
    /// The units of a shown value.
    pub units: Option<String>,
    /// A total or a level.
    pub class: CounterClass,
    /// How Streamline draws it.
    pub interpolation: Interpolation,
    /// A value is multiplied by this to be shown.
    pub multiplier: f64,
    /// Its device's uid.
    pub device: Option<u16>,
    /// Its set's uid.
    pub counter_set: Option<u16>,
}

impl CounterInfo {
    /// A total with one core and the uid 0, for a [`Directory`] that is made by hand. A registry takes a
    /// [`CounterSpec`](crate::CounterSpec) instead.
    pub fn new(category: impl Into<String>, name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            uid: 0,
            max_uid: 0,
            category: category.into(),
            name: name.into(),
            description: description.into(),
            units: None,
            class: CounterClass::Delta,
            interpolation: Interpolation::Linear,
            multiplier: 1.0,
            device: None,
            counter_set: None,
        }
    }

    /// A uid for each core.
    pub fn uids(&self) -> RangeInclusive<u16> {
        self.uid..=self.max_uid.max(self.uid)
    }

    /// Which core has this uid, if the counter has several.
    pub fn core_of(&self, uid: u16) -> Option<u16> {
        (self.max_uid > self.uid && self.uids().contains(&uid)).then(|| uid - self.uid)
    }

    /// The name of one core's track in a profile, such as `Npu/Busy cycles (core 1)`.
    pub fn track_name(&self, uid: u16) -> String {
        let core = self.core_of(uid).map(|core| format!(" (core {core})"));
        format!("{}/{}{}", self.category, self.name, core.unwrap_or_default())
    }
}
