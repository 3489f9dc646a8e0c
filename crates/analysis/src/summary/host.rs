use super::Summary;

/// One host of a run, or one rank of a job.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct HostSummary {
    /// The host's name.
    pub name: String,
    /// The host's time.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub summary: Summary,
}
