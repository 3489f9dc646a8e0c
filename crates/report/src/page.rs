//! The frame that every page has, and its findings.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use tracewright_analysis::Finding;
use tracewright_analysis::internal::{InParts, Tone, Topic, label};

/// The browser itself then refuses any request to the network.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// One part of a page, which its list of contents leads to.
pub(crate) struct Section {
    pub(crate) title: &'static str,
    pub(crate) body: Markup,
}

impl Section {
    /// `None` if there is nothing to show.
    pub(crate) fn new(title: &'static str, body: Markup) -> Option<Self> {
        (!body.0.is_empty()).then_some(Self { title, body })
    }

    fn anchor(&self) -> String {
        self.title.to_lowercase().replace(' ', "-")
    }
}

/// `source` is a user's text, and says what the page is about.
pub(crate) fn page(title: &str, source: &str, findings: &[Finding], sections: &[Section]) -> String {
    page_with_lead(title, source, &html! {}, findings, sections)
}

/// `lead` comes before the findings.
pub(crate) fn page_with_lead(
    title: &str,
    source: &str,
    lead: &Markup,
    findings: &[Finding],
    sections: &[Section],
) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                // Without an icon of its own, a page that is served makes the browser ask for one.
                link rel="icon" href="data:,";
                title { (label(title)) " · Tracewright" }
                style { (PreEscaped(include_str!("assets/page.css"))) }
            }
            body {
                header {
                    h1 { (label(title)) }
                    p.faint { (label(source)) }
                }
                main {
                    (lead)
                    (findings_list(findings, true))
                    nav { @for section in sections { a href={ "#" (section.anchor()) } { (section.title) } } }
                    @for section in sections {
                        section id=(section.anchor()) { h2 { (section.title) } (section.body) }
                    }
                }
                footer.faint { "Made by Tracewright " (env!("CARGO_PKG_VERSION")) "." }
                script { (PreEscaped(include_str!("assets/page.js"))) }
            }
        }
    };
    page.into_string()
}

/// With `has_links`, each slow step's finding leads to its waterfall.
pub(crate) fn findings_list(findings: &[Finding], has_links: bool) -> Markup {
    html! {
        dl.findings {
            @for finding in findings {
                dt class=[class_of(finding.tone())] {
                    @match finding.topic() {
                        Topic::Slow(place) if has_links => a href={ "#slow-" (place) } { "Slow " (mark(place)) },
                        Topic::Slow(place) => { "Slow " (mark(place)) },
                        topic => (title_of(topic)),
                    }
                }
                dd { (sentence(finding)) }
            }
        }
    }
}

pub(crate) fn sentence(finding: &Finding) -> Markup {
    html! { @for (text, is_name) in finding.pieces() { @if is_name { code { (text) } } @else { (text) } } }
}

/// What stands for a slow step, here as in the charts.
pub(crate) fn mark(place: usize) -> Markup {
    html! { span.mark { "▲" (place) } }
}

pub(crate) fn class_of(tone: Tone) -> Option<&'static str> {
    match tone {
        Tone::Plain | Tone::Heading => None,
        Tone::Faint => Some("faint"),
        Tone::Good => Some("good"),
        Tone::Warning => Some("notable"),
        Tone::Bad => Some("bad"),
    }
}

fn title_of(topic: Topic) -> String {
    let (first, rest) = topic.word().split_at(1);
    first.to_uppercase() + rest
}
