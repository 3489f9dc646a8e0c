//! The base of each comparison in the regression benchmark.

mod passes;

fn main() -> anyhow::Result<()> {
    passes::run(0)
}
