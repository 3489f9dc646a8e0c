//! A table whose keys are a file's ids.

use foldhash::HashMap;

/// Most producers count their ids up from 0 or 1, and those are looked up without a hash.
#[derive(Clone, Debug)]
pub struct ById<T> {
    counted: Vec<Option<T>>,
    others: HashMap<i64, T>,
    /// How many values have been put in. It bounds the room that a few large ids can take.
    insertions: usize,
}

impl<T> Default for ById<T> {
    fn default() -> Self {
        Self { counted: Vec::new(), others: HashMap::default(), insertions: 0 }
    }
}

impl<T> ById<T> {
    /// Replaces any value that the id had.
    pub fn insert(&mut self, id: i64, value: T) {
        self.insertions += 1;
        match usize::try_from(id) {
            Ok(place) if place < 256 + 2 * self.insertions => {
                if self.counted.len() <= place {
                    self.counted.resize_with(place + 1, || None);
                }
                self.counted[place] = Some(value);
                if !self.others.is_empty() {
                    self.others.remove(&id);
                }
            }
            _ => _ = self.others.insert(id, value),
        }
    }

    /// `None` if the id has no value.
    #[inline(always)]
    pub fn get(&self, id: i64) -> Option<&T> {
        match usize::try_from(id).ok().and_then(|place| self.counted.get(place)) {
            Some(Some(value)) => Some(value),
            _ if self.others.is_empty() => None,
            _ => self.others.get(&id),
        }
    }

    /// Whether no id has a value.
    pub fn is_empty(&self) -> bool {
        self.insertions == 0
    }

    /// Each id with its value, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        let counted = (0..).zip(&self.counted).filter_map(|(id, value)| Some((id, value.as_ref()?)));
        counted.chain(self.others.iter().map(|(&id, value)| (id, value)))
    }
}

impl<T> FromIterator<(i64, T)> for ById<T> {
    fn from_iter<I: IntoIterator<Item = (i64, T)>>(pairs: I) -> Self {
        let mut table = Self::default();
        for (id, value) in pairs {
            table.insert(id, value);
        }
        table
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ids_of_any_size_keep_their_last_value() {
        let early = [(300, 0), (-1, 1), (i64::MAX, 2)];
        let table: super::ById<i64> = early.into_iter().chain((0..400).map(|id| (id, id))).collect();
        assert_eq!([300, -1, i64::MAX, 400].map(|id| table.get(id).copied()), [Some(300), Some(1), Some(2), None]);
        assert_eq!(table.iter().count(), 402);
    }
}
