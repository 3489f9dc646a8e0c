//! The base, with 5% more work in `gelu`.

mod passes;

fn main() -> anyhow::Result<()> {
    passes::run(5)
}
