//! The base, with 20% more work in `gelu`.

mod passes;

fn main() -> anyhow::Result<()> {
    passes::run(20)
}
