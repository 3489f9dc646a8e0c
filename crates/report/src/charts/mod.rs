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
const PIXELS_OF_A_DIGIT: i32 = 7;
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
    // Marks that would cover each other share one label, such as "1, 3".
    let mut labels = Vec::<((f64, f64), String)>::new();
    for (place, point) in marks {
        chart.draw_series([TriangleMarker::new(point, 6, SLOW.filled())])?;
        let (x, y) = chart.backend_coord(&point);
        let is_in_the_way = |(other, text): &&mut ((f64, f64), String)| {
            let (other_x, other_y) = chart.backend_coord(other);
            (other_y - y).abs() < 14 && (-22..22 + PIXELS_OF_A_DIGIT * text.len() as i32).contains(&(x - other_x))
        };
        match labels.iter_mut().find(is_in_the_way) {
            Some((other, text)) => {
                *other = if point.0 > other.0 { point } else { *other };
                *text += &format!(", {place}");
            }
            None => labels.push((point, place.to_string())),
        }
    }
    let right_edge = chart.plotting_area().get_pixel_range().0.end;
    for (point, text) in labels {
        let width = PIXELS_OF_A_DIGIT * text.len() as i32;
        let fits = chart.backend_coord(&point).0 + width <= right_edge + PIXELS_OF_A_DIGIT;
        let offset = if fits { (8, 0) } else { (-width, 14) };
        chart.draw_series([EmptyElement::at(point) + Text::new(text, offset, style.clone())])?;
    }
    Ok(())
}

fn dots(chart: &mut Chart<'_, '_>, points: impl Iterator<Item = (f64, f64)>) -> Drawn {
    chart.draw_series(points.map(|point| Circle::new(point, 3, SERIES.mix(0.55).filled()))).map(drop)
}
