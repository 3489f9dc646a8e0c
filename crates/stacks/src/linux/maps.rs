//! Where code is mapped, by the kernel's account. The dynamic loader's own list has a lock, which a `dlopen` or a
//! `fork` could find taken.

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const PROGRAM: &str = "/proc/self/exe";
const DELETED: &str = " (deleted)";

/// One executable mapping.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Mapping {
    pub(super) addresses: Range<u64>,
    pub(super) file_offset: u64,
    inode: u64,
    /// A file's path, a name in brackets, or nothing.
    pub(super) path: PathBuf,
}

impl Mapping {
    pub(super) fn all() -> Vec<Self> {
        let maps = fs::read("/proc/self/maps").unwrap_or_default();
        maps.split(|&byte| byte == b'\n').filter_map(Self::parse).collect()
    }

    /// A line such as `7f00-7f80 r-xp 00026000 fe:00 1234    /usr/lib/libc.so.6`.
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (addresses, _, offset) = (text()?, text().filter(|rights| rights.contains('x'))?, text()?);
        let (_device, inode) = (text()?, text()?.parse().ok()?);
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = addresses.split_once('-')?;
        let path = OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into();
        Some(Self { addresses: hex(start)?..hex(end)?, file_offset: hex(offset)?, inode, path })
    }

    /// The file's name, or `None` for code that was made at run time.
    pub(super) fn name(&self) -> Option<String> {
        Some(self.path.file_name()?.to_string_lossy().trim_end_matches(DELETED).into())
    }

    pub(super) fn is_vdso(&self) -> bool {
        self.path == Path::new("[vdso]")
    }

    pub(super) fn is_program(&self) -> bool {
        fs::read_link(PROGRAM).is_ok_and(|program| program == self.path)
    }

    /// The program's own file opens even after a deployment has replaced it.
    pub(super) fn open(&self) -> Option<fs::File> {
        let path = if self.is_program() { Path::new(PROGRAM) } else { &self.path };
        fs::metadata(path).is_ok_and(|file| path.is_absolute() && file.is_file()).then(|| fs::File::open(path).ok())?
    }

    /// Whether the kernel still has this file at these addresses. It is far cheaper to ask than reading all mappings.
    pub(super) fn is_confirmed(&self) -> bool {
        let Range { start, end } = self.addresses;
        fs::read_link(format!("/proc/self/map_files/{start:x}-{end:x}")).is_ok_and(|path| path == self.path)
    }

    /// Whether this is the same code, even if its file has been deleted since.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (&self.addresses, self.file_offset, self.inode, self.name())
            == (&other.addresses, other.file_offset, other.inode, other.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_have_spaces_and_be_deleted_or_missing() {
        let line = b"7f00-7f80 r-xp 00026000 fe:00 12       /opt/my libs/lib \xff.so (deleted)";
        let mapping = Mapping::parse(line).unwrap();
        assert_eq!((&mapping.addresses, mapping.file_offset), (&(0x7f00..0x7f80), 0x26000));
        assert_eq!(mapping.name().as_deref(), Some("lib \u{fffd}.so"));
        assert_eq!(Mapping::parse(b"10-20 rwxp 00000000 00:00 0 ").unwrap().name(), None);
        assert_eq!(Mapping::parse(b"10-20 rw-p 00000000 00:00 0 "), None);
    }
}
