//! A view of a profile in which some text reads differently. It is for analysis alone: a file that is written from
//! such a view has all the text of the original.

use foldhash::{HashMap, HashSet};

use crate::{Event, Plane, Space};

/// How one plane is to read.
#[derive(Clone, Debug, Default)]
pub struct Screen {
    /// New names for events, by [`Event::name_id`].
    pub event_names: HashMap<i64, String>,
    /// New names for lines, by their place.
    pub line_names: Vec<(usize, String)>,
    /// The caller's own hashes of the arguments' texts that may be shown.
    pub shown_texts: HashSet<u64>,
}

/// Gives each plane the screen that `make` returns for it.
pub fn screened(mut space: Space, make: impl Fn(&Plane) -> Screen) -> Space {
    for plane in &mut space.planes {
        let Screen { event_names, line_names, shown_texts } = make(plane);
        for (place, name) in line_names {
            plane.lines[place].rename(name);
        }
        let catalog = plane.tables.catalog_mut();
        for (id, name) in event_names {
            catalog.rename_event(id, &name);
        }
        catalog.shown_texts = Some(shown_texts);
    }
    space
}

/// Whether this is a [screened] view.
pub fn is_screened(space: &Space) -> bool {
    space.planes.first().is_some_and(|plane| plane.tables.catalog().shown_texts.is_some())
}

/// The [`Screen::shown_texts`] of an event's plane, if that has a screen.
pub fn shown_texts<'a>(event: &Event<'a>) -> Option<&'a HashSet<u64>> {
    event.tables.catalog().shown_texts.as_ref()
}
