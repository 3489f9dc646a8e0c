//! Latency, vitals and counters, one under another on one axis of time.

use std::ops::Range;

use maud::{Markup, html};
use plotters::prelude::*;
use tracewright_analysis::internal::{Latencies, Plot, Scale, Timing, time};

use super::axis::spelled;
use super::{Axis, Canvas, Chart, Drawn, SERIES, SLOW, dots, mark_slow};

/// More steps than this are drawn as columns.
const MAX_DOTS: usize = 600;
const PIXELS_OF_A_COLUMN: u32 = 4;

/// Each chart is drawn for a laptop and for a phone, since scaling one would make its text too small or too large.
pub(super) const LAYOUTS: [Layout; 2] =
    [Layout { class: "wide", width: 960, ticks: 9 }, Layout { class: "narrow", width: 370, ticks: 4 }];

pub(super) struct Layout {
    pub(super) class: &'static str,
    pub(super) width: u32,
    pub(super) ticks: usize,
}

/// The stretch that the charts show, and the slow steps in it.
struct Window {
    nanos: Range<i64>,
    slow: Vec<Timing>,
}

pub(crate) fn over_time(kinds: &[Latencies], (tracks, left_out): &(Vec<Plot>, usize)) -> Markup {
    let Some(window) = Window::of(kinds, tracks) else { return html! {} };
    let tracks: Vec<_> = tracks.iter().filter_map(|track| Some((track, window.points_of(track)?))).collect();
    html! {
        @for latencies in kinds { (window.latency(latencies)) }
        @for (index, (track, points)) in tracks.iter().enumerate() { (window.track(track, points, index + 1 == tracks.len())) }
        p.faint {
            // Some producers count from 1970.
            @if let Ok(nanos @ ..1_000_000_000_000_000) = u128::try_from(window.nanos.start) {
                "Time counts from " (time(1000 * nanos)) " into the profile. "
            }
            @if !window.slow.is_empty() { "The shaded stretches are the slow steps. " }
            @if *left_out > 0 { "Counters that are not drawn: " (left_out) "." }
        }
    }
}

impl Window {
    /// The stretch of the steps if there are any, since a ring's samples may reach much further back.
    fn of(kinds: &[Latencies], tracks: &[Plot]) -> Option<Self> {
        let of_steps = kinds.iter().flat_map(|latencies| &latencies.steps).map(|step| step.start_ns..end_ns(step));
        let of_tracks = tracks.iter().filter_map(|track| Some(track.points.first()?.0..track.points.last()?.0));
        let widen = |a: Range<i64>, b: Range<i64>| a.start.min(b.start)..a.end.max(b.end);
        let nanos = of_steps.reduce(widen).or_else(|| of_tracks.reduce(widen)).filter(|nanos| !nanos.is_empty())?;
        Some(Self { nanos, slow: kinds.iter().flat_map(|latencies| &latencies.slow).map(|&(_, step)| step).collect() })
    }

    fn picos(&self, nanos: i64) -> f64 {
        (i128::from(nanos) - i128::from(self.nanos.start)) as f64 * 1000.0
    }

    fn canvas(&self, layout: &Layout, height: u32, y: Axis, has_x_labels: bool) -> Canvas {
        Canvas {
            width: layout.width,
            height,
            x: Axis::of_time(0.0..self.picos(self.nanos.end), layout.ticks),
            y,
            has_x_labels,
        }
    }

    fn latency(&self, latencies: &Latencies) -> Markup {
        let steps = &latencies.steps;
        let y = Axis::of_durations(steps[0].duration_ps, latencies.percentile_ps(100), true, 5);
        let point = |step: &Timing| (self.picos(step.start_ns), step.duration_ps as f64);
        let draw = |layout: &Layout| {
            let canvas = self.canvas(layout, 170, y.clone(), true);
            let x = canvas.x.clone();
            canvas.draw("Each step's latency against the time of its start", |chart| {
                self.shade_slow(chart, &y)?;
                if steps.len() <= MAX_DOTS {
                    let is_marked = |step: &&Timing| latencies.slow.iter().any(|(_, slow)| slow == *step);
                    dots(chart, steps.iter().filter(|step| !is_marked(step)).map(point))?;
                } else {
                    columns(chart, &x, (layout.width / PIXELS_OF_A_COLUMN) as usize, steps.iter().map(point))?;
                }
                mark_slow(chart, latencies.slow.iter().map(|(place, step)| (*place, point(step))))
            })
        };
        let reading = if steps.len() <= MAX_DOTS {
            "a dot for each, at its start"
        } else {
            "the median of each moment, in a bar from the least to the greatest"
        };
        html! {
            figure {
                figcaption { "How long " code { (latencies.title) } " took " span.faint { (reading) (y.note()) } }
                @for layout in &LAYOUTS { div class=(layout.class) { (draw(layout)) } }
            }
        }
    }

    /// With the value that holds as the window starts. `None` if the track starts after the window.
    fn points_of<'t>(&self, track: &'t Plot) -> Option<&'t [(i64, f64)]> {
        let [from, to] =
            [self.nanos.start, self.nanos.end].map(|edge| track.points.partition_point(|&(nanos, _)| nanos <= edge));
        Some(&track.points[from.saturating_sub(1)..to]).filter(|points| !points.is_empty())
    }

    fn track(&self, track: &Plot, points: &[(i64, f64)], is_last: bool) -> Markup {
        let values = || points.iter().map(|&(_, value)| value);
        let (least, most) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
        let y = Axis::of_track(least, most, &track.units);
        let draw = |layout: &Layout| {
            let canvas = self.canvas(layout, 40, y.clone(), is_last);
            let points = points.iter().map(|&(nanos, value)| (self.picos(nanos), value));
            let line = stairs(&canvas.x, (layout.width / 2) as usize, points);
            canvas.draw("Its value over time", |chart| {
                self.shade_slow(chart, &y)?;
                chart.draw_series(AreaSeries::new(line, 0.0, SERIES.mix(0.15)).border_style(SERIES)).map(drop)
            })
        };
        let units = if let Scale::Other(units) = &track.units { units } else { "" };
        let [least, most] = [least, most].map(|value| spelled(value, &track.units));
        html! {
            figure.track {
                figcaption { (track.title) " " span.faint { @if least != most { (least) " to " } (most) " " (units) } }
                @for layout in &LAYOUTS { div class=(layout.class) { (draw(layout)) } }
            }
        }
    }

    fn shade_slow(&self, chart: &mut Chart<'_, '_>, y: &Axis) -> Drawn {
        let corners =
            |step: &Timing| [(self.picos(step.start_ns), y.value_at(0.0)), (self.picos(end_ns(step)), y.value_at(1.0))];
        chart.draw_series(self.slow.iter().map(|step| Rectangle::new(corners(step), SLOW.mix(0.12).filled()))).map(drop)
    }
}

fn end_ns(step: &Timing) -> i64 {
    step.start_ns.saturating_add_unsigned(step.duration_ps / 1000)
}

/// `points` come in order of height.
fn columns(chart: &mut Chart<'_, '_>, x: &Axis, count: usize, points: impl Iterator<Item = (f64, f64)>) -> Drawn {
    let mut columns = vec![Vec::new(); count];
    for (at, height) in points {
        columns[x.column(at, count)].push(height);
    }
    for (column, heights) in columns.iter().enumerate().filter(|(_, heights)| !heights.is_empty()) {
        let [left, right] = [column, column + 1].map(|column| x.edge(column, count));
        let [least, median, most] = [0, (heights.len() - 1) / 2, heights.len() - 1].map(|rank| heights[rank]);
        chart.draw_series([Rectangle::new([(left, least), (right, most)], SERIES.mix(0.3).filled())])?;
        chart.draw_series([PathElement::new([(left, median), (right, median)], SERIES.stroke_width(3))])?;
    }
    Ok(())
}

/// A line on which each value holds until the next. Where a column has several, it keeps their least and greatest.
fn stairs(x: &Axis, count: usize, points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let points: Vec<_> = points.map(|(at, value)| (x.column(at, count), value)).collect();
    let mut line = Vec::<(f64, f64)>::new();
    for together in points.chunk_by(|a, b| a.0 == b.0) {
        let (at, values) = (x.edge(together[0].0, count), || together.iter().map(|&(_, value)| value));
        let extremes = [values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max)];
        let held = line.last().map(|&(_, value)| value);
        line.extend(held.into_iter().chain(extremes).chain(values().next_back()).map(|value| (at, value)));
    }
    line.extend(line.last().map(|&(_, value)| (x.value_at(1.0), value)));
    line.dedup();
    line
}
