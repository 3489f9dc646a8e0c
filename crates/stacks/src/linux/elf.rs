//! What one mapped file says of its code: how to unwind it, and where its functions are.

use std::ops::Range;
use std::os::unix::fs::FileExt;

use framehop::{ExplicitModuleSectionInfo, Module};
use gimli::{BaseAddresses, EhFrame, EhFrameHdr, NativeEndian, UnwindSection};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ReadCache, ReadRef, elf};

use super::loader;
use super::maps::Mapping;
use super::section::{ReadAt, Section};
use super::symbols::Symbols;

/// The addresses here are the file's own. Adding `bias` gives those in the process.
#[derive(Debug)]
pub(super) struct Image {
    pub(super) bias: u64,
    pub(super) symbols: Symbols,
    pub(super) fingerprint: u64,
    /// `.eh_frame_hdr` and `.eh_frame`.
    index: Option<Section>,
    frames: Option<Section>,
}

impl Image {
    /// `None` if the mapping is not of an ELF file that can be read.
    pub(super) fn of(mapping: &Mapping) -> Option<Self> {
        if mapping.is_vdso() {
            let code = vdso(mapping);
            let copy =
                |to: &mut [u8], at| code.read_bytes_at(at, to.len() as u64).ok().map(|from| to.copy_from_slice(from));
            return Self::parse(code, &copy, mapping);
        }
        let file = mapping.open()?;
        Self::parse(&ReadCache::new(&file), &|to, at| file.read_exact_at(to, at).ok(), mapping)
    }

    fn parse<'d>(data: impl ReadRef<'d>, read_at: ReadAt<'_>, mapping: &Mapping) -> Option<Self> {
        let file = ElfFile64::<Endianness, _>::parse(data).ok()?;
        let endian = file.endian();
        let mapped = mapping.file_offset..mapping.file_offset + (mapping.addresses.end - mapping.addresses.start);
        let segment = file.elf_program_headers().iter().find(|segment| {
            let (offset, len) = segment.file_range(endian);
            let is_code = segment.p_type(endian) == elf::PT_LOAD && segment.p_flags(endian).contains(elf::PF_X);
            is_code && offset < mapped.end && mapped.start < offset.saturating_add(len)
        })?;
        let first_address = segment.p_vaddr(endian).wrapping_add(mapped.start).wrapping_sub(segment.p_offset(endian));
        let section = |name| Section::read(&file.section_by_name(name)?, read_at);
        let mut start = [0; loader::FINGERPRINT_BYTES];
        read_at(&mut start, 0)?;
        Some(Self {
            fingerprint: loader::fingerprint(&start),
            bias: mapping.addresses.start.wrapping_sub(first_address),
            symbols: Symbols::of(&file, read_at, &mapping.path),
            index: section(".eh_frame_hdr"),
            frames: section(".eh_frame"),
        })
    }

    pub(super) fn for_unwinding(&self, mapping: &Mapping) -> Module<Section> {
        let addresses = |section: &Section| section.address..section.address.saturating_add(section.len() as u64);
        let sections = ExplicitModuleSectionInfo {
            eh_frame_hdr_svma: self.index.as_ref().map(addresses),
            eh_frame_hdr: self.index.clone(),
            eh_frame_svma: self.frames.as_ref().map(addresses),
            eh_frame: self.frames.clone(),
            ..ExplicitModuleSectionInfo::default()
        };
        Module::new(String::new(), mapping.addresses.clone(), self.bias, sections)
    }

    /// Where the function at an address starts, by the tables for unwinding, which a stripped file still has.
    pub(super) fn function_start(&self, address: u64) -> Option<u64> {
        let (index, frames) = self.index.as_ref().zip(self.frames.as_ref())?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.address).set_eh_frame(frames.address);
        let index = EhFrameHdr::new(index, NativeEndian).parse(&bases, 8).ok()?;
        let frames = EhFrame::new(frames, NativeEndian);
        let entry = index.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset).ok()?;
        Some(entry.initial_address())
    }
}

/// The kernel's own small library, which is a whole ELF file in memory.
#[allow(unsafe_code)]
fn vdso(mapping: &Mapping) -> &'static [u8] {
    let Range { start, end } = mapping.addresses;
    // SAFETY: the kernel keeps it mapped, readable and unchanged for as long as the process runs.
    unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start as usize), (end - start) as usize) }
}
