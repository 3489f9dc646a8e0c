//! The same work as the base, in a binary with other code too, so that its functions lie at other addresses.

mod passes;

fn main() -> anyhow::Result<()> {
    if let Some(config) = std::env::args().nth(3) {
        println!("{:#}", serde_json::from_str::<serde_json::Value>(&config)?);
    }
    passes::run(0)
}
