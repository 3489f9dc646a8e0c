//! A summary's tree, as the folded stacks that inferno draws.

use std::io::{self, Write};

use inferno::flamegraph::color::{Color, StrokeColor};
use inferno::flamegraph::{self, Options};
use tracewright_model::internal::{Kind, Model};
use tracewright_xplane::Space;

use crate::Summary;
use crate::flame::{Functions, Stack, Stacks};
use crate::summary::SummaryOptions;
use crate::text::{Inert, shortened};

// The folded format has no escapes. These noncharacters, which `Inert` never lets through, stand in until the SVG is made.
const SEMICOLON: &str = "\u{fdd0}";
/// Around each name, so that its spaces, digits and suffixes are not read as syntax.
const FENCE: &str = "\u{fdd1}";

const MAX_DEPTH: usize = 200;
/// A frame of less than one part in so many of the whole is too thin to see, and is not drawn.
const LEAST_PARTS: u128 = 10_000;
/// What fits on one line.
const SUBTITLE_CHARS: usize = 150;

/// Writes an interactive SVG of self time by path, with a tower for each plane. With stack samples, each span's own
/// time goes on into its functions, and the samples in no span have a tower of their own.
///
/// # Errors
///
/// The errors of `out`, and [`io::ErrorKind::InvalidInput`] if no span takes any time.
pub fn flamegraph<'a>(hosts: impl IntoIterator<Item = &'a Space>, mut out: impl Write) -> io::Result<Vec<String>> {
    let hosts = Vec::from_iter(hosts);
    let options_of_summary = SummaryOptions { outline_parts: Some(LEAST_PARTS), ..SummaryOptions::default() };
    let read = |(prefix, space): (String, &&'a Space)| {
        let model = Model::of(space);
        Ok((prefix, Summary::of_model(&model, &options_of_summary, true).map_err(io::Error::other)?, model))
    };
    let hosts = super::host_prefixes(&hosts).zip(&hosts).map(read).collect::<io::Result<Vec<_>>>()?;
    let planes = || hosts.iter().flat_map(|(_, summary, _)| &summary.planes);
    let whole_ps: u128 = planes().map(|plane| plane.program_ps).sum();
    let (mut stacks, mut notes) = (Stacks::new(whole_ps / LEAST_PARTS, MAX_DEPTH), Vec::new());
    for (prefix, summary, model) in &hosts {
        notes.extend(super::notes(prefix, &summary.health));
        let functions = Functions::of(model, MAX_DEPTH);
        for plane in &summary.planes {
            stacks.add_plane(&format!("{prefix}{}", plane.name), plane, &functions);
        }
        stacks.add_unassigned(&format!("{prefix}CPU time in no span"), &functions);
    }
    // inferno adds up in 64 bits.
    let (unit_ps, unit) = if whole_ps / 1000 < 1 << 62 { (1000, "ns") } else { (1_000_000_000_000, "s") };
    let line = |(frames, picos): &Stack| {
        format!("{} {}", Vec::from_iter(frames.iter().map(|name| frame(name))).join(";"), picos / unit_ps)
    };
    let lines: Vec<_> = stacks.all.iter().filter(|&&(_, picos)| picos >= unit_ps).map(line).collect();
    if lines.is_empty() {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "no span takes any time, so a flame graph would be empty",
        ));
    }

    let activities =
        hosts.iter().flat_map(|(.., model)| model.table.spans()).filter(|span| span.kind() == Kind::Activity).count();
    if activities > 0 {
        notes.push(format!("Activities, which take no thread's time and are not drawn: {activities}."));
    }
    let has_start_up = planes().any(|plane| plane.program_ps < plane.self_ps);
    if has_start_up {
        notes.push("The profiler's own start and stop are not drawn.".into());
    }
    if stacks.is_cut {
        notes.push(format!("Spans more than {MAX_DEPTH} deep are drawn as their parents' own time."));
    }

    let mut options = Options::default();
    (options.title, options.count_name, options.name_type) =
        ("Where the time went".into(), unit.into(), "Span:".into());
    options.subtitle = (!notes.is_empty()).then(|| shortened(&Inert(&notes.join(" ")).to_string(), SUBTITLE_CHARS));
    (options.deterministic, options.text_truncate_direction) = (true, flamegraph::TextTruncateDirection::Right);
    options.stroke_color = StrokeColor::Color(Color::new(255, 255, 255));
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;
    out.write_all(String::from_utf8_lossy(&svg).replace(SEMICOLON, ";").replace(FENCE, "").as_bytes())?;
    out.flush()?;
    Ok(notes)
}

fn frame(name: &str) -> String {
    format!("{FENCE}{}{FENCE}", Inert(name).to_string().replace(';', SEMICOLON))
}
