//! One page for all the processes and libraries of a program.
//!
//! Each keeps its own series, under labels of its own. Sums would fall whenever a worker ends, which Prometheus would
//! take for a restart.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tracewright_process::internal::{Call, Relatives};

use crate::ScrapePage;
use crate::families::{Families, Identity};

const MAX_PAGE_BYTES: u64 = 16 << 20;
/// A relative has this long, and all of them have half of what Prometheus waits by default.
const TIME_FOR_ONE: Duration = Duration::from_secs(2);
const TIME_FOR_ALL: Duration = Duration::from_secs(5);
/// A relative that is called late still has this long, since those before it may have been stopped.
const LEAST_TIME: Duration = Duration::from_millis(50);

/// Sends the page to the relative that holds the port.
pub fn answer_holder(page: &ScrapePage, call: &Call) {
    let _ = call.send(page.render().as_bytes(), TIME_FOR_ONE);
}

pub(crate) fn page_of_all(own: &ScrapePage) -> String {
    let (began, mut pages, mut silent) = (Instant::now(), vec![own.render()], 0);
    for call in own.relatives.iter().flat_map(Relatives::calls) {
        let patience = TIME_FOR_ALL.saturating_sub(began.elapsed()).clamp(LEAST_TIME, TIME_FOR_ONE);
        match call.receive(MAX_PAGE_BYTES, patience).map(String::from_utf8) {
            Ok(Ok(page)) => pages.push(page),
            _ => silent += 1,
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
