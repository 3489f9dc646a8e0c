//! The links and ties of a profile, which can be followed both ways.

use std::mem;
use std::sync::OnceLock;

use tracewright_process::internal::parallel;

use super::{links, parts};
use crate::ids::SpanId;
use crate::table::{Found, Span, SpanTable};

/// The index of a list of links has an entry for every so many spans.
const SPANS_FOR_AN_ENTRY: usize = 8;

/// A link from a producer to a consumer, or a tie from a request to a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Link {
    pub from: SpanId,
    pub to: SpanId,
}

/// How one marked span leads to another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lead {
    Tie,
    Link,
    /// The other is inside it, with no marked span between them.
    Nesting,
}

pub(crate) struct Graph {
    pub(crate) links: ByTarget,
    pub(crate) ties: ByTarget,
    /// From each marked span to the marked spans directly inside it. A graph without links and ties needs none.
    pub(super) nestings: Vec<Link>,
    /// Made on first use, and so only once the nestings are known.
    by_source: OnceLock<BySource>,
    spans: usize,
}

/// Links in the order of the spans that they reach, and then of those that they leave.
#[derive(Default)]
pub(crate) struct ByTarget {
    pub(crate) all: Vec<Link>,
    /// Where in `all` the links of each few spans begin.
    starts: Vec<u32>,
}

struct BySource {
    /// Where in the other two each span's leads begin.
    starts: Vec<u32>,
    targets: Vec<SpanId>,
    leads: Vec<Lead>,
}

impl Graph {
    /// `step_ties` are those that were found with the steps.
    pub(crate) fn of(table: &SpanTable<'_>, mut found: Vec<Found>, step_ties: Vec<Link>) -> Self {
        fn take<T>(found: &mut [Found], list: fn(&mut Found) -> &mut Vec<T>) -> Vec<Vec<T>> {
            found.iter_mut().map(|found| mem::take(list(found))).collect()
        }
        let events = found.iter().map(|found| found.consumers.len() + found.in_lifetimes.len()).sum();
        let producers = take(&mut found, |found| &mut found.producers);
        let consumers = take(&mut found, |found| &mut found.consumers);
        let lifetimes = take(&mut found, |found| &mut found.lifetimes);
        let in_lifetimes = take(&mut found, |found| &mut found.in_lifetimes);
        let identified = take(&mut found, |found| &mut found.identified);
        let of_keys = || {
            let (links, late_links) = links::pair(table, producers, consumers);
            (ByTarget::new(links, late_links), parts::of_lifetimes(lifetimes, in_lifetimes))
        };
        let (by_id, (links, mut ties)) = parallel::join(events, || parts::by_id(table, identified), of_keys);
        for (ties, mut by_id) in ties.iter_mut().zip(by_id) {
            mem::swap(ties, &mut by_id);
            ties.extend(by_id);
        }
        let ties = ByTarget::new(ties, step_ties);
        Self { links, ties, nestings: Vec::new(), by_source: OnceLock::new(), spans: table.count() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.links.all.is_empty() && self.ties.all.is_empty()
    }

    /// The spans that a tie or a link leads from, ties first.
    #[inline]
    pub(crate) fn sources(&self, span: SpanId) -> impl Iterator<Item = SpanId> + Clone {
        self.ties.reaching(span).iter().chain(self.links.reaching(span)).map(|link| link.from)
    }

    /// The spans that one leads to: by ties, then by links, and then by nesting.
    #[inline]
    pub(crate) fn targets(&self, span: SpanId) -> impl Iterator<Item = (Lead, SpanId)> {
        let BySource { starts, targets, leads } = self.by_source.get_or_init(|| self.sort_by_source());
        let own = starts[span.index()] as usize..starts[span.index() + 1] as usize;
        leads[own.clone()].iter().copied().zip(targets[own].iter().copied())
    }

    /// The host's span that launched a piece of device work. Where a call of the runtime and the driver's inside it
    /// share an id, the inner one is the launch.
    #[inline]
    pub(crate) fn launch_of<'m>(&self, table: &'m SpanTable<'m>, work: Span<'_>) -> Option<Span<'m>> {
        if !work.thread.duty.is_work() {
            return None;
        }
        let producers = self.links.reaching(work.id).iter().map(|link| table.span(link.from));
        let on_hosts = producers.filter(|producer| producer.thread.is_host());
        on_hosts.reduce(|best, other| if best.nanos().start <= other.nanos().start { other } else { best })
    }

    /// A counting sort, from the last link to the first so that each span's stay in order.
    fn sort_by_source(&self) -> BySource {
        let lists = [(Lead::Tie, &self.ties.all), (Lead::Link, &self.links.all), (Lead::Nesting, &self.nestings)];
        let (mut starts, mut count) = (vec![0_u32; self.spans + 1], 0);
        for link in lists.iter().flat_map(|(_, list)| *list) {
            starts[link.from.index()] += 1;
        }
        for start in &mut starts {
            count += *start;
            *start = count;
        }
        let (mut targets, mut leads) = (vec![SpanId::at(0); count as usize], vec![Lead::Tie; count as usize]);
        for (lead, list) in lists.into_iter().rev() {
            for link in list.iter().rev() {
                let start = &mut starts[link.from.index()];
                *start -= 1;
                (targets[*start as usize], leads[*start as usize]) = (link.to, lead);
            }
        }
        BySource { starts, targets, leads }
    }
}

impl ByTarget {
    /// Each of the `sections` has the links that reach one section of the table, and `others` may reach any span.
    fn new(sections: Vec<Vec<Link>>, others: Vec<Link>) -> Self {
        let order = |link: &Link| (link.to.index() as u64) << 32 | link.from.index() as u64;
        let count = sections.iter().map(Vec::len).sum::<usize>();
        let sections = parallel::map(count, sections, |mut links| {
            links.sort_by_key(order);
            links
        });
        let mut all = Vec::with_capacity(count + others.len());
        for links in sections {
            all.extend(links);
        }
        if !others.is_empty() {
            all.extend(others);
            all.sort_by_key(order);
        }
        all.dedup();
        let mut starts = Vec::new();
        for (link, place) in all.iter().zip(0..) {
            while starts.len() <= link.to.index() / SPANS_FOR_AN_ENTRY {
                starts.push(place);
            }
        }
        starts.push(all.len() as u32);
        Self { all, starts }
    }

    #[inline]
    pub(crate) fn reaching(&self, span: SpanId) -> &[Link] {
        let entry = span.index() / SPANS_FOR_AN_ENTRY;
        let Some(&[from, to]) = self.starts.get(entry..entry + 2) else { return &[] };
        let near = &self.all[from as usize..to as usize];
        let own = &near[near.partition_point(|link| link.to < span)..];
        &own[..own.iter().take_while(|link| link.to == span).count()]
    }
}
