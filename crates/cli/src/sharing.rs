//! The flag that decides how much of a profile's text goes in a report or in Markdown.

use std::path::Path;

use tracewright_analysis::for_sharing;
use tracewright_analysis::internal::differences_of_commands;
use tracewright_xplane::Space;

#[derive(clap::Args)]
pub struct SharingFlags {
    /// Keep prompts, messages, local paths and all other text in a report or in Markdown
    #[arg(long)]
    all_text: bool,
}

/// Who will read an output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    /// Whoever ran the command, or anyone if all text was asked for.
    Trusted,
    Anyone,
}

impl SharingFlags {
    pub fn readers(&self, is_passed_on: bool) -> Readers {
        if is_passed_on && !self.all_text { Readers::Anyone } else { Readers::Trusted }
    }
}

impl Readers {
    pub fn view(self, space: Space) -> Space {
        if self == Self::Anyone { for_sharing(space) } else { space }
    }

    /// The folders above a run say more about its author's machine than about the run.
    pub fn path(self, path: &Path) -> String {
        match path.file_name() {
            Some(name) if self == Self::Anyone => name.to_string_lossy().into(),
            _ => path.display().to_string(),
        }
    }
}

/// Two paths, each with only as much as tells it from the other.
pub fn paths_apart(paths: [&Path; 2]) -> [String; 2] {
    let [base, new] = paths.map(|path| Readers::Anyone.path(path));
    if base != new {
        return [base, new];
    }
    let quoted = paths.map(|path| shlex::try_quote(&path.to_string_lossy()).map(String::from).unwrap_or_default());
    differences_of_commands([&quoted[0], &quoted[1]], false)
}
