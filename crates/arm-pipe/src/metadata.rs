use crate::bytes::{Reader, Writer, up_to_nul};
use crate::error::Problem;
use crate::{EncodeError, PacketKind, USUAL_PACKET_BYTES};

pub(crate) const MAGIC: u32 = 0x4549_5434;
pub(crate) const MAJOR_SHIFT: u32 = 22;
const VERSION_1: u32 = 1 << MAJOR_SHIFT;

/// A client's first packet, which it repeats until the server answers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// The protocol's version: `major << 22 | minor << 12 | patch`.
    pub version: u32,
    /// The size of the client's buffers.
    pub max_data_length: u32,
    /// The process's id.
    pub pid: u32,
    /// The name of the runtime.
    pub info: String,
    /// The hardware's version.
    pub hardware: String,
    /// The runtime's version.
    pub software: String,
    /// The process's name.
    pub process: String,
    /// Each header that the client knows, with its version.
    pub packet_versions: Vec<(u32, u32)>,
}

impl Metadata {
    /// That of a client that knows every packet at version 1.0.0, with empty texts.
    pub fn new(pid: u32, process: impl Into<String>) -> Self {
        Self {
            version: VERSION_1,
            max_data_length: USUAL_PACKET_BYTES as u32,
            pid,
            info: String::new(),
            hardware: String::new(),
            software: String::new(),
            process: process.into(),
            packet_versions: PacketKind::ALL.map(|(kind, _)| (kind as u32, VERSION_1)).into(),
        }
    }

    pub(crate) fn write(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        let body = writer.position();
        [MAGIC, self.version, self.max_data_length, self.pid].into_iter().for_each(|word| writer.u32(word));
        // For the four texts and the table. The last word stays 0.
        let offsets = writer.reserve(6);
        for (index, text) in [&self.info, &self.hardware, &self.software, &self.process].into_iter().enumerate() {
            writer.point_here(offsets + 4 * index, body);
            writer.nul_terminated(text)?;
        }
        writer.point_here(offsets + 16, body);
        writer.count(self.packet_versions.len())?;
        self.packet_versions.iter().flat_map(|&(header, version)| [header, version]).for_each(|word| writer.u32(word));
        Ok(())
    }

    pub(crate) fn read(body: Reader<'_>) -> Result<Self, Problem> {
        let mut head = body;
        if head.u32()? != MAGIC {
            return Err("its magic number is wrong");
        }
        let (version, max_data_length, pid) = (head.u32()?, head.u32()?, head.u32()?);
        let mut text = || Ok(up_to_nul(body.at(head.u32()?)?.rest));
        let (info, hardware, software, process) = (text()?, text()?, text()?, text()?);
        let mut table = body.at(head.u32()?)?;
        let packet_versions =
            (0..table.halves()?.0).map(|_| Ok((table.u32()?, table.u32()?))).collect::<Result<_, _>>()?;
        Ok(Self { version, max_data_length, pid, info, hardware, software, process, packet_versions })
    }
}
