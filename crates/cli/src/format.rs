//! The flags that choose between text, Markdown and JSON.

use anyhow::Result;
use tracewright_analysis::TextStyle;
use tracewright_analysis::internal::prose;

use crate::terminal;

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Print Markdown, as for a pull request's comment
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
}

impl Format {
    pub fn style(&self) -> TextStyle {
        let mut style = terminal::style();
        style.markdown = self.markdown;
        style
    }

    /// Prints a sentence of the command's own, laid out like the results around it.
    pub fn say(&self, sentence: &str) -> Result<()> {
        terminal::print(&prose(self.style(), sentence))
    }
}
