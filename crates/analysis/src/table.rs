//! A summary as text. Names come last on each line, so that their width never
//! shifts a column.

use std::cmp::Reverse;
use std::fmt::{self, Write};
use std::time::Duration;

use crate::{PlaneSummary, Summary};

const MAX_ROWS: usize = 100;
const MAX_NAME_CHARS: usize = 120;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.planes().iter().flat_map(PlaneSummary::rows).map(|row| u128::from(row.count()));
        write!(f, "events: {} kept, {} lost, {} clipped", counts.sum::<u128>(), self.lost_events, self.clipped_spans)?;
        if let Some(clock) = &self.clock {
            write!(f, "; clock: {}", Inert(clock, MAX_NAME_CHARS))?;
        }
        for (label, notes) in [("error", &self.errors), ("warning", &self.warnings)] {
            notes.iter().try_for_each(|note| write!(f, "\n{label}: {}", Inert(note, usize::MAX)))?;
        }
        self.planes().iter().try_for_each(|plane| write_plane(f, plane))
    }
}

fn write_plane(f: &mut fmt::Formatter<'_>, plane: &PlaneSummary) -> fmt::Result {
    write!(f, "\n\n{}", Inert(plane.name(), MAX_NAME_CHARS))?;
    write!(f, "\n{:>9} {:>10} {:>10} {:>6}  path", "count", "total", "self", "share")?;

    // A parent comes before a child that is as long, so the longest rows form a tree.
    let mut rows: Vec<_> = plane.rows().enumerate().collect();
    rows.sort_by_key(|(_, row)| Reverse(row.node.total_ps));
    let hidden = rows.split_off(rows.len().min(MAX_ROWS));
    rows.sort_by_key(|&(index, _)| index);

    for (_, row) in rows {
        let (total, name) = (readable(row.total()), Inert(row.name(), MAX_NAME_CHARS));
        write!(f, "\n{:>9} {total:>10} ", row.count())?;
        if row.is_activity() {
            write!(f, "{:>17}  {name}", "(activity)")?;
        } else {
            let (own, percent, indent) = (readable(row.self_time()), 100.0 * row.share(), "  ".repeat(row.node.depth));
            write!(f, "{own:>10} {percent:>5.1}%  {indent}{name}")?;
        }
    }
    if !hidden.is_empty() {
        let percent = 100.0 * hidden.iter().map(|(_, row)| row.share()).sum::<f64>();
        write!(f, "\n{percent:>37.1}%  ({} shorter paths)", hidden.len())?;
    }
    Ok(())
}

fn readable(time: Duration) -> String {
    let nanos = time.as_nanos() as f64;
    match [(1e9, "s "), (1e6, "ms"), (1e3, "µs")].into_iter().find(|&(unit, _)| nanos >= unit) {
        Some((unit, symbol)) => format!("{:.2} {symbol}", nanos / unit),
        None => format!("{nanos} ns"),
    }
}

/// A user's text, cut to a length, that cannot move the cursor or start a line.
struct Inert<'a>(&'a str, usize);

impl fmt::Display for Inert<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("\"\"");
        }
        let mut characters = self.0.chars();
        for character in characters.by_ref().take(self.1) {
            let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if character.is_control() || reorders {
                write!(f, "{}", character.escape_debug())?;
            } else {
                f.write_char(character)?;
            }
        }
        characters.next().map_or(Ok(()), |_| f.write_char('…'))
    }
}
