//! One page for all the processes and libraries of a program.
//!
//! Each keeps its own series, under labels of its own. Sums would fall whenever a worker ends, which Prometheus would
//! take for a restart.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, process};

use tracewright_process::Listener;
use tracewright_process::internal::{Call, Relatives};

use crate::families::{Families, Identity};
use crate::{ScrapePage, listener};

const MAX_PAGE_BYTES: u64 = 16 << 20;
/// A relative has this long, and all of them have half of what Prometheus waits by default.
const TIME_FOR_ONE: Duration = Duration::from_secs(2);
const TIME_FOR_ALL: Duration = Duration::from_secs(5);
/// A relative that is called late still has this long, since those before it may have been stopped.
const LEAST_TIME: Duration = Duration::from_millis(50);

/// A page that is either served on a port, or behind the relative that holds that port.
#[derive(Debug)]
pub struct SharedPage {
    page: Arc<ScrapePage>,
    relatives: Relatives,
    /// What tells its series from theirs.
    labels: Vec<(&'static str, String)>,
}

impl SharedPage {
    /// If it `is_forked`, the page leaves out the counts that it has inherited, since its parent's page has them.
    pub fn new(mut page: ScrapePage, relatives: Relatives, library: Option<String>, is_forked: bool) -> Self {
        if is_forked {
            page.count_from_now();
        }
        let labels = [("process", process::id().to_string())].into_iter().chain(library.map(|name| ("library", name)));
        Self { page: Arc::new(page), relatives, labels: labels.collect() }
    }

    /// Serves its own series and those of its relatives. Its own have no labels added if it `is_main`.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound.
    pub fn listen_on(&self, address: &str, is_main: bool) -> io::Result<Listener> {
        let (page, relatives) = (Arc::clone(&self.page), self.relatives.clone());
        let labels = if is_main { Vec::new() } else { self.labels.clone() };
        listener::serve(address, move || page_of_all(page.render_with(&labels), &relatives))
    }

    /// Sends the page to the relative that holds the port.
    pub fn answer(&self, call: &Call) {
        let _ = call.send(self.page.render_with(&self.labels).as_bytes(), TIME_FOR_ONE);
    }
}

fn page_of_all(own: String, relatives: &Relatives) -> String {
    let (began, mut pages, mut silent) = (Instant::now(), vec![own], 0);
    for call in relatives.calls() {
        let patience = TIME_FOR_ALL.saturating_sub(began.elapsed()).clamp(LEAST_TIME, TIME_FOR_ONE);
        match call.and_then(|call| String::from_utf8(call.receive(MAX_PAGE_BYTES, patience).ok()?).ok()) {
            Some(page) => pages.push(page),
            None => silent += 1,
        }
    }
    if silent > 0 {
        let (stem, help) = ("tracewright_silent_processes", "Processes of the program that did not answer this scrape");
        let mut families = Families::default();
        families.add_gauge(&Identity { stem: stem.into(), labels: Vec::new(), help: help.into() }, silent.into());
        pages.push(families.encode());
    }
    if pages.len() == 1 { pages.remove(0) } else { merged(&pages) }
}

/// The format wants the series of one name together, under one heading. Every family of ours starts with its help.
fn merged(pages: &[String]) -> String {
    let mut families = BTreeMap::<&str, String>::new();
    for page in pages {
        let (mut name, mut is_new) = ("", false);
        for line in page.split_inclusive('\n') {
            if let Some(heading) = line.strip_prefix("# HELP ") {
                name = heading.split(' ').next().unwrap_or_default();
                is_new = !families.contains_key(name);
            }
            if is_new || !line.starts_with('#') {
                families.entry(name).or_default().push_str(line);
            }
        }
    }
    families.into_values().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn series_of_one_name_come_together_under_one_heading() {
        let heading = |name: &str| format!("# HELP {name} Some help\n# TYPE {name} gauge\n");
        let (a, b) = (heading("a"), heading("b"));
        let pages = [format!("{b}b 1\n"), format!("{a}a{{key=\"# HELP b \"}} 2\n{b}b{{process=\"7\"}} 3\n")];
        assert_eq!(super::merged(&pages), format!("{a}a{{key=\"# HELP b \"}} 2\n{b}b 1\nb{{process=\"7\"}} 3\n"));
    }
}
