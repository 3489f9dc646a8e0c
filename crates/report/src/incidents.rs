//! The incidents of a folder, which lead its page.

use maud::{Markup, html};
use tracewright_analysis::internal::incidents::Overview;

use crate::blocks::blocks;

pub(crate) fn overview(overview: &Overview) -> Markup {
    html! {
        section id="incidents" {
            h2 { "Incidents" }
            p { (overview.headline()) }
            dl.findings {
                @for account in overview.accounts() {
                    dt { (account.count) }
                    dd {
                        strong { @if let Some(path) = &account.path { "in " code { (path) } } (account.rest_of_title) }
                        @for (line, command) in &account.lines {
                            div { (line) }
                            @if let Some(command) = command { div { code { (command) } } }
                        }
                    }
                }
            }
            (blocks(&overview.other_groups()))
        }
    }
}
