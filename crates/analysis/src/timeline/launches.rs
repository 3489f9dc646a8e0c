//! Device work belongs to the host span that launched it, and to the spans around that, whenever it ran.
//!
//! ```text
//! host     [layer 0  [launch]   ] [layer 1  [launch]   ]
//! stream                               [layer 0's kernel] [layer 1's kernel]
//! ```

use super::anchors::NONE;
use super::{Kind, Span, Survey, Thread};

impl Survey<'_> {
    /// The anchors that are device work, each with the picoseconds that it adds to its launch and its step.
    pub(super) fn device_work(&self) -> impl Iterator<Item = (usize, u64)> {
        let outermost = self.anchors.all.iter().enumerate().filter(|(_, anchor)| anchor.parent == NONE);
        let work = outermost.filter(|(_, anchor)| self.threads[anchor.thread as usize].duty.is_charged());
        work.map(|(index, anchor)| (index, anchor.event.duration_ps().max(0) as u64))
    }
}

struct Launch {
    thread: u32,
    /// Its place in its thread's walk, and its start on that thread's axis.
    place: u32,
    start: i64,
    /// The device time of all the launches before this one, and of those with this one.
    before_ps: u128,
    through_ps: u128,
}

/// In the order of the walk.
pub(crate) struct Launches(Vec<Launch>);

impl Launches {
    /// `None` if no work has a launch.
    pub(crate) fn of(survey: &Survey<'_>) -> Option<Self> {
        let launched = |(work, picos): (usize, u64)| Some((survey.anchors.all[work].launch()?, picos));
        let mut work: Vec<_> = survey.device_work().filter_map(launched).collect();
        work.sort_by_key(|&(launch, _)| launch);
        let mut through_ps = 0;
        let launches = work.chunk_by(|a, b| a.0 == b.0).map(|work| {
            let (anchor, before_ps) = (&survey.anchors[work[0].0], through_ps);
            through_ps += work.iter().map(|&(_, picos)| u128::from(picos)).sum::<u128>();
            Launch {
                thread: anchor.thread,
                place: anchor.place,
                start: anchor.event.offset_ps(),
                before_ps,
                through_ps,
            }
        });
        (!work.is_empty()).then(|| Self(launches.collect()))
    }

    /// Follows one thread's walk, and gives the device time of what each span and its children launched.
    pub(crate) fn finder(&self, thread: &Thread<'_>) -> impl FnMut(&Span<'_>) -> u128 + use<'_> {
        let before = |index: usize| self.0.partition_point(|launch| (launch.thread as usize) < index);
        let mut later = &self.0[before(thread.index)..before(thread.index + 1)];
        move |span| {
            while later.first().is_some_and(|launch| launch.place < span.index) {
                later = &later[1..];
            }
            let is_within =
                |launch: &Launch| launch.place == span.index || (span.kind == Kind::Nested && launch.start < span.end);
            // Most spans have few launches, so the search starts small.
            let mut reach = 1;
            while later.get(reach - 1).is_some_and(is_within) {
                reach *= 2;
            }
            match later[..reach.min(later.len())].partition_point(is_within) {
                0 => 0,
                count => later[count - 1].through_ps - later[0].before_ps,
            }
        }
    }
}
