//! Embeds sentences with candle's BERT, unmodified, and profiles it through the
//! `tracing` bridge.

mod embedder;
mod overhead;
mod shape;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use tracewright::{Profile, Session, TracingBridge, step};

use crate::embedder::Embedder;

#[derive(Parser)]
#[command(about)]
struct Options {
    /// A folder with all-MiniLM-L6-v2's config.json, tokenizer.json and model.safetensors, instead of downloading them
    #[arg(long)]
    model: Option<PathBuf>,
    /// Where to save the profile
    #[arg(long, default_value = "logs")]
    logdir: PathBuf,
    /// How many passes to time with recording, each beside one without
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(2..))]
    timed_pairs: u32,
    /// Each is embedded in a pass of its own, and compared with the first
    #[arg(default_values = [
        "Where did the time go?",
        "Why was that request so slow?",
        "The profiler shows how the time was spent.",
        "A cat sleeps in the garden.",
    ])]
    sentences: Vec<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    // Before the model is loaded, since that is when candle makes its spans.
    TracingBridge::new().install()?;
    let embedder = Embedder::load(options.model.as_deref())?;

    // The first capture warms up, and the second shows that the same spans record again.
    let (first, _) = capture(&embedder, &options.sentences)?;
    let (profile, embeddings) = capture(&embedder, &options.sentences)?;
    for (sentence, embedding) in options.sentences.iter().zip(&embeddings) {
        let similarity: f32 = embedding.iter().zip(&embeddings[0]).map(|(a, b)| a * b).sum();
        println!("{similarity:6.3}  {sentence}");
    }
    println!("\n{}\n", profile.summary());
    println!("Saved {}", profile.save(&options.logdir)?.display());
    println!("Open it with: xprof --logdir {}\n", shlex::try_quote(&options.logdir.to_string_lossy())?);

    for capture in [&first, &profile] {
        println!("{}", shape::check(capture, options.sentences.len() as u64)?);
    }
    println!("{}", overhead::measure(&embedder, &options.sentences[0], options.timed_pairs)?);
    Ok(())
}

fn capture(embedder: &Embedder, sentences: &[String]) -> Result<(Profile, Vec<Vec<f32>>)> {
    let session = Session::start()?;
    let embed = |(number, sentence): (usize, &String)| {
        let _step = step!("embed", number, sentence = sentence);
        embedder.embed(sentence)
    };
    let embeddings = sentences.iter().enumerate().map(embed).collect::<Result<_>>()?;
    Ok((session.stop()?, embeddings))
}
