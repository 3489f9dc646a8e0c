use std::fmt;

/// A copy of one thread's stack, outermost frame first.
///
/// It displays as the names joined by `::`. The frames themselves stay apart,
/// so a name that contains `::` is still one frame.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Annotations {
    /// The names back to back.
    pub(crate) text: String,
    pub(crate) frames: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    /// Where the name starts in `text`. It ends where the next one starts.
    pub(crate) start: usize,
    pub(crate) range_id: u64,
}

impl Annotations {
    /// The name of each frame.
    #[inline]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let starts = self.frames.iter().map(|frame| frame.start);
        let ends = starts.clone().skip(1).chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end])
    }

    /// The id of each frame: nonzero, new for each push and unique in the
    /// process. It tells two calls of one layer apart.
    pub fn range_ids(&self) -> impl Iterator<Item = u64> {
        self.frames.iter().map(|frame| frame.range_id)
    }

    /// Whether the two have the same names in the same order, whatever their range ids.
    #[inline]
    pub fn has_same_names(&self, other: &Self) -> bool {
        let start = |frame: &Frame| frame.start;
        self.text == other.text && self.frames.iter().map(start).eq(other.frames.iter().map(start))
    }

    /// Whether there are no frames.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }
}

impl fmt::Display for Annotations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for name in self.names().skip_while(|name| name.is_empty()) {
            write!(f, "{separator}{name}")?;
            separator = "::";
        }
        Ok(())
    }
}
