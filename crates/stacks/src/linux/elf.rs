//! What one mapped file says of its code: how to unwind it, and what its functions are called.
//!
//! The tables are read and not mapped, since a file that is overwritten under a mapping ends the process. They
//! bypass the allocator, so that they do not count as the program's heap.

use std::ops::{Deref, Range};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use framehop::{ExplicitModuleSectionInfo, Module};
use gimli::{BaseAddresses, EhFrame, EhFrameHdr, NativeEndian, UnwindSection};
use object::read::elf::{ElfFile64, ProgramHeader, Sym};
use object::{Endianness, Object, ObjectSection, ReadCache, ReadRef, elf};
use tracewright_process::internal::Pages;

use super::maps::Mapping;

/// Under a limit on address space, a table must leave the host this much.
const HEADROOM_BYTES: usize = 32 << 20;

/// One section of a file.
#[derive(Clone, Debug, Default)]
pub(super) struct Table(Option<Arc<Pages<u8>>>);

impl Deref for Table {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_deref().map_or(&[], |pages| pages)
    }
}

/// The addresses here are the file's own. Adding `bias` gives those in the process.
#[derive(Debug)]
pub(super) struct Image {
    pub(super) bias: u64,
    /// `.eh_frame_hdr` and `.eh_frame`, each with its address.
    index: Option<(u64, Table)>,
    frames: Option<(u64, Table)>,
    /// In order of address.
    symbols: Vec<Symbol>,
    symbol_names: Option<Table>,
    /// Whether it has only the symbols that it exports.
    pub(super) is_stripped: bool,
}

#[derive(Debug)]
struct Symbol {
    addresses: Range<u64>,
    name: u32,
}

impl Image {
    /// `None` if the mapping is not of an ELF file that can be read.
    pub(super) fn of(mapping: &Mapping) -> Option<Self> {
        if mapping.is_vdso() {
            let code = vdso(mapping);
            let copy =
                |to: &mut [u8], at| code.read_bytes_at(at, to.len() as u64).ok().map(|from| to.copy_from_slice(from));
            return Self::parse(code, copy, mapping);
        }
        let file = mapping.open()?;
        Self::parse(&ReadCache::new(&file), |to, at| file.read_exact_at(to, at).ok(), mapping)
    }

    /// `read` fills a buffer from an offset in `data`.
    fn parse<'d>(
        data: impl ReadRef<'d>,
        read: impl Fn(&mut [u8], u64) -> Option<()>,
        mapping: &Mapping,
    ) -> Option<Self> {
        let file = ElfFile64::<Endianness, _>::parse(data).ok()?;
        let endian = file.endian();
        let mapped = mapping.file_offset..mapping.file_offset + (mapping.addresses.end - mapping.addresses.start);
        let segment = file.elf_program_headers().iter().find(|segment| {
            let (offset, len) = segment.file_range(endian);
            let is_code = segment.p_type(endian) == elf::PT_LOAD && segment.p_flags(endian).contains(elf::PF_X);
            is_code && offset < mapped.end && mapped.start < offset.saturating_add(len)
        })?;
        let first_address = segment.p_vaddr(endian).wrapping_add(mapped.start).wrapping_sub(segment.p_offset(endian));

        let is_stripped = file.elf_symbol_table().is_empty();
        let table = if is_stripped { file.elf_dynamic_symbol_table() } else { file.elf_symbol_table() };
        let functions = table.iter().filter(|symbol| symbol.st_type() == elf::STT_FUNC && symbol.st_size(endian) > 0);
        let mut symbols: Vec<_> = functions
            .map(|symbol| {
                let start = symbol.st_value(endian);
                Symbol { addresses: start..start.saturating_add(symbol.st_size(endian)), name: symbol.st_name(endian) }
            })
            .collect();
        symbols.sort_unstable_by_key(|symbol| symbol.addresses.start);
        let load = |range: Option<(u64, u64)>| {
            let (offset, len) = range?;
            let mut pages = Pages::new(len.try_into().ok()?, HEADROOM_BYTES)?;
            read(&mut pages, offset).map(|()| Table(Some(Arc::new(pages))))
        };
        let section =
            |name| file.section_by_name(name).and_then(|found| Some((found.address(), load(found.file_range())?)));
        Some(Self {
            bias: mapping.addresses.start.wrapping_sub(first_address),
            index: section(".eh_frame_hdr"),
            frames: section(".eh_frame"),
            symbols,
            symbol_names: load(file.section_by_index(table.string_section()).ok().and_then(|found| found.file_range())),
            is_stripped,
        })
    }

    pub(super) fn for_unwinding(&self, mapping: &Mapping) -> Module<Table> {
        let addresses = |section: &Option<(u64, Table)>| {
            section.as_ref().map(|(address, data)| *address..address.saturating_add(data.len() as u64))
        };
        let data = |section: &Option<(u64, Table)>| section.as_ref().map(|(_, data)| data.clone());
        let sections = ExplicitModuleSectionInfo {
            eh_frame_hdr_svma: addresses(&self.index),
            eh_frame_hdr: data(&self.index),
            eh_frame_svma: addresses(&self.frames),
            eh_frame: data(&self.frames),
            ..ExplicitModuleSectionInfo::default()
        };
        Module::new(String::new(), mapping.addresses.clone(), self.bias, sections)
    }

    /// The name of the function at an address, as its source spells it.
    pub(super) fn function_at(&self, address: u64) -> Option<String> {
        let before = &self.symbols[..self.symbols.partition_point(|symbol| symbol.addresses.start <= address)];
        let start = before.last().filter(|symbol| symbol.addresses.contains(&address))?.addresses.start;
        // Of several names for one function, such as `__libc_read` and `read`, the shortest is the one that people know.
        let aliases = before.iter().rev().take_while(|symbol| symbol.addresses.start == start);
        let names = aliases.filter_map(|symbol| {
            self.symbol_names.as_ref()?.get(symbol.name as usize..)?.split(|&byte| byte == 0).next()
        });
        let name = names.filter(|name| !name.is_empty()).min_by_key(|name| (name.len(), *name))?;
        Some(demangled(&String::from_utf8_lossy(name)))
    }

    /// Where the function at an address starts, by the tables for unwinding, which a stripped file still has.
    pub(super) fn function_start(&self, address: u64) -> Option<u64> {
        let ((index_address, index), (frames_address, frames)) = self.index.as_ref().zip(self.frames.as_ref())?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(*index_address).set_eh_frame(*frames_address);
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

/// Rust's names lose their hashes, and C++'s their parameters, so the copies of a generic function go by one name.
fn demangled(name: &str) -> String {
    let of_cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        cpp_demangle::Symbol::new(name).ok()?.demangle_with_options(&options).ok()
    };
    match rustc_demangle::try_demangle(name) {
        Ok(rust) => format!("{rust:#}"),
        Err(_) => name.starts_with("_Z").then(of_cpp).flatten().unwrap_or_else(|| name.into()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_spelled_as_in_their_source() {
        let mangled = ["_ZN5model6matmul17h0123456789abcdefE.llvm.42", "_ZN4dnnl4gemmEiPf", "read", "f"];
        assert_eq!(mangled.map(super::demangled), ["model::matmul", "dnnl::gemm", "read", "f"]);
    }
}
