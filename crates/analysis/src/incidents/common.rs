//! Finds the arguments and labels that most of a group's members have, and most others do not.

use std::collections::BTreeMap;

use tracewright_record::internal::keys::REQUEST_IDS;

/// These bound the memory of one [`Frequencies`].
const MAX_KEYS: usize = 64;
const MAX_VALUES: usize = 32;
/// Ids besides the request's own. A tenant's or a model's id is worth finding, so not every key with `id` is here.
const TRACE_IDS: [&str; 4] = ["trace_id", "span_id", "parent_id", "uuid"];

/// At least this part of a group must have a value.
const MOST: f64 = 2.0 / 3.0;
/// The value's share of the group must exceed its share of the others by so much.
const LEAST_LEAD: f64 = 0.25;

/// How often each key has each value, among some requests or processes.
///
/// A key may have a new value each time, as a prompt has. So each key keeps a few values by the method of Misra and
/// Gries, which never loses a frequent one. The counts are exact up to [`MAX_VALUES`] values, and else may be too low.
#[derive(Debug, Default)]
pub(super) struct Frequencies {
    /// How many requests or processes have been added.
    pub(super) total: u64,
    by_key: BTreeMap<String, Vec<Candidate>>,
}

#[derive(Debug)]
struct Candidate {
    value: String,
    count: u64,
    /// Falls whenever a value finds no room. The candidate leaves at 0.
    credit: u64,
}

impl Frequencies {
    /// Adds one request's arguments, or one process's labels.
    pub(super) fn add(&mut self, pairs: &[(String, String)]) {
        self.total += 1;
        // A request that streams repeats its arguments.
        let mut distinct: Vec<_> = pairs.iter().filter(|(key, _)| !is_id(key)).collect();
        distinct.sort_unstable();
        distinct.dedup();
        for (key, value) in distinct {
            if !self.by_key.contains_key(key) && self.by_key.len() < MAX_KEYS {
                self.by_key.insert(key.clone(), Vec::new());
            }
            let Some(candidates) = self.by_key.get_mut(key) else { continue };
            if let Some(known) = candidates.iter_mut().find(|known| known.value == *value) {
                known.count += 1;
                known.credit += 1;
            } else if candidates.len() < MAX_VALUES {
                candidates.push(Candidate { value: value.clone(), count: 1, credit: 1 });
            } else {
                candidates.retain_mut(|known| {
                    known.credit -= 1;
                    known.credit > 0
                });
            }
        }
    }

    pub(super) fn count(&self, key: &str, value: &str) -> u64 {
        let mut candidates = self.by_key.get(key).into_iter().flatten();
        candidates.find(|known| known.value == value).map_or(0, |known| known.count)
    }

    /// Each key and value that several have, and most, with how many have it.
    pub(super) fn prevalent(&self) -> impl Iterator<Item = (&str, &str, u64)> {
        let all = self.by_key.iter().flat_map(|(key, candidates)| {
            candidates.iter().map(move |known| (key.as_str(), known.value.as_str(), known.count))
        });
        all.filter(|&(.., count)| count > 1 && count as f64 >= MOST * self.total as f64)
    }
}

fn is_id(key: &str) -> bool {
    REQUEST_IDS.contains(&key) || TRACE_IDS.contains(&key)
}

/// Whether `count` of `total` members are clearly more than the `usual` share, and would be so many by luck with at
/// most `max_chance`.
pub(super) fn stands_out(count: u64, total: u64, usual: f64, max_chance: f64) -> bool {
    let share = count as f64 / total as f64;
    // Chernoff's bound on the binomial tail, which is exact when all members have the value.
    let term = |share: f64, usual: f64| if share > 0.0 { share * (share / usual).ln() } else { 0.0 };
    let chance = (-(total as f64) * (term(share, usual) + term(1.0 - share, 1.0 - usual))).exp();
    share - usual >= LEAST_LEAD && chance <= max_chance
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frequent_value_is_found_among_any_number_of_others_in_bounded_room() {
        let mut frequencies = Frequencies::default();
        for number in 0..10_000 {
            let value = if number < 1000 || number % 10 == 0 { number.to_string() } else { "acme".into() };
            frequencies.add(&[("tenant".into(), value), (format!("key {number}"), "x".into())]);
        }
        assert_eq!(Vec::from_iter(frequencies.prevalent()), [("tenant", "acme", 8100)]);
        assert_eq!(frequencies.by_key.len(), MAX_KEYS);
        assert!(frequencies.by_key["tenant"].len() <= MAX_VALUES);
    }

    #[test]
    fn a_value_stands_out_only_with_a_clear_lead_that_luck_does_not_explain() {
        assert!(stands_out(18, 18, 0.5, 0.05) && stands_out(15, 18, 0.25, 0.05));
        assert!(!stands_out(2, 2, 0.5, 0.05) && !stands_out(1000, 1000, 0.9, 0.05) && !stands_out(9, 9, 1.0, 0.05));
    }
}
