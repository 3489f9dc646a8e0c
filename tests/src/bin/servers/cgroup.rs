//! A child of this process's cgroup, in which the server can be given a CPU quota.

use std::path::{Path, PathBuf};
use std::{fs, process};

use anyhow::{Context, Result, ensure};

/// The kernel's default period.
const PERIOD_MICROS: u32 = 100_000;

pub struct Cgroup {
    folder: PathBuf,
    is_version_1: bool,
}

impl Cgroup {
    pub fn create() -> Result<Self> {
        let groups = fs::read_to_string("/proc/self/cgroup")?;
        let own = |controller| {
            let mut lines = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
            lines.find(|(controllers, _)| controllers.split(',').any(|name| name == controller)).map(|(_, group)| group)
        };
        let (hierarchy, group) =
            own("cpu").map(|group| ("cpu", group)).or(own("").map(|group| ("", group))).context("no cgroup")?;
        let parent = Path::new("/sys/fs/cgroup").join(hierarchy).join(group.trim_start_matches('/'));
        let folder = parent.join(format!("tracewright-causes-{}", process::id()));
        fs::create_dir(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let cgroup = Self { folder, is_version_1: !hierarchy.is_empty() };
        ensure!(cgroup.quota_file().exists(), "{} does not pass on the cpu controller", parent.display());
        Ok(cgroup)
    }

    pub fn take_in(&self, process: u32) -> Result<()> {
        fs::write(self.folder.join("cgroup.procs"), process.to_string())
            .context("cannot move a process into the cgroup")
    }

    /// `None` lifts the quota.
    pub fn limit(&self, cpus: Option<f64>) -> Result<()> {
        let unlimited = if self.is_version_1 { "-1" } else { "max" };
        let quota = cpus.map_or(unlimited.into(), |cpus| format!("{:.0}", cpus * f64::from(PERIOD_MICROS)));
        Ok(fs::write(self.quota_file(), quota)?)
    }

    fn quota_file(&self) -> PathBuf {
        self.folder.join(if self.is_version_1 { "cpu.cfs_quota_us" } else { "cpu.max" })
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // A cgroup with a process in it cannot be removed.
        let _ = fs::write(self.folder.with_file_name("cgroup.procs"), process::id().to_string());
        let _ = fs::remove_dir(&self.folder);
    }
}
