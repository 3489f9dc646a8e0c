use std::fmt;
use std::ops::RangeInclusive;

/// The most values that an argument may have if spans are grouped by it.
pub(crate) const MAX_GROUPS: usize = 1000;

/// Options that select nothing in this profile.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SelectionError {
    /// Steps were asked about, and the profile has none.
    #[error("it has no steps; record them with `step!`, or name a span as the root")]
    NoSteps,
    /// The root's name.
    #[error("no span is called {0:?}, so it cannot be the root; give a whole name, as a summary shows it")]
    NoSuchRoot(String),
    /// The warm-up and the range of steps leave none.
    #[error(
        "none of its {count} steps is selected; their numbers go from {} to {}, and a warm-up must leave some",
        numbers.start(),
        numbers.end()
    )]
    #[non_exhaustive]
    NoStepSelected {
        /// How many there are in all.
        count: usize,
        /// The steps' least and greatest number.
        numbers: RangeInclusive<i64>,
    },
    /// No thread passes the filter.
    #[error("no thread's name contains {wanted:?}; the first names are {examples:?}")]
    NoSuchThread {
        /// The text that was looked for.
        wanted: String,
        /// The first few names that there are.
        examples: Vec<String>,
    },
    /// Operations were asked for, and no span that passes the filters is one.
    #[error("no selected span is an operation; those are named like `name:Type`")]
    NoOperations,
    /// The filters leave no span and no counter.
    #[error("no span or counter passes the filters; a summary without them shows the names")]
    NothingSelected,
    /// A question's key is on no span.
    #[error("no span has an argument called {key:?}; the first keys are {examples:?}")]
    #[non_exhaustive]
    NoSuchArgument {
        /// The key that was looked for.
        key: String,
        /// The first few keys that there are.
        examples: Vec<String>,
    },
    /// The key to divide time by.
    #[error("the argument {0:?} is nowhere a number above 0, so time cannot be divided by it")]
    NotAnAmount(String),
    /// The key to group by.
    #[error(
        "the argument {0:?} has more than {MAX_GROUPS} values, which are too many groups; divide by it, or select one value"
    )]
    TooManyGroups(String),
    /// Nothing that is selected meets a question's conditions and has its amount.
    #[error("nothing that is selected has arguments that fit the question; grouping by a key shows its values")]
    NothingMatches,
    /// Functions were asked for, and stacks were not sampled.
    #[error("it has no stack samples; build with the feature `stacks`, and record with TRACEWRIGHT_SAMPLE_HZ=199")]
    NoStackSamples,
    /// Functions were asked for, and stacks could not be sampled for this reason.
    #[error("it has no stack samples: {0}")]
    StacksRefused(String),
    /// The name of the spans to look inside.
    #[error("no selected span is called {0:?}; give a whole name, as a summary shows it")]
    NoSuchSpan(String),
    /// Memory was asked for, and allocations were not counted.
    #[error("it has no samples of the heap; make tracewright::CountingAllocator the program's #[global_allocator]")]
    NoHeapSamples,
    /// The whole run was asked for, and the profile has only events.
    #[error("it has no totals of its whole run, since an earlier release or another profiler made it")]
    NoTotals,
    /// The whole run was asked for, with this option that only events can answer.
    #[error("the totals of the whole run are by path alone, so they cannot be had with {0}; leave out one of the two")]
    NotInTotals(&'static str),
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for SelectionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
