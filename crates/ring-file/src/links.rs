//! Ring files for a log folder on a network file system.
//!
//! A lost server raises SIGBUS in a process that has mapped one of its files. So the ring file is on a local disk, and
//! the log folder has a symbolic link to it. Once its process has died, a copy takes the link's place, so that other
//! machines can read it too.

use std::fs;
use std::path::Path;

use crate::dead::DeadRing;
use crate::error::ReadError;
use crate::names::{DRAFT_PREFIX, is_named_like_a_ring};

/// A link stays if its process lives, its file is on another machine, or the copy fails.
pub fn replace_links_of_dead_rings(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            let _ = replace(&entry.path());
        }
    }
}

fn replace(link: &Path) -> Result<(), ReadError> {
    let file = fs::read_link(link)?;
    if !is_named_like_a_ring(link) || file.file_name() != link.file_name() {
        return Ok(());
    }
    let ring = DeadRing::claim(&file)?;
    let draft = link.with_file_name(format!("{DRAFT_PREFIX}{}", link.file_stem().unwrap_or_default().display()));
    fs::copy(&file, &draft).and_then(|_| fs::rename(&draft, link)).inspect_err(|_| drop(fs::remove_file(&draft)))?;
    Ok(ring.remove()?)
}

#[cfg(all(test, target_os = "linux", not(tracewright_portable)))]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::create::create_with_link;
    use crate::dead::RingView;
    use crate::header::Owner;

    #[test]
    fn a_link_gives_way_to_its_file_once_the_owner_has_gone() {
        let (local, remote) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let owner = Owner {
            program: "worker".into(),
            description: Vec::new(),
            process: 7,
            host: "host".into(),
            clock: "tsc".into(),
            nanos_per_tick: 1.0,
            start: Default::default(),
            started: SystemTime::now(),
            is_sandboxed: false,
        };
        let ring = create_with_link(local.path(), remote.path(), 1 << 20, owner).unwrap();
        let link = ring.link.clone().unwrap();
        replace_links_of_dead_rings(remote.path());
        assert!(link.is_symlink() && RingView::open(&link).unwrap().is_in_use());

        let bytes = fs::read(&link).unwrap();
        drop(ring);
        replace_links_of_dead_rings(remote.path());
        assert!(!link.is_symlink() && fs::read(&link).unwrap() == bytes);
        assert_eq!([&local, &remote].map(|folder| fs::read_dir(folder).unwrap().count()), [0, 1]);
    }
}
