/// Stretches of time: each has a start, an end and a number of the caller's, such as a step's anchor.
pub(crate) struct Intervals {
    /// In order of start, each with the latest end so far.
    by_start: Vec<((i64, i64, u32), i64)>,
}

impl Intervals {
    pub(crate) fn new(mut intervals: Vec<(i64, i64, u32)>) -> Self {
        intervals.sort_unstable_by_key(|&(start_ns, _, step)| (start_ns, step));
        let mut reach_ns = i64::MIN;
        let with_reach = |interval: (i64, i64, u32)| {
            reach_ns = reach_ns.max(interval.1);
            (interval, reach_ns)
        };
        Self { by_start: intervals.into_iter().map(with_reach).collect() }
    }

    /// Those that have started by one moment, and last until another.
    pub(crate) fn reaching(&self, started_by_ns: i64, until_ns: i64) -> impl Iterator<Item = (i64, i64, u32)> {
        let started = &self.by_start[..self.by_start.partition_point(|((start_ns, ..), _)| *start_ns <= started_by_ns)];
        let candidates = started.iter().rev().take_while(move |&&(_, reach_ns)| reach_ns >= until_ns);
        candidates.map(|&(interval, _)| interval).filter(move |&(_, end_ns, _)| end_ns >= until_ns)
    }
}
