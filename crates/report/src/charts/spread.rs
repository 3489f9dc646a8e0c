//! How one kind of step's times are distributed, and how they go with an argument.

use maud::{Markup, html};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use tracewright_analysis::internal::{Argument, ArgumentValues, Latencies, distinct_labels, time};

use super::{Axis, Canvas, FONT, INK, SERIES, dots, mark_slow};

const WIDTH: u32 = 420;
const HEIGHT: u32 = 160;
const TICKS: usize = 4;
/// So many characters fit under a chart on a phone.
const CHARACTERS_ACROSS: usize = 30;

pub(crate) fn spread(latencies: &Latencies) -> Markup {
    html! {
        div.pair {
            (histogram(latencies))
            @match &latencies.argument {
                Some(argument) => (scatter(latencies, argument)),
                None => p.faint { "No argument of " code { (latencies.title) } " varies in a way that could explain its times." },
            }
        }
    }
}

fn durations(latencies: &Latencies, shows_zero: bool) -> Axis {
    Axis::of_durations(latencies.steps[0].duration_ps, latencies.percentile_ps(100), shows_zero, TICKS)
}

fn histogram(latencies: &Latencies) -> Markup {
    let (x, bins) = (durations(latencies, false), (4 * latencies.steps.len().isqrt()).clamp(12, 60));
    let mut counts = vec![0; bins];
    for step in &latencies.steps {
        counts[x.column(step.duration_ps as f64, bins)] += 1;
    }
    let y = Axis::of_counts(counts.iter().copied().max().unwrap_or(0));
    let [p50, p99] = [50, 99].map(|percent| latencies.percentile_ps(percent));
    let canvas = Canvas { width: WIDTH, height: HEIGHT, x: x.clone(), y: y.clone(), has_x_labels: true };
    let chart = canvas.draw("A histogram of the steps' times", |chart| {
        let bar = |(bin, &count): (usize, &usize)| {
            // One step among thousands would otherwise have no height.
            let height = (count as f64).max(y.value_at(0.015));
            let mut bar =
                Rectangle::new([(x.edge(bin, bins), 0.0), (x.edge(bin + 1, bins), height)], SERIES.mix(0.75).filled());
            bar.set_margin(0, 0, 0, 1);
            bar
        };
        chart.draw_series(counts.iter().enumerate().filter(|&(_, &count)| count > 0).map(bar))?;
        for (name, picos, drop) in [("p50", p50 as f64, 0), ("p99", p99 as f64, 14)] {
            let (top, style) =
                ((picos, y.value_at(1.0)), FONT.into_font().color(&INK).pos(Pos::new(HPos::Left, VPos::Top)));
            chart.draw_series(DashedLineSeries::new([(picos, 0.0), top], 4, 4, INK.into()))?;
            chart.draw_series([EmptyElement::at(top) + Text::new(name, (3, drop), style)])?;
        }
        // Slow steps often take nearly the same time, so each mark is at a height of its own.
        let height = |place: usize| y.value_at(0.12 + 0.1 * ((place - 1) % 7) as f64);
        mark_slow(chart, latencies.slow.iter().map(|&(place, step)| (place, (step.duration_ps as f64, height(place)))))
    });
    html! {
        figure {
            figcaption {
                "The times of " code { (latencies.title) } " "
                span.faint { "p50 " (time(p50)) ", p99 " (time(p99)) (x.note()) }
            }
            (chart)
        }
    }
}

fn scatter(latencies: &Latencies, argument: &Argument) -> Markup {
    let slow = || argument.slow.iter().map(|&(place, (value, picos))| (place, (value, picos as f64)));
    let values = || argument.points.iter().map(|&(value, _)| value).chain(slow().map(|(_, (value, _))| value));
    let (x, texts) = match &argument.values {
        ArgumentValues::Numbers => {
            (Axis::of_amounts(values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max), TICKS + 1), &[][..])
        }
        ArgumentValues::Texts(texts) => (Axis::of_categories(texts.len()), &texts[..]),
    };
    // The steps of one text are spread sideways, so that they do not hide each other.
    let aside = |index: usize| if texts.is_empty() { 0.0 } else { ((index as f64 * 0.618).fract() - 0.5) * 0.4 };
    let unmarked = argument.points.iter().filter(|point| argument.slow.iter().all(|(_, slow)| slow != *point));
    let points = unmarked.enumerate().map(|(index, &(value, picos))| (value + aside(index), picos as f64));
    let canvas =
        Canvas { width: WIDTH, height: HEIGHT, x, y: durations(latencies, true), has_x_labels: texts.is_empty() };
    let chart = canvas.draw("The steps' times against the argument", |chart| {
        dots(chart, points).and_then(|()| mark_slow(chart, slow()))
    });
    html! {
        figure {
            figcaption {
                "Its time against " code { (argument.key) } " "
                span.faint {
                    "it explains " (format!("{:.0}%", 100.0 * argument.explained)) " of the spread"
                    @if argument.leaves_out_stalls { ", apart from the slowest few" }
                }
            }
            (chart)
            (categories(texts))
        }
    }
}

/// Texts that have no room under their columns are lettered there, and listed below.
fn categories(texts: &[String]) -> Markup {
    let fit = texts.iter().all(|text| text.chars().count() * texts.len() <= CHARACTERS_ACROSS);
    let labels = distinct_labels(texts.iter().map(String::as_str));
    html! {
        @if !texts.is_empty() {
            div.categories { @for (text, letter) in labels.iter().zip('A'..) { span { @if fit { (text) } @else { (letter) } } } }
        }
        @if !fit {
            ol.legend type="A" { @for (text, label) in texts.iter().zip(&labels) { li title=(text) { (label) } } }
        }
    }
}
