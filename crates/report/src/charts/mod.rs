//! The charts that have two axes. plotters draws them, in the colours of the light theme, and the page's style sheet
//! swaps those for the dark theme's. Users' text stays in the HTML around them.

mod axis;
mod over_run;
mod over_time;
mod spread;

use maud::{Markup, PreEscaped, html};
use plotters::coord::cartesian::Cartesian2d;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub(crate) use self::axis::Axis;
pub(crate) use self::over_run::over_run;
pub(crate) use self::over_time::over_time;
pub(crate) use self::spread::spread;

// The style sheet knows these by their values.
const INK: RGBColor = RGBColor(0x55, 0x5e, 0x6d);
const GRID: RGBColor = RGBColor(0xe1, 0xe4, 0xe9);
const SERIES: RGBColor = RGBColor(0x2b, 0x63, 0xb5);
const SLOW: RGBColor = RGBColor(0xc2, 0x41, 0x0c);

const FONT: (&str, f64) = ("sans-serif", 15.0);
const Y_LABELS_WIDTH: u32 = 62;
const X_LABELS_HEIGHT: u32 = 22;

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// One chart's size and axes.
struct Canvas {
    width: u32,
    /// Of the area inside the axes.
    height: u32,
    x: Axis,
    y: Axis,
    has_x_labels: bool,
}

impl Canvas {
    /// `description` is for a reader who cannot see it.
    fn draw(self, description: &str, series: impl FnOnce(&mut Chart<'_, '_>) -> Drawn) -> Markup {
        let mut svg = String::new();
        self.draw_into(&mut svg, series).expect("writing to a string cannot fail");
        html! { div.chart role="img" aria-label=(description) { (PreEscaped(svg)) } }
    }

    fn draw_into(self, svg: &mut String, series: impl FnOnce(&mut Chart<'_, '_>) -> Drawn) -> Drawn {
        let (above, below) = (8, if self.has_x_labels { X_LABELS_HEIGHT } else { 6 });
        let area = SVGBackend::with_string(svg, (self.width, above + self.height + below)).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin_top(above).margin_right(24).y_label_area_size(Y_LABELS_WIDTH);
        if self.has_x_labels {
            builder.x_label_area_size(below)
        } else {
            builder.margin_bottom(below)
        };
        let mut chart = builder.build_cartesian_2d(self.x, self.y)?;
        let mut mesh = chart.configure_mesh();
        mesh.bold_line_style(GRID).axis_style(GRID).set_all_tick_mark_size(3).label_style(FONT.into_font().color(&INK));
        mesh.draw()?;
        series(&mut chart)?;
        area.present()
    }
}

/// Marks slow steps with a triangle and their numbers, so that colour is not all that sets them apart.
fn mark_slow(chart: &mut Chart<'_, '_>, marks: impl Iterator<Item = (usize, (f64, f64))>) -> Drawn {
    let style = FONT.into_font().style(FontStyle::Bold).color(&SLOW).pos(Pos::new(HPos::Left, VPos::Center));
    let mut taken: Vec<(i32, i32)> = Vec::new();
    for (place, point) in marks {
        // A number that would cover another moves to the right of it.
        let (mut x, y) = chart.backend_coord(&point);
        let own_x = x;
        while taken.iter().any(|&(other_x, other_y)| (other_x - x).abs() < 10 && (other_y - y).abs() < 12) {
            x += 10;
        }
        taken.push((x, y));
        let number = Text::new(place.to_string(), (8 + x - own_x, 0), style.clone());
        chart.draw_series([EmptyElement::at(point) + TriangleMarker::new((0, 0), 6, SLOW.filled()) + number])?;
    }
    Ok(())
}

fn dots(chart: &mut Chart<'_, '_>, points: impl Iterator<Item = (f64, f64)>) -> Drawn {
    chart.draw_series(points.map(|point| Circle::new(point, 3, SERIES.mix(0.55).filled()))).map(drop)
}
