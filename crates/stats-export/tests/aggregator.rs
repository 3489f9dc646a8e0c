//! The aggregator against a plain model, at its limits, and with more threads than it has seats.

use std::sync::Barrier;
use std::thread;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tracewright_stats_export::{Aggregator, StatsExporter};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_counter_follows_its_sets_and_increments(calls in prop::collection::vec((prop::bool::weighted(0.1), -3..20_i64), 1..20)) {
        let (aggregator, mut value, mut rises, mut is_level) = (Aggregator::with_max_keys(1), 0, None, false);
        for (is_set, number) in calls {
            if is_set {
                aggregator.set_counter("k", number);
                value = number;
            } else {
                aggregator.increment_counter("k", number);
                (value, rises) = (value + number, Some(rises.unwrap_or(0) + number.max(0) as u64));
            }
            is_level |= is_set || number < 0;
            let counter = aggregator.counter("k").unwrap();
            prop_assert_eq!((counter.value(), counter.rises(), counter.is_level()), (value, rises, is_level));
        }
    }

    #[test]
    fn keys_that_differ_in_one_byte_or_in_length_stay_apart(length in 0..70_usize, filler in "[a\0]") {
        let differing = (0..length).map(|at| format!("{}b{}", filler.repeat(at), filler.repeat(length - at - 1)));
        let keys: Vec<_> = differing.chain((0..70).map(|length| filler.repeat(length))).collect();
        let aggregator = Aggregator::with_max_keys(keys.len());
        keys.iter().zip(0..).for_each(|(key, n)| aggregator.set_counter(key, n));
        prop_assert!(keys.iter().zip(0..).all(|(key, n)| aggregator.counter(key).unwrap().value() == n));
    }

    #[test]
    fn each_bucket_counts_the_values_up_to_its_bound(
        values in prop::collection::vec(prop_oneof![any::<f64>(), (-30..45, 4..8_u8).prop_map(|(power, quarters)| f64::from(quarters) * 2_f64.powi(power))], 1..50)
    ) {
        let aggregator = Aggregator::with_max_keys(1);
        values.iter().for_each(|&value| aggregator.add_time_series_value("k", value));
        let histogram = aggregator.time_series("k").unwrap().histogram();
        for (bound, count) in histogram.cumulative_buckets() {
            prop_assert_eq!(count as usize, values.iter().filter(|&&value| value <= bound).count());
        }
        prop_assert_eq!(histogram.min(), values.iter().copied().reduce(f64::min));
        prop_assert_eq!(histogram.max(), values.iter().copied().reduce(f64::max));
    }

    #[test]
    fn a_quantile_is_at_most_a_quarter_above(mut values in prop::collection::vec(1e-6..1e9, 100), percent in 1..=100_usize) {
        let aggregator = Aggregator::with_max_keys(1);
        values.iter().for_each(|&value| aggregator.add_time_series_value("k", value));
        values.sort_by(f64::total_cmp);
        let found = aggregator.time_series("k").unwrap().histogram().quantile((percent as f64 - 0.5) / 100.0).unwrap();
        prop_assert!((1.0..=1.25).contains(&(found / values[percent - 1])));
    }
}

#[test]
fn what_is_refused_is_counted_and_known_keys_go_on() {
    let aggregator = Aggregator::with_max_keys(3);
    aggregator.increment_counter(&"x".repeat(1025), 1);
    aggregator.add_time_series_value("0", 1.0);
    (0..1000).for_each(|key| aggregator.increment_counter(&key.to_string(), 1));
    aggregator.increment_counter("1", 1);
    [f64::NAN, f64::INFINITY, 2.0].into_iter().for_each(|value| aggregator.add_time_series_value("0", value));

    assert_eq!((aggregator.counters().count(), aggregator.counter("1").unwrap().value()), (2, 2));
    assert_eq!(aggregator.time_series("0").unwrap().count_and_sum(), (2, 3.0));
    assert_eq!((aggregator.refused_calls(), aggregator.non_finite_values()), (999, 2));

    let closed = Aggregator::with_max_keys(0);
    closed.set_counter("k", 1);
    assert_eq!(closed.refused_calls(), 1);
}

#[test]
fn a_hundred_threads_at_once_and_then_again_lose_nothing() {
    let (aggregator, barrier) = (Aggregator::new(), Barrier::new(100));
    let work = || {
        aggregator.increment_counter("k", 0);
        barrier.wait();
        for n in 0..2000 {
            aggregator.increment_counter(["k", "a", "b", "c"][n % 4], if n % 8 == 0 { -1 } else { 3 });
            aggregator.add_time_series_value("k", 2.0);
        }
    };
    for _ in 0..2 {
        thread::scope(|scope| (0..100).for_each(|_| drop(scope.spawn(work))));
    }
    let (counter, series) = (aggregator.counter("k").unwrap(), aggregator.time_series("k").unwrap());
    assert_eq!((counter.value(), counter.rises()), (100_000, Some(150_000)));
    assert_eq!((series.count_and_sum(), series.histogram().count()), ((400_000, 800_000.0), 400_000));
    assert_eq!((aggregator.counters().count(), aggregator.refused_calls()), (4, 0));
}
