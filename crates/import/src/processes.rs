//! Which of a trace's processes stand for devices, going by their names and labels.

use std::fmt;

use crate::names::{Names, is_tensorflow_1s};

/// The kinds of device whose names do not end in `PU`, as `GPU` and `NPU` do.
const OTHER_KINDS: [&str; 5] = ["MTIA", "MLU", "GCU", "DCU", "MUSA"];
const ASCEND: &str = "Ascend Hardware";
/// The processes in which Ascend's profiler shows the device's time again.
const ASCENDS_VIEWS: [&str; 3] = ["Overlap Analysis", "HCCL", "Communication"];

/// Such as GPU 0.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Device {
    pub(crate) kind: String,
    pub(crate) id: String,
}

/// What the spans of a device's process are.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Content {
    /// Work, with a stream for each thread.
    Streams,
    /// The work of the one stream that has this name.
    Stream(String),
    /// The work of other processes again. It stands in for those if the trace has none.
    Repeat,
    /// Spans of a category that is not known, on a row that Kineto has for a device. They too stand in for its work.
    Unknown,
    /// Anything else that is said of the device, which is never work.
    View,
}

impl Device {
    pub(crate) fn new(kind: &str, id: &str) -> Self {
        Self { kind: kind.into(), id: id.into() }
    }

    pub(crate) fn plane(&self) -> String {
        format!("/device:{}:{}", self.kind, self.id)
    }

    /// Reads the start of a text such as `GPU0` or `GPU 1 Counters`, and gives the rest.
    fn at_start_of(text: &str) -> Option<(Self, &str)> {
        let (kind, rest) = text.split_at(text.find(|letter: char| !letter.is_ascii_uppercase())?);
        let is_device = (kind.len() == 3 && kind.ends_with("PU") && kind != "CPU") || OTHER_KINDS.contains(&kind);
        let (number, rest) = leading_digits(rest.trim_start_matches([' ', ':', '_', '#', '-']))?;
        is_device.then(|| (Self::new(kind, number), rest))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.id)
    }
}

/// What one trace's names say.
pub(crate) struct Processes<'a> {
    names: &'a Names,
    /// The device that Ascend's other processes are about, if they do not say.
    ascend: Option<Device>,
    is_rocprofs: bool,
}

impl<'a> Processes<'a> {
    pub(crate) fn of(names: &'a Names) -> Self {
        let all = || names.named_processes().map(|process| names.process(process));
        let of_ascend = all().filter(|[name, _]| name.starts_with(ASCEND));
        let ascend = of_ascend.map(|[_, label]| labelled(label).unwrap_or_else(|| Device::new("NPU", "0"))).min();
        Self { names, ascend, is_rocprofs: all().any(|[name, _]| matches!(name, "CPU HIP API" | "CPU HSA API")) }
    }

    /// `None` for a process of the host, and for one whose names do not say.
    pub(crate) fn device(&self, process: &str) -> Option<(Device, Content)> {
        let [name, label] = self.names.process(process);
        if is_tensorflow_1s(name) {
            return of_tensorflow_1(name);
        }
        if let Some(ascend) = &self.ascend {
            let device = labelled(label).unwrap_or_else(|| ascend.clone());
            if name.starts_with(ASCEND) {
                return Some((device, Content::Streams));
            } else if label.starts_with("NPU") || ASCENDS_VIEWS.iter().any(|view| name.starts_with(view)) {
                return Some((device, Content::View));
            }
        }
        if self.is_rocprofs && name == "COPY" {
            return Some((Device::new("GPU", "0"), Content::Stream("copies".into())));
        } else if self.is_rocprofs
            && let Some(number) = name.strip_prefix("GPU Barriers")
        {
            return Some((Device::new("GPU", number), Content::View));
        }
        match (labelled(label), Device::at_start_of(name)) {
            (Some(device), _) => Some((device, Content::Unknown)),
            (None, Some((device, "" | " Counters"))) => Some((device, Content::Streams)),
            _ => None,
        }
    }

    /// Whether a process's name or label says that it is the host's.
    pub(crate) fn is_hosts(&self, process: &str) -> bool {
        let [name, label] = self.names.process(process);
        label.starts_with("CPU") || name.starts_with("CPU") || name.contains("/host:") || is_tensorflow_1s(name)
    }

    /// Whether a process's name hints at a device without naming one.
    pub(crate) fn may_be_device(&self, process: &str) -> bool {
        let [name, label] = self.names.process(process).map(str::to_ascii_lowercase);
        let hints = ["gpu", "npu", "tpu", "xpu", "hpu", "device", "accelerator", "hardware"];
        let mut words = [&name, &label].into_iter().flat_map(|text| text.split(|letter: char| !letter.is_alphabetic()));
        words.any(|word| hints.contains(&word))
    }
}

fn labelled(label: &str) -> Option<Device> {
    Device::at_start_of(label).map(|(device, _)| device)
}

/// A name that starts with a job, as `/job:localhost/replica:0/task:0/device:GPU:0` does, is the host's scheduling.
fn of_tensorflow_1(name: &str) -> Option<(Device, Content)> {
    let name = name.to_ascii_uppercase();
    let (device, rest) = Device::at_start_of(name.strip_prefix("/DEVICE:").or(name.strip_prefix('/'))?)?;
    match rest.split_once("/STREAM").and_then(|(_, stream)| leading_digits(stream.get(1..)?)) {
        Some((stream, _)) => Some((device, Content::Stream(stream.into()))),
        None if rest.starts_with('/') => Some((device, Content::Repeat)),
        None => None,
    }
}

/// The digits that a text starts with, if any, and the rest.
pub(crate) fn leading_digits(text: &str) -> Option<(&str, &str)> {
    let rest = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    (rest.len() < text.len()).then(|| (&text[..text.len() - rest.len()], rest))
}
