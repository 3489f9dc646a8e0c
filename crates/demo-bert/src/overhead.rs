//! What recording adds to a pass.

use std::time::Instant;

use anyhow::{Result, ensure};
use tracewright::Session;

use crate::embedder::Embedder;

/// Times pairs of passes, one of them recorded, taking turns to go first.
pub fn measure(embedder: &Embedder, sentence: &str, pairs: u32) -> Result<String> {
    let pass = || -> Result<f64> {
        let start = Instant::now();
        embedder.embed(sentence)?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    };
    let recorded_pass = || -> Result<f64> {
        let session = Session::start()?;
        let millis = pass()?;
        ensure!(!session.stop()?.summary().planes.is_empty(), "the pass was not recorded");
        Ok(millis)
    };

    let (mut idle, mut extra) = (0.0, Vec::new());
    for pair in 0..pairs {
        let (without, with) = if pair % 2 == 0 {
            (pass()?, recorded_pass()?)
        } else {
            let with = recorded_pass()?;
            (pass()?, with)
        };
        idle += without / f64::from(pairs);
        extra.push(with - without);
    }

    let count = f64::from(pairs);
    let mean = extra.iter().sum::<f64>() / count;
    let margin = 1.96 * (extra.iter().map(|each| (each - mean).powi(2)).sum::<f64>() / (count - 1.0) / count).sqrt();
    Ok(format!(
        "A pass takes {idle:.3} ms without recording and {:.3} ms with it: {:+.2}% ± {:.2}% (95%, {pairs} pairs).",
        idle + mean,
        100.0 * mean / idle,
        100.0 * margin / idle
    ))
}
