use crate::{CounterClass, CounterError, CounterInfo, CounterSet, Device, Interpolation, Item};

/// Arm NN numbers a host's counters from 0 and its backends' after them, so the registry's own choices start far off.
const FIRST_CHOSEN_UID: u16 = 0x8000;

/// A counter to be registered.
#[derive(Clone, Debug)]
#[must_use = "pass it to `CounterRegistry::register_counter`"]
pub struct CounterSpec {
    /// Without its uids.
    pub(crate) info: CounterInfo,
    pub(crate) placement: Placement,
    pub(crate) cores: Option<u16>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Placement {
    At(u16),
    From(u16),
}

impl CounterSpec {
    /// A total, such as inferences run. Arm's tools are sent its changes.
    #[doc(alias = "total")]
    pub fn delta(category: impl Into<String>, name: impl Into<String>, description: impl Into<String>) -> Self {
        let info = CounterInfo::new(category, name, description);
        Self { info, placement: Placement::From(FIRST_CHOSEN_UID), cores: None }
    }

    /// A level, such as a queue's depth. It is drawn in steps.
    #[doc(alias("level", "gauge"))]
    pub fn absolute(category: impl Into<String>, name: impl Into<String>, description: impl Into<String>) -> Self {
        let mut spec = Self::delta(category, name, description).interpolation(Interpolation::Step);
        spec.info.class = CounterClass::Absolute;
        spec
    }

    /// The uid of its first core.
    pub fn uid(mut self, uid: u16) -> Self {
        self.placement = Placement::At(uid);
        self
    }

    /// Takes the first free uids at or above `lowest`. The default is that, from 32768.
    pub fn uid_from(mut self, lowest: u16) -> Self {
        self.placement = Placement::From(lowest);
        self
    }

    /// The units of a shown value.
    pub fn units(mut self, units: impl Into<String>) -> Self {
        self.info.units = Some(units.into());
        self
    }

    /// What a value is multiplied by to be shown. The default is 1.
    pub fn multiplier(mut self, multiplier: f64) -> Self {
        self.info.multiplier = multiplier;
        self
    }

    /// How Streamline draws it.
    pub fn interpolation(mut self, interpolation: Interpolation) -> Self {
        self.info.interpolation = interpolation;
        self
    }

    /// Gives it a value and a uid for each core. The default is its device's cores, or else one value.
    pub fn cores(mut self, cores: u16) -> Self {
        self.cores = Some(cores);
        self
    }

    /// The device that it belongs to.
    pub fn device(mut self, device: &Device) -> Self {
        self.info.device = Some(device.uid);
        self
    }

    /// The set that it belongs to.
    pub fn counter_set(mut self, set: &CounterSet) -> Self {
        self.info.counter_set = Some(set.uid);
        self
    }

    /// The rules that need no registry.
    pub(crate) fn check(&self) -> Result<(), CounterError> {
        let CounterInfo { category, name, description, units, multiplier, .. } = &self.info;
        Item::Category.check(category)?;
        Item::Counter.check(name)?;
        Item::Description.check(description)?;
        units.iter().try_for_each(|units| Item::Units.check(units))?;
        if *multiplier == 0.0 || !multiplier.is_finite() {
            return Err(CounterError::InvalidMultiplier(*multiplier));
        }
        Ok(())
    }
}
