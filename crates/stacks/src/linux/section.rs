//! A copy of one section of an ELF file.
//!
//! Sections are read and not mapped, since a file that is overwritten under a mapping ends the process. They bypass the
//! allocator, so that they do not count as the program's heap.

use std::ops::Deref;
use std::sync::Arc;

use object::ObjectSection;
use tracewright_process::internal::Pages;

/// Under a limit on address space, a section must leave the host this much.
const HEADROOM_BYTES: usize = 32 << 20;

/// Fills a buffer from an offset in a file.
pub(super) type ReadAt<'a> = &'a dyn Fn(&mut [u8], u64) -> Option<()>;

#[derive(Clone, Debug, Default)]
pub(super) struct Section {
    /// The file's own address for it.
    pub(super) address: u64,
    pages: Option<Arc<Pages<u8>>>,
}

impl Section {
    /// `None` if the file lacks its content, or there is no memory for it.
    pub(super) fn read<'d>(section: &impl ObjectSection<'d>, read_at: ReadAt<'_>) -> Option<Self> {
        let (offset, len) = section.file_range()?;
        let mut pages = Pages::new(len.try_into().ok()?, HEADROOM_BYTES)?;
        read_at(&mut pages, offset).map(|()| Self { address: section.address(), pages: Some(Arc::new(pages)) })
    }
}

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.pages.as_deref().map_or(&[], |pages| pages)
    }
}
