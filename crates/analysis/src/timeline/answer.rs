/// How one span's arguments answer a [question](crate::Question).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Answer {
    /// Whether it meets every condition.
    pub(crate) is_matched: bool,
    /// 0 if it has no value to be grouped by.
    pub(crate) group: u32,
    pub(crate) units: Option<Units>,
}

/// An amount to divide time by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Units {
    pub(crate) amount: f64,
    /// Stands for the span that has the argument, so that an amount that many inherit can be counted once.
    pub(crate) source: u64,
}

impl Answer {
    pub(crate) const UNASKED: Self = Self { is_matched: true, group: 0, units: None };
}
