//! How much memory there is to be had.

use std::fs::read_to_string;
use std::path::Path;

use memmap2::MmapMut;

use crate::error::{Error, Result, require};

/// Ruby itself needs about this much, so a smaller filter is not worth the system calls.
const ALWAYS_FITS: u64 = 16 << 20;

/// The system may grant more memory than it has, and kill the process when that is used.
pub fn check_fits(bytes: u64) -> Result<()> {
    let fits = bytes < ALWAYS_FITS || bytes <= installed().min(group_limit(Path::new("/")));
    require(fits, Error::LargerThanMemory { bytes })
}

/// For threads and libraries that abort or panic if they cannot get their memory.
pub fn check_available(bytes: usize) -> Result<()> {
    let trial = MmapMut::map_anon(bytes);
    require(trial.is_ok(), out_of_memory(bytes))
}

/// Makes room for `more` items, or fails where `Vec::reserve` would abort.
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    let bytes = (items.len() + more) * size_of::<T>();
    items.try_reserve(more).map_err(|_| out_of_memory(bytes))
}

/// Lengthens `items` to at least `len`.
pub fn lengthen<T: Default + Clone>(items: &mut Vec<T>, len: usize) -> Result<()> {
    if let Some(more @ 1..) = len.checked_sub(items.len()) {
        reserve(items, more)?;
        items.resize(len, T::default());
    }
    Ok(())
}

pub fn append(bytes: &mut Vec<u8>, more: &[u8]) -> Result<()> {
    reserve(bytes, more.len())?;
    bytes.extend_from_slice(more);
    Ok(())
}

pub fn out_of_memory(bytes: usize) -> Error {
    let bytes = bytes as u64;
    Error::OutOfMemory { bytes }
}

fn installed() -> u64 {
    // SAFETY: `sysconf` only reads a setting.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    (pages as u64).saturating_mul(rustix::param::page_size() as u64)
}

/// The lowest limit of this process's control groups, of either version, and their ancestors.
/// A container may see only the last of those, as its root.
fn group_limit(root: &Path) -> u64 {
    let groups = read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, name) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|it| it == "memory") => {
                ("sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let read = |group| read_to_string(root.join(mount).join(group).join(name)).ok();
        let texts = Path::new(group).ancestors().filter_map(read);
        texts.filter_map(|text| text.trim().parse().ok()).min()
    };
    let limits = groups.lines().filter_map(limit_of);
    limits.min().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_with(groups: &str, limits: &[(&str, &str)]) -> u64 {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text| {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        write("proc/self/cgroup", groups);
        for (name, text) in limits {
            write(&format!("sys/fs/cgroup/{name}"), text);
        }
        group_limit(root.path())
    }

    #[test]
    fn the_lowest_limit_of_nested_groups_counts() {
        let limits = [
            ("a/memory.max", "700\n"),
            ("a/b/memory.max", "900\n"),
            ("a/b/c/memory.max", "max\n"),
            ("other/memory.max", "1\n"),
        ];
        assert_eq!(limit_with("0::/a/b/c\n", &limits), 700);
        assert_eq!(limit_with("0::/\n", &limits), u64::MAX);
        assert_eq!(limit_with("0::/\n", &[("memory.max", "5\n")]), 5);
    }

    #[test]
    fn version_1_counts_where_a_container_sees_only_its_own_group() {
        let groups = "5:cpu,cpuacct:/other\n4:memory:/docker/1f\n0::/\n";
        let limits = [
            ("memory/memory.limit_in_bytes", "800\n"),
            ("memory/other/memory.limit_in_bytes", "1\n"),
        ];
        assert_eq!(limit_with(groups, &limits), 800);
    }
}
