use std::any::Any;

/// A destination for statistics.
///
/// Keys are free text, and need no declaring. Calls come from any thread, several at
/// once, and the reporting code waits for them. A call may use the registry in any way.
pub trait StatsExporter: Any + Send + Sync {
    /// One more measurement, such as a request's duration.
    fn add_time_series_value(&self, key: &str, value: f64);

    /// A change to a counter. It may be negative.
    fn increment_counter(&self, key: &str, amount: i64);

    /// A counter's new value.
    fn set_counter(&self, key: &str, value: i64);
}
