use anyhow::Result;
use clap_complete::Shell;

use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    tracewright completions bash > ~/.local/share/bash-completion/completions/tracewright\n  \
    tracewright completions fish > ~/.config/fish/completions/tracewright.fish\n  \
    tracewright completions zsh > \"${fpath[1]}/_tracewright\"")]
pub struct Arguments {
    /// The shell to write the script for
    shell: Shell,
}

pub fn run(arguments: &Arguments, mut command: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "tracewright", &mut script);
    terminal::print(&String::from_utf8(script)?)
}
