//! The names of one file's functions, from its own symbols or from a debug file that has been split off it.

use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, Sym, SymbolTable};
use object::{Endianness, Object, ReadCache, ReadRef, elf};

use super::section::{ReadAt, Section};

const SYSTEM_DEBUG_FILES: &str = "/usr/lib/debug/.build-id";

#[derive(Debug, Default)]
pub(super) struct Symbols {
    /// In order of address, each with the offset of its name.
    functions: Vec<(Range<u64>, u32)>,
    names: Section,
    /// Whether there are only those that the file exports.
    pub(super) is_stripped: bool,
}

impl Symbols {
    /// `path` is where the file is.
    pub(super) fn of<'d, R: ReadRef<'d>>(
        file: &ElfFile64<'d, Endianness, R>,
        read_at: ReadAt<'_>,
        path: &Path,
    ) -> Self {
        let exported = || Self::read(file, file.elf_dynamic_symbol_table(), read_at).unwrap_or_default();
        let all = Self::read(file, file.elf_symbol_table(), read_at).or_else(|| Self::of_debug_file(file, path));
        all.unwrap_or_else(|| Self { is_stripped: true, ..exported() })
    }

    fn read<'d, R: ReadRef<'d>>(
        file: &ElfFile64<'d, Endianness, R>,
        table: &SymbolTable<'d, elf::FileHeader64<Endianness>, R>,
        read_at: ReadAt<'_>,
    ) -> Option<Self> {
        let (endian, mut functions) = (file.endian(), Vec::new());
        let names = Section::read(&file.section_by_index(table.string_section()).ok()?, read_at)?;
        functions.try_reserve_exact(table.len()).ok()?;
        for symbol in table.iter().filter(|symbol| symbol.st_type() == elf::STT_FUNC && symbol.st_size(endian) > 0) {
            let start = symbol.st_value(endian);
            functions.push((start..start.saturating_add(symbol.st_size(endian)), symbol.st_name(endian)));
        }
        functions.shrink_to_fit();
        functions.sort_unstable_by_key(|(addresses, _)| addresses.start);
        (!functions.is_empty()).then_some(Self { functions, names, is_stripped: false })
    }

    /// It is looked for where debuggers look: among the system's by the build's id, and beside the file by its link.
    fn of_debug_file<'d>(file: &impl Object<'d>, path: &Path) -> Option<Self> {
        let id = file.build_id().ok()??;
        let digits: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        let (folder, name) = digits.split_at_checked(2)?;
        let linked = file.gnu_debuglink().ok().flatten().map(|(name, _)| path.with_file_name(OsStr::from_bytes(name)));
        let mut places =
            [PathBuf::from(format!("{SYSTEM_DEBUG_FILES}/{folder}/{name}.debug"))].into_iter().chain(linked);
        places.find_map(|place| {
            let opened = place.is_file().then(|| File::open(place).ok())??;
            let cache = ReadCache::new(&opened);
            let debug =
                ElfFile64::<Endianness, _>::parse(&cache).ok().filter(|debug| debug.build_id() == Ok(Some(id)))?;
            Self::read(&debug, debug.elf_symbol_table(), &|to, at| opened.read_exact_at(to, at).ok())
        })
    }

    /// The name of the function at one of the file's own addresses, as its source spells it.
    pub(super) fn function_at(&self, address: u64) -> Option<String> {
        let before = &self.functions[..self.functions.partition_point(|(addresses, _)| addresses.start <= address)];
        let (found, _) = before.last().filter(|(addresses, _)| addresses.contains(&address))?;
        // Of several names for one function, such as `__libc_read` and `read`, the shortest is the one that people
        // know. A version may follow a name, after an `@`.
        let aliases = before.iter().rev().take_while(|(addresses, _)| addresses.start == found.start);
        let names =
            aliases.filter_map(|&(_, at)| self.names.get(at as usize..)?.split(|byte| b"\0@".contains(byte)).next());
        let name = names.filter(|name| !name.is_empty()).min_by_key(|name| (name.len(), *name))?;
        Some(demangled(&String::from_utf8_lossy(name)))
    }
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
