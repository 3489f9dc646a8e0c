/// Options that select nothing in this profile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SelectionError {
    /// Steps were asked about, and the profile has none.
    #[error("it has no steps; record them with `step!`, or name a span as the root")]
    NoSteps,
    /// The root's name.
    #[error("no span is called {0:?}, so it cannot be the root")]
    NoSuchRoot(String),
    /// The warm-up and the range of steps leave none. This is how many there are in all.
    #[error("none of its {0} steps is selected")]
    NoStepSelected(usize),
    /// The text that was looked for.
    #[error("no thread's name contains {0:?}")]
    NoSuchThread(String),
    /// The filters leave no span and no counter.
    #[error("no span or counter passes the filters")]
    NothingSelected,
}
