//! The tables of one plane's rows.

use std::cmp::Reverse;

use tracewright_model::internal::readable;

use super::row_view::{self, ShownRow};
use super::{GroupBy, PlaneSummary, Row, SortBy, SummaryOptions, choice};
use crate::text::{self, Label, Page, Table, amount, counted, in_group, percent, time};

/// A brief tree must have this much of the self time that a table by name with as many rows would have.
const ENOUGH_FOR_A_TREE: f64 = 0.8;
/// A group's tree is not worth showing in fewer rows.
const LEAST_ROWS_OF_A_GROUP: usize = 4;
/// A tree's title, its columns' titles, the count of the other rows and the gap take so many lines.
pub(super) const LINES_AROUND_ROWS: usize = 4;

pub(super) struct RowTables<'a> {
    pub(super) plane: &'a PlaneSummary,
    pub(super) options: &'a SummaryOptions,
}

impl RowTables<'_> {
    /// About how many rows it would take to show everything.
    pub(super) fn wanted_rows(&self) -> usize {
        let highlights = &self.plane.highlights;
        match highlights.groups.len() {
            0 => highlights.timed_rows.max(1),
            groups if self.has_trees_of_groups() => groups * (1 + LINES_AROUND_ROWS) + highlights.timed_rows,
            groups => groups,
        }
    }

    /// A brief page gets about `room` rows in all, and any other gets that many for each group.
    pub(super) fn write(&self, room: usize, page: &mut Page) {
        let PlaneSummary { name, rows, highlights, .. } = self.plane;
        if !highlights.groups.is_empty() {
            self.write_groups(room, page);
        } else if highlights.timed_rows > 0 {
            let rows = row_view::of(rows);
            let chosen = if page.is_brief() && self.is_plain() {
                self.choose_by_self_time(&rows, room)
            } else {
                Some(first(&rows, room))
            };
            match chosen {
                Some(is_shown) => self.write_tree(name, &rows, &is_shown, self.rows_not_kept(), page),
                None => self.write_names(room, page),
            }
        }
        if !page.is_brief() || highlights.timed_rows == 0 || self.options.name.is_some() {
            self.write_instants(room, page);
        }
    }

    /// Whether no flag says how the rows are to be arranged.
    fn is_plain(&self) -> bool {
        let options = self.options;
        let has_columns = options.show_warmup || options.question.per.is_some();
        options.by == GroupBy::Path
            && options.sort == SortBy::Device
            && options.name.is_none()
            && !options.numbered
            && !has_columns
    }

    fn rows_not_kept(&self) -> usize {
        let kept = self.plane.rows.iter().filter(|row| !row.is_context && !row.is_instant()).count();
        self.plane.highlights.timed_rows - kept
    }

    /// The rows with the most time of their own, with their parents. `None` if the tree is too deep or too spread out
    /// for those to say where the time went.
    fn choose_by_self_time(&self, rows: &[ShownRow<'_>], room: usize) -> Option<Vec<bool>> {
        let parents = row_view::parents(rows);
        let mut own_ps: Vec<_> = rows.iter().map(|row| row.place.device_ps.unwrap_or(0)).collect();
        for (row, parent) in rows.iter().zip(&parents) {
            if let &Some(parent) = parent {
                own_ps[parent] = own_ps[parent].saturating_sub(row.place.device_ps.unwrap_or(0));
            }
        }
        for (row, own_ps) in rows.iter().zip(&mut own_ps) {
            let on_host_ps = if row.calls.is_activity { row.calls.outermost_ps } else { row.place.self_ps };
            *own_ps = if row.is_profilers_own() { 0 } else { on_host_ps.max(*own_ps) };
        }
        // Activities overlap all else, so a few are enough beside the threads' own work.
        let (mut by_time, mut activities) = (Vec::from_iter(0..rows.len()), 0);
        by_time.sort_by_key(|&index| Reverse(own_ps[index]));
        by_time.sort_by_cached_key(|&index| {
            activities += usize::from(rows[index].place.is_activity);
            rows[index].place.is_activity && activities > room / 4
        });
        let (mut is_shown, mut left) = (vec![false; rows.len()], room);
        for index in by_time {
            let chain =
                std::iter::successors(Some(index), |&index| parents[index]).take_while(|&index| !is_shown[index]);
            let chain: Vec<_> = chain.take(left + 1).collect();
            if chain.len() <= left {
                left -= chain.len();
                for index in chain {
                    is_shown[index] = true;
                }
            }
        }
        let shown = rows.iter().zip(&is_shown).filter(|&(row, &is_shown)| is_shown && !row.is_profilers_own());
        let in_tree_ps: u128 = shown.map(|(row, _)| row.place.self_ps).sum();
        let by_name_ps: u128 = self.plane.highlights.leaders.iter().take(room).map(|leader| leader.self_ps).sum();
        (in_tree_ps as f64 >= ENOUGH_FOR_A_TREE * by_name_ps as f64).then_some(is_shown)
    }

    fn write_tree(&self, title: &str, rows: &[ShownRow<'_>], is_shown: &[bool], not_kept: usize, page: &mut Page) {
        use SortBy::{Count, Max, Mean, P50, P99, SelfTime, Total};
        page.paragraph(text::HEADING, title);
        let per_unit = text::per_unit_title(&self.options.question);
        // The column that the rows are sorted by is the last to go.
        let rank = |sort, rank| if self.options.sort == sort { 0 } else { rank };
        let columns = [
            ("count", rank(Count, 4)),
            ("/step", 11),
            ("total", rank(Total, 2)),
            ("self", rank(SelfTime, 3)),
            ("share", 1),
            ("device", 2),
            ("polls", 5),
            ("in polls", 8),
            ("warm-up", 5),
            ("mean", rank(Mean, 6)),
            ("p50", rank(P50, 9)),
            ("p99", rank(P99, 7)),
            ("max", rank(Max, 12)),
            (&per_unit, 0),
        ];
        let mut table = Table::new(columns, if self.options.by == GroupBy::Path { "path" } else { "name" });
        let mut hidden = not_kept;
        for (row, &is_shown) in rows.iter().zip(is_shown) {
            let style = match row.place.share {
                _ if !is_shown => {
                    hidden += usize::from(!row.place.is_context);
                    continue;
                }
                _ if row.place.is_context || row.is_profilers_own() => text::FAINT,
                0.1.. => text::WARNING,
                _ => text::PLAIN,
            };
            table.row(style, cells(row), Label::in_tree(&row.place.path).before(row.aside()));
        }
        table.more(hidden);
        table.write(page);
    }

    fn write_names(&self, room: usize, page: &mut Page) {
        let PlaneSummary { name, highlights, program_ps, .. } = self.plane;
        page.paragraph(text::HEADING, &format!("{name}, added up by name"));
        let mut table = Table::new([("count", 2), ("self", 1), ("share", 0), ("rows", 3)], "name");
        let shown = &highlights.leaders[..highlights.leaders.len().min(room)];
        for leader in shown {
            let share = leader.self_ps as f64 / *program_ps as f64;
            let cells = [leader.count.to_string(), time(leader.self_ps), percent(share), leader.rows.to_string()];
            table.row(
                if share >= 0.1 { text::WARNING } else { text::PLAIN },
                cells,
                Label::name(&readable(&leader.name)),
            );
        }
        table.more(highlights.names - shown.len());
        table.write(page);
    }

    /// Groups of plain operations say all that there is to say in their own table.
    fn has_trees_of_groups(&self) -> bool {
        self.plane.highlights.groups.iter().any(|group| group.value.is_some() && group.has_nesting)
            || self.plane.highlights.groups.len() == 1
    }

    fn write_groups(&self, room: usize, page: &mut Page) {
        let (PlaneSummary { name, rows, highlights, program_ps, .. }, question) = (self.plane, &self.options.question);
        let (groups, key) = (&highlights.groups, question.group_by.as_deref().unwrap_or_default());
        page.paragraph(text::HEADING, &format!("{name}, by {key}"));
        let per_unit = text::per_unit_title(question);
        let columns =
            [("count", 4), ("total", 0), ("self", 3), ("share", 1), ("device", 2), ("mean", 5), (&per_unit, 0)];
        let mut table = Table::new(columns, "value");
        for group in groups.iter().take(room) {
            let cells = [
                group.count.to_string(),
                time(group.total_ps),
                time(group.self_ps),
                percent(group.self_ps as f64 / (*program_ps).max(1) as f64),
                if group.device_ps > 0 { time(group.device_ps) } else { String::new() },
                time(group.total_ps / u128::from(group.count.max(1))),
                group.per_unit_ps.map(|picos| time(picos as u128)).unwrap_or_default(),
            ];
            match &group.value {
                Some(value) => table.row(text::PLAIN, cells, Label::name(value)),
                None => table.row(text::FAINT, cells, Label::name(&format!("(no {key})"))),
            }
        }
        table.more(groups.len().saturating_sub(room));
        table.write(page);
        if !self.has_trees_of_groups() {
            return;
        }

        let (mut trees, mut rows_of_each) = (groups.len().min(room), room);
        if page.is_brief() {
            let left = room.saturating_sub(groups.len());
            trees = trees.min(left / (LEAST_ROWS_OF_A_GROUP + LINES_AROUND_ROWS));
            rows_of_each = left.checked_div(trees).unwrap_or(0).saturating_sub(LINES_AROUND_ROWS);
        }
        let of_groups: Vec<_> = rows.chunk_by(|a, b| a.group == b.group).collect();
        for (group, place) in groups.iter().take(trees).zip(1..) {
            let Some(rows) = of_groups.iter().find(|rows| rows[0].group == group.value) else { continue };
            let (rows, title) = (row_view::of(rows), in_group(name, group.value.as_deref(), question));
            let not_kept = if place == groups.len() { self.rows_not_kept() } else { 0 };
            self.write_tree(&title, &rows, &first(&rows, rows_of_each), not_kept, page);
        }
    }

    pub(super) fn write_instants(&self, room: usize, page: &mut Page) {
        let PlaneSummary { name, highlights, .. } = self.plane;
        let (events, names) = highlights.all_instants;
        if events == 0 {
            return;
        }
        page.paragraph(
            text::HEADING,
            &format!("{name}: {} that take no time, such as log events", counted(events, "event")),
        );
        let mut table = Table::new([("count", 0)], "name");
        let shown = &highlights.instants[..highlights.instants.len().min(room)];
        for instant in shown {
            table.row(text::PLAIN, [instant.count.to_string()], Label::name(&readable(&instant.name)));
        }
        table.more(names - shown.len());
        table.write(page);
    }
}

/// The first few in the order that the rows are sorted by, with their parents.
fn first(rows: &[ShownRow<'_>], count: usize) -> Vec<bool> {
    choice::shown(&Vec::from_iter(rows.iter().map(|row| (row.place, row.claim()))), count).0
}

fn cells(&ShownRow { place, calls, polls, .. }: &ShownRow<'_>) -> [String; 14] {
    let [warmup, mean, p50, p99, max] =
        [calls.warmup.map(|warmup| warmup.mean_ps), calls.mean_ps, calls.p50_ps, calls.p99_ps, calls.max_ps]
            .map(|picos| picos.map(time).unwrap_or_default());
    let own = if place.is_activity { "activity".into() } else { time(place.self_ps) };
    let share = match place {
        Row { is_profilers_own: true, .. } => "profiler".into(),
        Row { is_activity: true, .. } => String::new(),
        _ => percent(place.share),
    };
    let device = place.device_ps.filter(|&picos| picos > 0).map(time).unwrap_or_default();
    let (polls, in_polls) = polls.map(|(count, picos)| (count.to_string(), time(picos))).unwrap_or_default();
    let per_unit = calls.per_unit_ps.map(|picos| time(picos as u128)).unwrap_or_default();
    let (count, per_step) = (calls.count.to_string(), calls.calls_per_step.map(amount).unwrap_or_default());
    [
        count,
        per_step,
        time(calls.outermost_ps),
        own,
        share,
        device,
        polls,
        in_polls,
        warmup,
        mean,
        p50,
        p99,
        max,
        per_unit,
    ]
}
