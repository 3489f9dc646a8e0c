//! The first cells of a long table: each row's name over the spans around it.

use maud::{Markup, html};
use tracewright_analysis::SpanPath;
use tracewright_analysis::internal::{distinct_labels, label, whole};

/// The tooltips of one table take so many bytes at most, which bounds the size of its page.
const MAX_BYTES: usize = 1_500_000;
const MAX_BYTES_OF_ONE: usize = 30_000;

/// `rows` has each row's path, and a detail to put after the spans around it. A cell that has to shorten its path has
/// it whole as a tooltip, which the page's search reads too.
pub(crate) fn cells(rows: &[(&SpanPath, String)]) -> Vec<Markup> {
    let own: Vec<_> = rows.iter().map(|(path, _)| path.readable_label()).collect();
    let around: Vec<_> = rows.iter().map(|(path, _)| path.parent().map(|parent| parent.to_string())).collect();
    let own_labels = distinct_labels(own.iter().map(String::as_str));
    let around_labels = distinct_labels(around.iter().map(|around| around.as_deref().unwrap_or_default()));
    let mut room = MAX_BYTES;
    let cell = |index: usize| {
        let ((path, detail), around) = (&rows[index], around[index].as_ref());
        let is_shortened =
            own_labels[index] != own[index] || around.is_some_and(|around| *around != around_labels[index]);
        let mut title = None;
        if is_shortened || around.is_some() {
            // Each later row keeps room for a part of its own name.
            let text = path.to_string();
            let limit = MAX_BYTES_OF_ONE.min(
                room.saturating_sub((rows.len() - index) * MAX_BYTES / (4 * rows.len())) + MAX_BYTES / (4 * rows.len()),
            );
            title = Some(if text.len() > limit { whole(&own[index], limit) } else { whole(&text, limit) });
        }
        let notes = around
            .map(|_| format!("in {}", around_labels[index]))
            .into_iter()
            .chain((!detail.is_empty()).then(|| label(detail)));
        let notes = Vec::from_iter(notes).join(" · ");
        room = room.saturating_sub(html! { (title.as_deref().unwrap_or_default()) }.0.len());
        html! { th title=[title] { (own_labels[index]) @if !notes.is_empty() { " " small { (notes) } } } }
    };
    (0..rows.len()).map(cell).collect()
}
