//! A timer tells names apart however many sites and names share its quick tables.

#![cfg(not(tracewright_loom))]

use tracewright_record::internal::BodyValue;
use tracewright_totals::internal::Timer;
use tracewright_traceme::internal::{Begun, Site};

#[test]
fn every_span_counts_under_its_own_name() {
    let long = "long".repeat(100);
    let names: Vec<&'static str> = (0..80).map(|n| &*format!("layer.{n}.{}", &long[..n * n % 300]).leak()).collect();
    let timer = Timer::start(2, names.iter().step_by(2).map(|&name| name.into()).collect());
    // There are more sites than the table of recent keys has entries, and every seventh has no name of its own.
    let sites = (0..9000).map(|n| (n % 7 > 0).then(|| names[n % 79])).map(|name| {
        let site = &*Box::leak(Box::new(Site::new(name, &["n"], 1, 0)));
        (site.register().unwrap(), name)
    });
    let (sites, mut expected): (Vec<_>, _) = (sites.collect(), std::collections::BTreeMap::<_, u64>::new());
    for (n, &(id, literal)) in sites.iter().flat_map(|site| [site; 3]).enumerate() {
        let name = literal.unwrap_or(names[n % 80]);
        let values = [BodyValue::from(name), BodyValue::from(7)];
        // A literal site's first argument is text too, and is no name.
        let values = if literal.is_some() { &[BodyValue::from(names[0])][..] } else { &values };
        Begun::span(id, 1, values).end();
        *expected.entry(name).or_default() += 1;
    }
    let counted: Vec<_> = timer.read().iter().map(|durations| durations.count).collect();
    assert_eq!(counted, timer.names().iter().map(|name| expected[name.as_str()]).collect::<Vec<_>>());
}
