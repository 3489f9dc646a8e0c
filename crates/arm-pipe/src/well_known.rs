//! The labels and event classes that give a timeline its meaning.
//!
//! A receiver must go by their text, since Arm NN's hashes differ between platforms.

use tracewright_guid::StaticGuid;

use crate::Message;

/// A text with its GUID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Label {
    /// The text.
    pub text: &'static str,
    /// Its hash.
    pub guid: StaticGuid,
}

macro_rules! labels {
    ($($(#[$doc:meta])* $name:ident = $text:literal;)+) => {
        $($(#[$doc])* pub const $name: Label = Label { text: $text, guid: StaticGuid::of($text) };)+
        const LABELS: &[Label] = &[$($name),+];
    };
}

labels! {
    /// The attribute of an entity's name.
    NAME = "name";
    /// The attribute of its type.
    TYPE = "type";
    /// The attribute of its position.
    INDEX = "index";
    /// The attribute of a workload's backend.
    BACKEND_ID = "backendId";
    /// The tail is a part of the head.
    CHILD = "child";
    /// The tail is one run of the head.
    EXECUTION_OF = "execution_of";
    /// The attribute of a network's process.
    PROCESS_ID = "processId";
    /// The type of a layer.
    LAYER = "layer";
    /// The type of a layer's code on one backend.
    WORKLOAD = "workload";
    /// The type of a network.
    NETWORK = "network";
    /// The head is an input of the tail.
    CONNECTION = "connection";
    /// The type of one run of a network.
    INFERENCE = "inference";
    /// The type of one run of a workload.
    WORKLOAD_EXECUTION = "workload_execution";
    /// The name of [`START_CLASS`].
    START_OF_LIFE = "start_of_life";
    /// The name of [`END_CLASS`].
    END_OF_LIFE = "end_of_life";
}

/// Tracewright's own attribute, which is declared where it is used. Its text is how many packets
/// the client has dropped since it last said so, and each such report has a new entity.
pub const DROPPED_PACKETS: Label = Label { text: "droppedPackets", guid: StaticGuid::of("droppedPackets") };

/// The name that Arm NN gives a layer without one.
pub const UNNAMED_LAYER: &str = "<Unnamed>";

/// The class of the event that an entity begins with.
pub const START_CLASS: StaticGuid = StaticGuid::of("ARMNN_PROFILING_SOL");
/// The class of the event that it ends with.
pub const END_CLASS: StaticGuid = StaticGuid::of("ARMNN_PROFILING_EOL");

/// The declarations of all that are Arm NN's, as it sends them.
pub fn messages() -> Vec<Message> {
    let declare = |label: &Label| {
        let class =
            [(START_OF_LIFE, START_CLASS), (END_OF_LIFE, END_CLASS)].into_iter().find(|(name, _)| name == label);
        let class = class.map(|(name, class)| Message::EventClass { guid: class.into(), name: name.guid.into() });
        [Message::Label { guid: label.guid.into(), text: label.text.into() }].into_iter().chain(class)
    };
    LABELS.iter().flat_map(declare).collect()
}
