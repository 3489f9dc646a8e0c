//! A summary's tree, as the folded stacks that inferno draws.

use std::io::{self, Write};

use inferno::flamegraph::color::{Color, StrokeColor};
use inferno::flamegraph::{self, Options};
use tracewright_xplane::Space;

use super::flame_functions::Functions;
use crate::Summary;
use crate::names::readable;
use crate::summary::PlaneSummary;
use crate::text::{Inert, shortened};

// The folded format has no escapes. These noncharacters, which `Inert` never lets through, stand in until the SVG is made.
const SEMICOLON: &str = "\u{fdd0}";
/// Around each name, so that its spaces, digits and suffixes are not read as syntax.
const FENCE: &str = "\u{fdd1}";

/// Each stack is spelled out in full, so depth costs its square.
const MAX_DEPTH: usize = 200;
/// A frame of less than this part of the whole is too thin to see, and is not drawn.
const LEAST_SHARE: f64 = 1e-4;
/// What fits on one line.
const SUBTITLE_CHARS: usize = 150;

/// Writes an interactive SVG of self time by path, with a tower for each plane. With stack samples, each span's own
/// time goes on into its functions, and the samples in no span have a tower of their own.
///
/// # Errors
///
/// Those of `out`, and [`io::ErrorKind::InvalidInput`] if no span takes any time.
pub fn flamegraph<'a>(hosts: impl IntoIterator<Item = &'a Space>, mut out: impl Write) -> io::Result<Vec<String>> {
    let (hosts, mut planes, mut notes) = (Vec::from_iter(hosts), Vec::new(), Vec::new());
    let mut functions = Vec::new();
    for (prefix, space) in super::host_prefixes(&hosts).zip(&hosts) {
        let summary = Summary::of(space);
        notes.extend(super::notes(&prefix, &summary.health));
        planes.extend(summary.planes.into_iter().map(|plane| (functions.len(), plane)));
        functions.push((prefix, Functions::of(space, MAX_DEPTH)));
    }
    let whole_ps: u128 = planes.iter().map(|(_, plane)| plane.program_ps).sum();
    // inferno adds up in 64 bits.
    let (unit_ps, unit) = if whole_ps / 1000 < 1 << 62 { (1000, "ns") } else { (1_000_000_000_000, "s") };
    let mut stacks =
        Stacks { lines: Vec::new(), unit_ps, least_ps: (whole_ps as f64 * LEAST_SHARE) as u128, is_cut: false };
    for (host, plane) in &planes {
        let (prefix, functions) = &functions[*host];
        let functions = Some(functions).filter(|functions| plane.name.starts_with("/host:") && !functions.is_empty());
        stacks.add_plane(&format!("{prefix}{}", plane.name), plane, functions);
    }
    for (prefix, functions) in &functions {
        stacks.add_functions(
            &[(frame(&format!("{prefix}CPU time in no span")), 0)],
            functions.above(None, u128::MAX, stacks.least_ps),
        );
    }
    if stacks.lines.is_empty() {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "no span takes any time, so a flame graph would be empty",
        ));
    }

    let activities = planes.iter().flat_map(|(_, plane)| &plane.rows).filter(|row| row.is_activity);
    let activities: u64 = activities.map(|row| row.count).sum();
    notes.extend(
        (activities > 0).then(|| format!("Activities, which take no thread's time and are not drawn: {activities}.")),
    );
    let has_start_up = planes.iter().any(|(_, plane)| plane.program_ps < plane.self_ps);
    notes.extend(has_start_up.then(|| "The profiler's own start and stop are not drawn.".into()));
    notes.extend(
        stacks.is_cut.then(|| format!("Spans more than {MAX_DEPTH} deep are drawn as their parents' own time.")),
    );

    let mut options = Options::default();
    (options.title, options.count_name, options.name_type) =
        ("Where the time went".into(), unit.into(), "Span:".into());
    options.subtitle = (!notes.is_empty()).then(|| shortened(&Inert(&notes.join(" ")).to_string(), SUBTITLE_CHARS));
    (options.deterministic, options.text_truncate_direction) = (true, flamegraph::TextTruncateDirection::Right);
    options.stroke_color = StrokeColor::Color(Color::new(255, 255, 255));
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, stacks.lines.iter().map(String::as_str), &mut svg)?;
    out.write_all(String::from_utf8_lossy(&svg).replace(SEMICOLON, ";").replace(FENCE, "").as_bytes())?;
    out.flush()?;
    Ok(notes)
}

struct Stacks {
    lines: Vec<String>,
    unit_ps: u128,
    least_ps: u128,
    is_cut: bool,
}

impl Stacks {
    fn add_plane(&mut self, name: &str, plane: &PlaneSummary, functions: Option<&Functions>) {
        // The frames down to the current row, each with its own time so far.
        let mut open = vec![(frame(name), 0)];
        for row in plane.rows.iter().filter(|row| !row.is_activity) {
            let depth = row.path.depth();
            while open.len() > depth + 1 {
                self.close(&mut open);
            }
            // Below a frame that is not drawn, the time stays with the last one that is.
            if open.len() == depth + 1 && row.total_ps >= self.least_ps {
                self.is_cut |= depth == MAX_DEPTH;
                open.extend((depth < MAX_DEPTH).then(|| (frame(&readable(row.path.name())), 0)));
            }
            let above = functions
                .filter(|_| open.len() == depth + 2)
                .map(|all| all.above(Some(&row.path), row.self_ps, self.least_ps));
            let in_functions_ps = above.map_or(0, |above| self.add_functions(&open, above));
            if let Some((_, own_ps)) = open.last_mut().filter(|_| !row.is_profilers_own) {
                *own_ps += row.self_ps.saturating_sub(in_functions_ps);
            }
        }
        while !open.is_empty() {
            self.close(&mut open);
        }
    }

    /// Returns the time that they take.
    fn add_functions(&mut self, open: &[(String, u128)], stacks: Vec<(Vec<&str>, u128)>) -> u128 {
        let mut taken_ps = 0;
        for (functions, picos) in stacks.into_iter().filter(|&(_, picos)| picos >= self.unit_ps) {
            let frames: Vec<_> =
                open.iter().map(|(span, _)| span.clone()).chain(functions.into_iter().map(frame)).collect();
            self.lines.push(format!("{} {}", frames.join(";"), picos / self.unit_ps));
            taken_ps += picos;
        }
        taken_ps
    }

    fn close(&mut self, open: &mut Vec<(String, u128)>) {
        if let Some(units) = open.last().map(|(_, own_ps)| own_ps / self.unit_ps).filter(|&units| units > 0) {
            let frames: Vec<_> = open.iter().map(|(frame, _)| frame.as_str()).collect();
            self.lines.push(format!("{} {units}", frames.join(";")));
        }
        open.pop();
    }
}

fn frame(name: &str) -> String {
    format!("{FENCE}{}{FENCE}", Inert(name).to_string().replace(';', SEMICOLON))
}
