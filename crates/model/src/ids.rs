//! The ids of the tables' rows.

use std::num::NonZeroU32;

macro_rules! id {
    ($(#[$about:meta])* $name:ident) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(NonZeroU32);

        impl $name {
            /// The id of the row that has so many before it. It is stored plus one, so that `None` takes no room.
            #[inline(always)]
            pub fn at(index: usize) -> Self {
                Self(NonZeroU32::new((index + 1) as u32).unwrap_or(NonZeroU32::MAX))
            }

            /// How many rows come before this one.
            #[inline(always)]
            pub fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    };
}

id! {
    /// An event. Ids go thread by thread, and within a thread in order of start, parents first.
    SpanId
}
id! {
    /// A thread or a device's stream. Ids go in the file's order.
    ThreadId
}
id! {
    /// A distinct name of events, in any plane.
    NameId
}
id! {
    /// A step, or a request that is taken as one. Ids go in order of start.
    StepId
}
id! {
    /// A distinct name of steps. Only the steps of one series are compared.
    SeriesId
}
id! {
    /// A path within one tree of paths. A path's id is above its parent's.
    PathId
}
