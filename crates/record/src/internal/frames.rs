//! The frames of an annotation as one text, such as `model::"my_crate::attn"::layer 3`. It is stored data.
//!
//! Frames are joined by `::`. A frame that could be misread stands in double quotes, with its own quotes doubled.

const SEPARATOR: &str = "::";
const QUOTE: char = '"';

/// The text that [`split`] reads back.
pub fn join<'a>(frames: impl Iterator<Item = &'a str>) -> String {
    let mut text = String::new();
    for frame in frames {
        text.push_str(if text.is_empty() { "" } else { SEPARATOR });
        // TensorFlow's readers take what follows a `#` for arguments.
        let is_plain = !frame.starts_with([QUOTE, ':']) && !frame.ends_with(':') && !frame.contains('#');
        if is_plain && !frame.is_empty() && !frame.contains(SEPARATOR) {
            text.push_str(frame);
        } else {
            text.extend(["\"", &frame.replace(QUOTE, "\"\""), "\""]);
        }
    }
    text
}

/// Outermost first.
pub fn split(mut text: &str) -> Vec<String> {
    let mut frames = Vec::new();
    while !text.is_empty() {
        let plain = || text.split_once(SEPARATOR).map_or((text.into(), ""), |(frame, rest)| (frame.into(), rest));
        let (frame, rest) = quoted(text).unwrap_or_else(plain);
        frames.push(frame);
        text = rest;
    }
    frames
}

/// The first frame and the text after its separator, if that frame is in quotes.
fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut frame, mut rest) = (String::new(), text.strip_prefix(QUOTE)?);
    loop {
        let (part, after) = rest.split_once(QUOTE)?;
        frame.push_str(part);
        let Some(after_doubled_quote) = after.strip_prefix(QUOTE) else {
            return Some((frame, if after.is_empty() { after } else { after.strip_prefix(SEPARATOR)? }));
        };
        frame.push(QUOTE);
        rest = after_doubled_quote;
    }
}

#[cfg(all(test, not(tracewright_loom)))]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{join, split};

    #[test]
    fn only_frames_that_could_be_misread_are_quoted() {
        let frames = ["model", "my_crate::attn", "dense:MatMul", "layer#3#"];
        assert_eq!(join(frames.into_iter()), r##"model::"my_crate::attn"::dense:MatMul::"layer#3#""##);
        assert_eq!(split(r#""open::"a" b"#), ["\"open", "\"a\" b"], "an older file may have any quotes");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_frames_read_back(frames in prop::collection::vec("[a:#\"é ]{0,5}", 0..5)) {
            prop_assert_eq!(split(&join(frames.iter().map(String::as_str))), frames);
        }
    }
}
