//! An axis with round ticks, labelled in the units that the rest of the page uses.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use tracewright_analysis::internal::{Scale, amount, bytes, time};

/// Values whose greatest is more than this many times their least get a logarithmic axis.
const WIDE_RANGE: f64 = 12.0;

#[derive(Clone)]
pub(crate) struct Axis {
    range: Range<f64>,
    is_logarithmic: bool,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// The axis has up to about `ticks` ticks.
    pub(crate) fn of_time(picos: Range<f64>, ticks: usize) -> Self {
        Self::linear(picos, 1.0, ticks, spelled_time)
    }

    /// The axis has room around these durations. A narrow range starts at 0 if `shows_zero`.
    pub(super) fn of_durations(least_ps: u64, most_ps: u64, shows_zero: bool, ticks: usize) -> Self {
        // Nothing takes less than a nanosecond by any clock, and 0 has no logarithm.
        let [least, most] = [least_ps, most_ps].map(|picos| picos.max(1000) as f64);
        if most > WIDE_RANGE * least {
            return Self::logarithmic(least / 1.25..most * 1.35, ticks, spelled_time);
        }
        let margin = 0.08 * (most - least).max(most / 2.0);
        Self::of_time(if shows_zero { 0.0..most * 1.12 } else { (least - margin).max(0.0)..most + margin }, ticks)
    }

    /// The axis has room around these values of an argument.
    pub(super) fn of_amounts(least: f64, most: f64, ticks: usize) -> Self {
        if least > 0.0 && most > WIDE_RANGE * least {
            return Self::logarithmic(least / 1.25..most * 1.25, ticks, spelled_amount);
        }
        let margin = 0.06 * (most - least).max(most.abs() / 5.0);
        Self::linear(least - margin..most + margin, 1.0, ticks, spelled_amount)
    }

    /// From 0 to these values of a track.
    pub(super) fn of_track(least: f64, most: f64, units: &Scale) -> Self {
        let range = least.min(0.0)..most.max(0.0);
        let unit = if *units == Scale::Bytes { 1024_f64.powf(most.max(1.0).log(1024.0).floor()) } else { 1.0 };
        Self::linear(range, unit, 2, |value| spelled(value, units))
    }

    pub(super) fn of_counts(most: usize) -> Self {
        let mut axis = Self::linear(0.0..most as f64 * 1.15, 1.0, 4, spelled_amount);
        axis.ticks.retain(|(count, _)| count.fract() == 0.0);
        axis
    }

    /// For values that are indices, from 0. The page labels them.
    pub(super) fn of_categories(count: usize) -> Self {
        let ticks = (0..count).map(|index| (index as f64, String::new())).collect();
        Self { range: -0.5..count as f64 - 0.5, is_logarithmic: false, ticks }
    }

    /// The axis's ticks are 1, 2 or 5 times a power of ten of `unit` apart.
    fn linear(range: Range<f64>, unit: f64, ticks: usize, spell: impl Fn(f64) -> String) -> Self {
        let length = Some(range.end - range.start).filter(|length| length.is_normal() && *length > 0.0);
        let range = length.map_or(0.0..1.0, |_| range);
        let least_step = (range.end - range.start) / unit / (ticks as f64 + 0.5);
        let power = 10_f64.powf(least_step.log10().floor());
        let step = unit
            * [1.0, 2.0, 5.0]
                .map(|step| step * power)
                .into_iter()
                .find(|&step| step >= least_step)
                .unwrap_or(10.0 * power);
        let values = (0..=ticks).map(|index| ((range.start / step).ceil() + index as f64) * step + 0.0);
        let ticks = values.filter(|&value| value <= range.end).map(|value| (value, spell(value))).collect();
        Self { range, is_logarithmic: false, ticks }
    }

    fn logarithmic(range: Range<f64>, ticks: usize, spell: fn(f64) -> String) -> Self {
        let powers = range.start.log10().floor() as i32..=range.end.log10().ceil() as i32;
        let with_steps = |steps: &[f64]| {
            let all = powers.clone().flat_map(|power| steps.iter().map(move |step| step * 10_f64.powi(power)));
            Vec::from_iter(all.filter(|value| range.contains(value)))
        };
        let finest =
            [&[1.0, 2.0, 5.0][..], &[1.0, 3.0]].map(with_steps).into_iter().find(|values| values.len() <= ticks + 1);
        let values = finest.unwrap_or_else(|| with_steps(&[1.0]));
        let every = values.len().div_ceil(ticks + 1).max(1);
        Self {
            ticks: values.into_iter().step_by(every).map(|value| (value, spell(value))).collect(),
            range,
            is_logarithmic: true,
        }
    }

    pub(crate) fn ticks(&self) -> &[(f64, String)] {
        &self.ticks
    }

    /// What a caption has to add about it.
    pub(super) fn note(&self) -> &'static str {
        if self.is_logarithmic { ", on a logarithmic scale" } else { "" }
    }

    /// How far along it a value is, from 0 to 1.
    pub(super) fn part(&self, value: f64) -> f64 {
        let scaled = |value: f64| if self.is_logarithmic { value.max(f64::MIN_POSITIVE).ln() } else { value };
        ((scaled(value) - scaled(self.range.start)) / (scaled(self.range.end) - scaled(self.range.start)))
            .clamp(0.0, 1.0)
    }

    /// The reverse of [`part`](Self::part).
    pub(super) fn value_at(&self, part: f64) -> f64 {
        let Range { start, end } = self.range;
        if self.is_logarithmic { start * (end / start).powf(part) } else { start + (end - start) * part }
    }

    /// Which of so many equal columns a value falls in.
    pub(super) fn column(&self, value: f64, columns: usize) -> usize {
        ((self.part(value) * columns as f64) as usize).min(columns - 1)
    }

    /// Where that column starts.
    pub(super) fn edge(&self, column: usize, columns: usize) -> f64 {
        self.value_at(column as f64 / columns as f64)
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + (f64::from(to - from) * self.part(*value)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            Vec::new()
        } else {
            self.ticks.iter().map(|&(value, _)| value).collect()
        }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|(tick, _)| tick == value).map(|(_, text)| text.clone()).unwrap_or_default()
    }
}

/// A value of a track.
pub(super) fn spelled(value: f64, units: &Scale) -> String {
    match units {
        Scale::Bytes if value >= 0.0 => without_zeros(&bytes(value as u64)),
        Scale::Share => format!("{}%", spelled_amount(100.0 * value)),
        _ => spelled_amount(value),
    }
}

fn spelled_time(picos: f64) -> String {
    if picos == 0.0 { "0".into() } else { without_zeros(&time(picos.round() as u128)) }
}

fn spelled_amount(value: f64) -> String {
    match [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|&(unit, _)| value.abs() >= f64::max(unit, 1e4))
    {
        _ if value.abs() >= 1e15 => format!("{value:.1e}"),
        Some((unit, prefix)) => without_zeros(&amount(value / unit)) + prefix,
        None => without_zeros(&amount(value)),
    }
}

/// `2.50 ms` becomes `2.5 ms`.
fn without_zeros(text: &str) -> String {
    let (number, unit) = text.split_at(text.find([' ', 'e']).unwrap_or(text.len()));
    format!("{}{unit}", if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_in_the_units_shown() {
        let texts = |axis: Axis| Vec::from_iter(axis.ticks.into_iter().map(|(_, text)| text)).join(", ");
        assert_eq!(texts(Axis::of_time(0.0..2.3e12, 4)), "0, 1 s, 2 s");
        assert_eq!(
            texts(Axis::of_durations(130_000_000_000, 4_000_000_000_000, true, 4)),
            "200 ms, 500 ms, 1 s, 2 s, 5 s"
        );
        assert_eq!(texts(Axis::of_track(3.0, 6.1e8, &Scale::Bytes)), "0 B, 500 MiB");
        assert_eq!(texts(Axis::of_track(-12_000.0, 0.0, &Scale::Other(String::new()))), "-10k, -5000, 0");
        assert_eq!(texts(Axis::of_track(0.0, 0.0, &Scale::Share)), "0%, 50%, 100%");
    }
}
