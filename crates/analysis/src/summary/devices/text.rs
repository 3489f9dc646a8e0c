use std::cmp::Reverse;

use super::DeviceSummary;
use crate::least::least;
use crate::text::{self, Label, Page, Table, percent, time};

const MAX_ROWS: usize = 64;
const MAX_DEVICES_WITH_GAPS: usize = 8;
const MAX_BRIEF_ROWS: usize = 4;
/// A gap is listed from this share of its device's window.
const NOTABLE_GAP: f64 = 0.01;

impl DeviceSummary {
    pub(crate) fn write_all(all: &[Self], page: &mut Page) {
        if all.is_empty() {
            return;
        }
        page.paragraph(text::HEADING, "devices");
        let columns = [
            ("busy", 0),
            ("of window", 1),
            ("idle", 7),
            ("for host", 2),
            ("compute", 3),
            ("copies", 6),
            ("collectives", 4),
            ("hidden", 5),
        ];
        let mut table = Table::new(columns, "device");
        // The busiest are shown, in the profile's order.
        let max_rows = if page.is_brief() { MAX_BRIEF_ROWS } else { MAX_ROWS };
        let busiest = |count: usize| {
            let mut places: Vec<_> = least(all.iter().map(|device| Reverse(device.busy_ps)).zip(0..), count).collect();
            places.sort_unstable();
            places.into_iter().map(|place| &all[place])
        };
        for device in busiest(max_rows) {
            table.row(text::PLAIN, device.cells(), Label::name(&device.name));
        }
        table.more(all.len().saturating_sub(max_rows));
        table.write(page);
        if !page.is_brief() {
            for device in busiest(MAX_DEVICES_WITH_GAPS) {
                device.write_gaps(page);
            }
        }
    }

    /// The part of its window, from 0 to 1.
    pub(crate) fn share(&self, picos: u128) -> f64 {
        picos as f64 / self.window_ps.max(1) as f64
    }

    fn cells(&self) -> [String; 8] {
        let if_any = |picos: u128| if picos > 0 { time(picos) } else { String::new() };
        let hidden = (self.collective_ps > 0).then(|| self.hidden_collective_ps as f64 / self.collective_ps as f64);
        [
            time(self.busy_ps),
            percent(self.share(self.busy_ps)),
            time(self.idle_ps),
            self.waiting_for_host_ps.map(time).unwrap_or_default(),
            if_any(self.compute_ps),
            if_any(self.copy_ps),
            if_any(self.collective_ps),
            hidden.map(percent).unwrap_or_default(),
        ]
    }

    fn write_gaps(&self, page: &mut Page) {
        let name = &self.name;
        let gaps: Vec<_> = self.gaps.iter().filter(|gap| self.share(gap.duration_ps) >= NOTABLE_GAP).collect();
        if gaps.is_empty() {
            return;
        }
        page.paragraph(text::HEADING, &format!("longest gaps of {name}"));
        let mut table =
            Table::new([("gap", 0), ("at", 2), ("for host", 3), ("overlap", 1)], "host span during the gap");
        for gap in &gaps {
            let at = u128::try_from(gap.start_ns).map(|nanos| time(1000 * nanos)).unwrap_or_default();
            let mut figures = [time(gap.duration_ps), at, gap.waiting_for_host_ps.map(time).unwrap_or_default()];
            let spans = gap.host_spans.iter().map(|span| (time(span.overlap_ps), Label::path(&span.path)));
            for (overlap, label) in
                spans.chain(gap.host_spans.is_empty().then(|| (String::new(), Label::name("(none for 5% of it)"))))
            {
                let [duration, at, waiting] = std::mem::take(&mut figures);
                table.row(text::PLAIN, [duration, at, waiting, overlap], label);
            }
        }
        table.write(page);
    }
}
