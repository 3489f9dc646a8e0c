//! What a newcomer copies.

use anyhow::{Context, Result, ensure};

/// Where the README's reader puts the repository's URL.
const EXAMPLE_URL: &str = "file:///path/to/tracewright";

/// Its lines for `Cargo.toml`, and its first program.
pub fn of_readme(readme: &str, url: &str) -> Result<(String, String)> {
    let block = |language: &str| {
        let (_, rest) = readme.split_once(&format!("```{language}"))?;
        Some(rest.split_once('\n')?.1.split_once("```")?.0)
    };
    let dependencies = block("toml").context("the README has no lines for Cargo.toml")?;
    ensure!(dependencies.contains(EXAMPLE_URL), "the README's dependency is not on {EXAMPLE_URL}");
    Ok((dependencies.replace(EXAMPLE_URL, url), block("rust").context("the README has no program")?.into()))
}

/// A library that has only the front page of this one, so that its example runs with no other crate.
pub fn front_page(library: &str) -> String {
    library.lines().take_while(|line| line.starts_with("//!")).flat_map(|line| [line, "\n"]).collect()
}
