//! How long a CPU quota has held the process's cgroup back, and its limit on memory, in version 1 or 2 of cgroups.
//!
//! The quota may be on a cgroup above the process's own, as a pod's is, and each level counts only what its own
//! quota did. So every level that the process can see is watched, and read in each round once it has a quota.
//! A cgroup namespace hides the levels above. From Linux 6.6 on, the process's own level also says how long any held it back.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::files::KernelFile;

const MAX_LEVELS: usize = 8;

#[derive(Debug)]
pub(super) struct Cgroup {
    /// The process's folder in `/proc`.
    process: PathBuf,
    membership: Option<KernelFile>,
    /// What `membership` said when the levels were opened.
    known_membership: Option<String>,
    levels: Vec<Level>,
    unified_folder: Option<PathBuf>,
}

#[derive(Debug)]
struct Level {
    stat: KernelFile,
    throttled: Duration,
    has_quota: bool,
}

impl Cgroup {
    pub(super) fn find(process: &Path) -> Self {
        let membership = KernelFile::find(process.join("cgroup"));
        let known_membership = membership.as_ref().and_then(|file| file.read(|text| Some(text.into())));
        let [groups, mounts] = groups_and_mounts(process);
        let unified = locate(&groups, &mounts, "");
        let mut levels = Vec::new();
        if let Some((mount, folder)) = locate(&groups, &mounts, "cpu").as_ref().or(unified.as_ref()) {
            let visible = folder.ancestors().take_while(|level| level.starts_with(mount)).take(MAX_LEVELS);
            let files = visible.map(|level| level.join("cpu.stat")).chain([folder.join("cpu.stat.local")]);
            levels.extend(files.filter_map(Level::open));
        }
        let unified_folder = unified.map(|(_, folder)| folder);
        Self { process: process.into(), membership, known_membership, levels, unified_folder }
    }

    /// The process's folder in version 2, which has its pressure.
    pub(super) fn unified_folder(&self) -> Option<&Path> {
        self.unified_folder.as_deref()
    }

    /// The time throttled since the last reading, by the quotas that are known. `None` if it cannot be read.
    pub(super) fn read(&mut self) -> Option<Duration> {
        let with_quota = self.levels.iter_mut().filter(|level| level.has_quota);
        with_quota.filter_map(Level::read).max().or((!self.levels.is_empty()).then_some(Duration::ZERO))
    }

    /// Like [`read`](Self::read), after looking for a new quota or a move to another cgroup. `pause` is the time since the last reading.
    pub(super) fn review(&mut self, pause: Duration) -> Option<Duration> {
        let has_moved = |file: &KernelFile| file.read(|text| Some(Some(text) != self.known_membership.as_deref()));
        if self.membership.as_ref().and_then(has_moved) != Some(true) {
            return self.levels.iter_mut().filter_map(Level::read).max();
        }
        self.levels.clear();
        *self = Self::find(&self.process);
        // The new cgroup's total may be from before the move, and only the pause can have been the process's.
        self.levels.iter().map(|level| level.throttled.min(pause)).max()
    }
}

impl Level {
    fn open(file: PathBuf) -> Option<Self> {
        let mut level = Self { stat: KernelFile::find(file)?, throttled: Duration::ZERO, has_quota: false };
        // Version 2 has these figures only once the controller is turned on, which may be later.
        level.read();
        Some(level)
    }

    /// The time throttled since the last reading.
    fn read(&mut self) -> Option<Duration> {
        let (periods, throttled) = self.stat.read(|text| {
            let figure = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)?.trim().parse::<u64>().ok());
            let in_version_1 = figure("throttled_time ").map(Duration::from_nanos);
            Some((
                figure("nr_periods "),
                in_version_1.or_else(|| figure("throttled_usec ").map(Duration::from_micros))?,
            ))
        })?;
        self.has_quota = periods.map_or(!throttled.is_zero(), |periods| periods > 0);
        Some(throttled.saturating_sub(std::mem::replace(&mut self.throttled, throttled)))
    }
}

/// The least limit on memory among the process's cgroup and those above it, in bytes. It is read once.
pub fn memory_limit() -> usize {
    // A `fork` could copy a `OnceLock` while another thread fills it.
    static LIMIT: AtomicUsize = AtomicUsize::new(0);
    if LIMIT.load(Relaxed) == 0 {
        LIMIT.store(memory_limit_of(Path::new("/proc/self")).unwrap_or(usize::MAX), Relaxed);
    }
    LIMIT.load(Relaxed)
}

fn memory_limit_of(process: &Path) -> Option<usize> {
    let [groups, mounts] = groups_and_mounts(process);
    let (mount, folder) = locate(&groups, &mounts, "memory").or_else(|| locate(&groups, &mounts, ""))?;
    let levels = folder.ancestors().take_while(|level| level.starts_with(&mount));
    let files = levels.flat_map(|level| ["memory.max", "memory.limit_in_bytes"].map(|name| level.join(name)));
    files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

fn groups_and_mounts(process: &Path) -> [String; 2] {
    ["cgroup", "mountinfo"]
        .map(|name| String::from_utf8_lossy(&fs::read(process.join(name)).unwrap_or_default()).into_owned())
}

/// Where a controller's hierarchy is mounted, and the process's folder in it. Version 2 is the empty controller.
fn locate(groups: &str, mounts: &str, controller: &str) -> Option<(PathBuf, PathBuf)> {
    let names_it = |list: &str| list.split(',').any(|name| name == controller);
    let group = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        names_it(controllers).then_some(Path::new(group))
    })?;
    mounts.lines().find_map(|line| {
        let (mount, file_system) = line.split_once(" - ")?;
        let is_wanted = match file_system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => controller.is_empty(),
            ["cgroup", _, options] => names_it(options),
            _ => false,
        };
        // In a container, the mount's root may be the container's own cgroup.
        let mut fields = mount.split(' ').skip(3);
        let (root, mount) = (fields.next()?, Path::new(fields.next()?));
        Some((mount.into(), mount.join(group.strip_prefix(root).ok().filter(|_| is_wanted)?)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG_PAUSE: Duration = Duration::from_secs(1);

    fn write(root: &Path, file: &str, text: &str) {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), text.replace("ROOT", root.to_str().unwrap())).unwrap();
    }

    #[test]
    fn version_1_is_found_in_a_container_whose_mount_is_its_own_cgroup() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        write(root, "cgroup", "3:cpuset:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/\n");
        let mounts = "1 0 0:1 /docker/abc ROOT/set rw - cgroup cgroup rw,cpuset\n\
                      2 0 0:2 /docker/abc ROOT/cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n";
        write(root, "mountinfo", mounts);
        write(root, "cpu/cpu.stat", "nr_periods 5\nnr_throttled 1\nthrottled_time 1000\n");
        let mut cgroup = Cgroup::find(root);
        write(root, "cpu/cpu.stat", "nr_periods 6\nnr_throttled 2\nthrottled_time 70001000\n");
        assert_eq!([cgroup.read(), cgroup.read()], [70, 0].map(|millis| Some(Duration::from_millis(millis))));
    }

    #[test]
    fn version_2_follows_a_parents_quota_a_later_quota_and_a_move() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        let stat = |periods, micros| format!("usage_usec 9\nnr_periods {periods}\nthrottled_usec {micros}\n");
        write(root, "cgroup", "0::/pod/app\n");
        write(root, "mountinfo", "1 0 0:1 / ROOT/fs rw - cgroup2 cgroup2 rw\n");
        write(root, "fs/pod/app/cpu.stat", "usage_usec 9\n");
        write(root, "fs/pod/cpu.stat", &stat(0, 0));
        let mut cgroup = Cgroup::find(root);
        assert_eq!(cgroup.unified_folder(), Some(&*root.join("fs/pod/app")));

        write(root, "fs/pod/cpu.stat", &stat(1, 40_000));
        assert_eq!(cgroup.review(LONG_PAUSE), Some(Duration::from_millis(40)));
        write(root, "fs/pod/cpu.stat", &stat(2, 90_000));
        assert_eq!(cgroup.read(), Some(Duration::from_millis(50)));

        write(root, "fs/other/cpu.stat", &stat(900, 9_000_000));
        write(root, "cgroup", "0::/other\n");
        assert_eq!(cgroup.review(LONG_PAUSE), Some(LONG_PAUSE));
    }

    #[test]
    fn a_quota_above_a_namespace_shows_in_the_own_levels_local_figure() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        write(root, "cgroup", "0::/\n");
        write(root, "mountinfo", "1 0 0:1 / ROOT/fs rw - cgroup2 cgroup2 rw\n");
        write(root, "fs/cpu.stat", "nr_periods 0\nthrottled_usec 0\n");
        write(root, "fs/cpu.stat.local", "throttled_usec 1000\n");
        let mut cgroup = Cgroup::find(root);
        write(root, "fs/cpu.stat.local", "throttled_usec 71000\n");
        assert_eq!(cgroup.read(), Some(Duration::from_millis(70)));
    }

    #[test]
    fn the_limit_on_memory_is_the_least_of_all_levels() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        write(root, "cgroup", "0::/pod/app\n");
        write(
            root,
            "mountinfo",
            "1 0 0:1 / ROOT/fs rw - cgroup2 cgroup2 rw\n2 0 0:2 / ROOT/v1 rw - cgroup cgroup rw,memory\n",
        );
        write(root, "fs/pod/app/memory.max", "max\n");
        assert_eq!(memory_limit_of(root), None);
        write(root, "fs/pod/memory.max", "5000\n");
        write(root, "fs/memory.max", "9000\n");
        assert_eq!(memory_limit_of(root), Some(5000));

        write(root, "cgroup", "4:memory:/app\n0::/pod/app\n");
        write(root, "v1/app/memory.limit_in_bytes", "7000\n");
        assert_eq!(memory_limit_of(root), Some(7000));
    }

    #[test]
    fn without_cgroups_nothing_is_claimed() {
        let mut cgroup = Cgroup::find(tempfile::tempdir().unwrap().path());
        assert_eq!([cgroup.read(), cgroup.review(LONG_PAUSE)], [None, None]);
    }
}
