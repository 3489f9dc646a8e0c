//! The names of a profile's events.

use std::borrow::Cow;

use foldhash::HashMap;
use tracewright_xplane::Plane;
use tracewright_xplane::internal::{ById, event_names};

use crate::ids::NameId;

const TORCH_STEP: &str = "ProfilerStep";

/// Each distinct name once, whichever planes have it and under however many ids.
pub struct Names<'a> {
    texts: Vec<&'a str>,
    /// By plane, what the file's ids stand for.
    in_planes: Vec<ById<NameId>>,
}

impl<'a> Names<'a> {
    pub(crate) fn of(planes: &'a [Plane]) -> Self {
        // The first name is that of the events for which the file gives none.
        let (mut texts, mut ids) = (vec![""], HashMap::from_iter([("", NameId::at(0))]));
        let mut in_planes = Vec::new();
        for plane in planes {
            ids.reserve(event_names(plane).count());
            let intern = |(file_id, text)| {
                let id = ids.entry(text).or_insert_with(|| {
                    texts.push(text);
                    NameId::at(texts.len() - 1)
                });
                (file_id, *id)
            };
            in_planes.push(event_names(plane).map(intern).collect());
        }
        Self { texts, in_planes }
    }

    pub(crate) fn in_plane(&self, plane_index: usize) -> &ById<NameId> {
        &self.in_planes[plane_index]
    }

    /// In the order of their ids.
    #[inline]
    pub fn all(&self) -> &[&'a str] {
        &self.texts
    }
}

/// A name without the number that PyTorch puts in a step's, which would give each step a tree of its own.
#[inline]
pub(crate) fn without_step_number(name: &str) -> &str {
    match name.strip_prefix(TORCH_STEP).and_then(|rest| rest.strip_prefix('#')) {
        Some(number) if number.parse::<i64>().is_ok() => TORCH_STEP,
        _ => name,
    }
}

/// TensorFlow calls its steps `12` or `train 12`.
pub(crate) fn split_step_name(name: &str) -> (&str, Option<i64>) {
    let (stem, number) = name.rsplit_once(' ').unwrap_or(("step", name));
    number.parse().map_or((name, None), |number| (stem, Some(number)))
}

/// A kernel's mangled name as its source spells it, and any other name as it is.
pub fn readable(name: &str) -> Cow<'_, str> {
    #[cfg(feature = "demangle")]
    if name.starts_with("_Z")
        && let Some(spelled) = demangled(name)
    {
        return spelled.into();
    }
    name.into()
}

#[cfg(feature = "demangle")]
fn demangled(name: &str) -> Option<String> {
    use std::fmt;

    /// A short mangled name can stand for an enormous one.
    struct Bounded(String);

    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            if self.0.len() >= 16 << 10 {
                return Err(fmt::Error);
            }
            self.0.push_str(text);
            Ok(())
        }
    }

    // AMD's runtime names a kernel by its descriptor.
    let symbol = cpp_demangle::Symbol::new(name.strip_suffix(".kd").unwrap_or(name)).ok()?;
    let mut spelled = Bounded(String::new());
    symbol.structured_demangle(&mut spelled, &cpp_demangle::DemangleOptions::new()).ok()?;
    Some(spelled.0)
}
