use tracewright_analysis::internal::Digest;
use tracewright_analysis::slowest::SlowestOptions;
use tracewright_analysis::{SelectionError, for_sharing};
use tracewright_xplane::Space;

/// All that a page says of one host's profile. It does not keep the profile's events.
#[derive(Debug)]
pub struct Report(pub(crate) Digest);

impl Report {
    /// No page is larger, whatever its profiles hold.
    pub const MAX_PAGE_BYTES: usize = 5_000_000;
    /// The most slow steps that a page has room to explain for one host. Options that ask for more get this many.
    pub const MAX_SLOW_STEPS: usize = 10;

    /// The report of a whole profile, without the text that must not be [passed on](for_sharing).
    pub fn of(space: &Space) -> Self {
        Self::with_options(space, &SlowestOptions::default()).expect("the default options select everything")
    }

    /// The report of what the options select, without the text that must not be [passed on](for_sharing).
    ///
    /// # Errors
    ///
    /// If they select nothing.
    pub fn with_options(space: &Space, options: &SlowestOptions) -> Result<Self, SelectionError> {
        Self::with_all_text(&for_sharing(space.clone()), options)
    }

    /// A report that keeps prompts, messages, local paths and all other text.
    ///
    /// # Errors
    ///
    /// If the options select nothing.
    pub fn with_all_text(space: &Space, options: &SlowestOptions) -> Result<Self, SelectionError> {
        let mut options = options.clone();
        options.top = options.top.min(Self::MAX_SLOW_STEPS);
        Digest::of(space, &options).map(Self)
    }

    /// The HTML of its page. `source` says where the profile is from.
    pub fn page(&self, source: &str) -> String {
        crate::run::of_hosts(source, &[("", &self.0)])
    }
}

/// The time of the longest request on the page that ran over a flight recorder's limit.
pub fn longest_trigger_ps(Report(digest): &Report) -> Option<u64> {
    digest.slow_steps().iter().filter(|step| step.is_trigger).map(|step| step.duration_ps).max()
}
