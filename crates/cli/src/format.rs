//! The flags that choose between text, Markdown and JSON.

use anyhow::Result;
use tracewright_analysis::TextStyle;
use tracewright_analysis::internal::prose;

use crate::sharing::{Readers, SharingFlags};
use crate::terminal;

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Print Markdown, as for a pull request's comment
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
    #[command(flatten)]
    pub sharing: SharingFlags,
}

impl Format {
    pub fn readers(&self) -> Readers {
        self.sharing.readers(self.markdown)
    }

    pub fn style(&self) -> TextStyle {
        let mut style = terminal::style();
        style.markdown = self.markdown;
        style
    }

    /// The style of a result that fits about one screen unless it is asked for `in_full`.
    pub fn style_of_result(&self, in_full: bool) -> TextStyle {
        let mut style = self.style();
        style.brief = !in_full;
        style
    }

    /// Prints a sentence of the command's own, laid out like the results around it.
    pub fn say(&self, sentence: &str) -> Result<()> {
        terminal::print(&prose(self.style(), sentence))
    }
}
