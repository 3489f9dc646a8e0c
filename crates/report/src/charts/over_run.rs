//! Latency over the whole run, of which a profile has only some events.

use maud::{Markup, html};
use plotters::prelude::*;
use tracewright_analysis::internal::{LatencyOverRun, PeriodTimes};

use super::over_time::{LAYOUTS, Layout};
use super::{Axis, Canvas, SERIES, mark_slow};

pub(crate) fn over_run(kind: &LatencyOverRun) -> Markup {
    let picos = || {
        kind.periods.iter().flat_map(|period| period.picos).chain(kind.slow.iter().map(|(_, step)| step.duration_ps))
    };
    let y = Axis::of_durations(picos().min().unwrap_or(0), picos().max().unwrap_or(0), true, 5);
    let draw = |layout: &Layout| {
        let lasted_ps = 1000.0 * kind.lasted_ns.max(1) as f64;
        let x = Axis::of_time(0.0..lasted_ps, layout.ticks);
        let canvas = Canvas { width: layout.width, height: 170, x, y: y.clone(), has_x_labels: true };
        canvas.draw("The latency in each period of the run", |chart| {
            for PeriodTimes { nanos, picos } in &kind.periods {
                let [left, right] = [nanos.start, nanos.end].map(|nanos| 1000.0 * nanos as f64);
                let [p50, p99, max] = picos.map(|picos| picos as f64);
                let bars = [(p50, p99, 0.45), (p99, max, 0.15)];
                chart.draw_series(bars.map(|(low, high, shade)| {
                    Rectangle::new([(left, low), (right, high)], SERIES.mix(shade).filled())
                }))?;
                chart.draw_series([PathElement::new([(left, p50), (right, p50)], SERIES.stroke_width(3))])?;
            }
            let point = |start_ns: i64, picos: u64| ((1000.0 * start_ns as f64).clamp(0.0, lasted_ps), picos as f64);
            mark_slow(chart, kind.slow.iter().map(|(place, step)| (*place, point(step.start_ns, step.duration_ps))))
        })
    };
    html! {
        figure {
            figcaption {
                "How long " code { (kind.title) } " took over the whole run "
                span.faint { "the median of each period, under a bar to its p99 and a paler one to its longest" (y.note()) }
            }
            @for layout in &LAYOUTS { div class=(layout.class) { (draw(layout)) } }
        }
    }
}
