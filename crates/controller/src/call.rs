use std::fmt;

/// One of the calls of a [`Profiler`](crate::Profiler).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Call {
    /// [`Profiler::start`](crate::Profiler::start).
    Start,
    /// [`Profiler::stop`](crate::Profiler::stop).
    Stop,
    /// [`Profiler::collect_data`](crate::Profiler::collect_data).
    CollectData,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Start => "start",
            Self::Stop => "stop",
            Self::CollectData => "collect_data",
        })
    }
}
