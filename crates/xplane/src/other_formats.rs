//! Names the format of a file that is no XSpace, with a way to get something that can be read.

use crate::wire::{self, Payload, number};

const ARCHIVE: &str = "compressed or archived in another form than gzip; unpack it first";
const UTF_16: &str = "text in UTF-16; if it is a Chrome trace, convert it to UTF-8 with `iconv -f UTF-16 -t UTF-8`";
const PERFETTO: &str =
    "a Perfetto protobuf trace; convert it with Perfetto's `traceconv json IN OUT.json`, and name that file";
const PPROF: &str = "a pprof profile, which has no timeline; open it with `go tool pprof`";

/// Where each signature is in its file, the signature, and what to say.
const SIGNATURES: [(usize, &[u8], &str); 14] = [
    (0, b"TRACEWRIGHT RING", "a ring file; `tracewright recover FILE -o logs` saves it as a profile"),
    (0, b"PK\x03\x04", ARCHIVE),
    (0, b"\x28\xb5\x2f\xfd", ARCHIVE),
    (0, b"\xfd7zXZ\0", ARCHIVE),
    (0, b"BZh", ARCHIVE),
    (257, b"ustar", "a tar archive; unpack it, and name the folder"),
    (0, b"\xff\xfe", UTF_16),
    (0, b"\xfe\xff", UTF_16),
    (0, b"NVIDIA Tegra Profiler", "an Nsight Systems report; open it in Nsight Systems, or run `nsys stats` on it"),
    (
        0,
        b"SQLite format 3",
        "an SQLite database; run `nsys stats` on one from Nsight Systems, or have rocprof save a Chrome trace",
    ),
    (0, b"PERFILE2", "a recording of Linux's perf; open it with `perf report`"),
    (0, b"tr\xfdP", "a Tracy capture; open it in Tracy"),
    (0, b"\x80\x04\x95", "a Python pickle, such as PyTorch's memory snapshot; save a trace with `export_chrome_trace`"),
    (0, b"<", "HTML or XML, perhaps a web page that was downloaded in a file's place; name the profile itself"),
];

/// The rest of a sentence that starts "it is". `start` need not be the whole file.
pub(crate) fn describe(start: &[u8]) -> Option<&'static str> {
    if let Some(message) = start.strip_prefix(b"\x0a") {
        return describe_protobuf(message);
    }
    let has = |at: usize, signature: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(signature));
    let signed = SIGNATURES.iter().find(|&&(at, signature, _)| has(at, signature));
    signed.map(|&(.., description)| description)
}

/// XSpace, Perfetto and pprof all start with a message in field 1, and differ in what that holds.
fn describe_protobuf(mut message: &[u8]) -> Option<&'static str> {
    let len = prost::decode_length_delimiter(&mut message).ok()?;
    wire::fields(&message[..len.min(message.len())]).find_map(|field| match (field.number, field.payload) {
        (number::PLANE_NAME, Payload::Bytes(_)) => Some(None),
        // The units of a sample type.
        (2, Payload::Integer(_)) => Some(Some(PPROF)),
        // A packet's events from the kernel, its producer's user, and the many fields beyond a plane's.
        (1, Payload::Bytes(_)) | (3, Payload::Integer(_)) | (8.., _) => Some(Some(PERFETTO)),
        _ => None,
    })?
}
