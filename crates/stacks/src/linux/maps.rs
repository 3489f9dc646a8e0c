//! Where code and stacks are mapped, by the kernel's account.

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MAPS: &str = "/proc/self/maps";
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
        let maps = fs::read(MAPS).unwrap_or_default();
        maps.split(|&byte| byte == b'\n').filter_map(Self::parse).collect()
    }

    /// A line such as `7f00-7f80 r-xp 00026000 fe:00 1234    /usr/lib/libc.so.6`.
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (addresses, _, offset) = (text()?, text().filter(|rights| rights.contains('x'))?, text()?);
        let (_device, inode) = (text()?, text()?.parse().ok()?);
        let path = OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into();
        Some(Self { addresses: range(addresses)?, file_offset: hex(offset)?, inode, path })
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

    /// Whether this is the same code, even if its file has been deleted since.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (&self.addresses, self.file_offset, self.inode, self.name())
            == (&other.addresses, other.file_offset, other.inode, other.name())
    }
}

/// The writable mappings that have an inaccessible one right below them, as a thread's stack has. In order of address.
pub(super) struct GuardedRegions(Vec<Range<u64>>);

impl GuardedRegions {
    pub(super) fn read() -> Self {
        let (mut regions, mut end_of_guard) = (Vec::new(), None);
        for line in String::from_utf8_lossy(&fs::read(MAPS).unwrap_or_default()).lines() {
            let Some((Some(addresses), rights)) = line.split_once(' ').map(|(first, rest)| (range(first), rest)) else {
                continue;
            };
            if rights.starts_with("---") {
                end_of_guard = Some(addresses.end);
            } else if rights.starts_with("rw") && end_of_guard == Some(addresses.start) {
                regions.push(addresses);
            }
        }
        Self(regions)
    }

    pub(super) fn around(&self, address: u64) -> Option<&Range<u64>> {
        self.0.get(self.0.partition_point(|region| region.end <= address)).filter(|region| region.contains(&address))
    }
}

fn range(text: &str) -> Option<Range<u64>> {
    let (start, end) = text.split_once('-')?;
    Some(hex(start)?..hex(end)?)
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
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
