//! Pairing producers with consumers.

use super::marks::{LinkKey, Marks};

/// An arrow between two anchors of the survey.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Link {
    pub(crate) producer: u32,
    pub(crate) consumer: u32,
    /// The producer's start.
    pub(crate) produced_ns: i64,
}

impl Link {
    /// Those of `links`, which are in order of producer, that leave an anchor, each with its place.
    pub(crate) fn leaving(links: &[Self], anchor: u32) -> impl Iterator<Item = (usize, &Self)> {
        let first = links.partition_point(|link| link.producer < anchor);
        (first..).zip(&links[first..]).take_while(move |(_, link)| link.producer == anchor)
    }
}

/// Finds the anchors that lead to an anchor.
pub(crate) struct Sources {
    /// Pairs of consumer and producer, in order of consumer.
    pairs: Vec<(u32, u32)>,
}

impl Sources {
    pub(super) fn new<'l>(links: impl Iterator<Item = &'l Link>) -> Self {
        let mut pairs: Vec<_> = links.map(|link| (link.consumer, link.producer)).collect();
        pairs.sort_by_key(|&(consumer, _)| consumer);
        Self { pairs }
    }

    /// In the order in which their links were given.
    pub(crate) fn of(&self, anchor: u32) -> impl Iterator<Item = u32> {
        let from = &self.pairs[self.pairs.partition_point(|&(consumer, _)| consumer < anchor)..];
        from.iter().take_while(move |&&(consumer, _)| consumer == anchor).map(|&(_, producer)| producer)
    }
}

/// The key is taken apart so that the fields pack.
struct End {
    kind: i16,
    id: u64,
    start_ns: i64,
    anchor: u32,
    consumes: bool,
}

#[derive(Default)]
pub(super) struct Ends(Vec<End>);

impl Ends {
    pub(super) fn add(&mut self, anchor: u32, start_ns: i64, marks: &Marks) {
        for (keys, consumes) in [(&marks.produces, false), (&marks.consumes, true)] {
            self.0.extend(keys.iter().map(|&LinkKey { kind, id }| End { kind, id, start_ns, anchor, consumes }));
        }
    }

    /// Keys may be shared and used again. A consumer takes the latest producer
    /// before it, and a producer that none took goes to the next consumer. With
    /// no producer before it, a consumer was already waiting for the first.
    pub(super) fn pair(mut self) -> Vec<Link> {
        // A span that is both consumes first, so that it continues a chain.
        self.0.sort_unstable_by_key(|end| (end.kind, end.id, end.start_ns, end.anchor, !end.consumes));
        let (mut links, mut untaken) = (Vec::new(), Vec::new());
        for ends in self.0.chunk_by(|a, b| (a.kind, a.id) == (b.kind, b.id)) {
            let Some(mut latest) = ends.iter().find(|end| !end.consumes) else { continue };
            untaken.clear();
            for end in ends {
                if end.consumes {
                    let producers = if untaken.is_empty() { std::slice::from_ref(&latest) } else { &untaken };
                    let others = producers.iter().filter(|from| from.anchor != end.anchor);
                    links.extend(others.map(|from| Link {
                        producer: from.anchor,
                        consumer: end.anchor,
                        produced_ns: from.start_ns,
                    }));
                    untaken.clear();
                } else {
                    latest = end;
                    untaken.push(end);
                }
            }
        }
        links.sort_unstable();
        links.dedup();
        links
    }
}
