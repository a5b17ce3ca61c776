//! Linux.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use libc::{c_int, c_ulong, clockid_t};
use memmap2::{Advice, MmapMut, MmapOptions, MmapRaw};
use rustix::fs::{AtFlags, CWD, FallocateFlags, FlockOperation};
use rustix::io::{Errno, retry_on_intr};

use super::{FileSystem, Lock};
use crate::machine::fork::{self, ForkSafe};

/// Cannot be set, and counts the time that the machine is asleep.
pub const STEADY_CLOCK: clockid_t = libc::CLOCK_BOOTTIME;

/// A number that changes once a second, and takes a nanosecond or two to read.
#[inline(always)]
pub fn coarse_seconds() -> i64 {
    match cfg!(target_env = "gnu") {
        // SAFETY: it writes through no null pointer.
        true => unsafe { libc::time(std::ptr::null_mut()) },
        false => super::read_clock(libc::CLOCK_REALTIME_COARSE).tv_sec,
    }
}

/// Gives a name to a file that was made with none, where the system can.
pub fn link(file: &File, path: &Path) -> io::Result<()> {
    let source = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(
        CWD,
        source,
        CWD,
        path,
        AtFlags::SYMLINK_FOLLOW,
    )?)
}

/// The same bytes in all processes whose steady clocks started together.
pub fn describe_boot() -> Option<Vec<u8>> {
    let boot = fs::read("/proc/sys/kernel/random/boot_id").ok()?;
    let offsets = fs::read("/proc/self/timens_offsets").unwrap_or_default();
    Some([boot, offsets].concat())
}

/// Sets the lock on the file as a whole, which leaves the locks on its bytes alone.
pub fn lock_file(file: &File, lock: Lock) -> io::Result<()> {
    let operation = match lock {
        Lock::Shared => FlockOperation::NonBlockingLockShared,
        Lock::Exclusive => FlockOperation::NonBlockingLockExclusive,
        Lock::Free => FlockOperation::Unlock,
    };
    Ok(rustix::fs::flock(file, operation)?)
}

/// Keeps a descriptor's locks for as long as it lives, even if the descriptor is closed.
pub fn pin_locks(file: &File) -> io::Result<Option<MmapRaw>> {
    MmapOptions::new().len(1).map_raw_read_only(file).map(Some)
}

/// A word of this process's own that is lost if `file` is cut short of `offset`.
pub fn map_canary(file: &File, offset: u64) -> io::Result<MmapMut> {
    // SAFETY: the page is used only through atomics, so it may change under us.
    unsafe { MmapOptions::new().offset(offset).len(8).map_copy(file) }
}

/// Waits until the contents and the length are on the disk.
pub fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// As `sync`, but the pages outside `bytes` need not be written. `file` must be writable.
pub fn sync_range(file: &File, bytes: Range<u64>) -> io::Result<()> {
    // A child would keep the mapping, and with it the descriptor's locks.
    let _no_fork = fork::defer();
    let len = (bytes.end - bytes.start) as usize;
    let mut options = MmapOptions::new();
    options.offset(bytes.start).len(len).map_raw(file)?.flush()
}

/// Gives these bytes their blocks, where the file system can, so that a full disk shows now and
/// not at some later add.
///
/// `posix_fallocate` would not do: its fallback writes zeros over other processes' bits.
pub fn reserve(file: &File, bytes: Range<u64>) -> io::Result<()> {
    allocate(file, FallocateFlags::KEEP_SIZE, bytes).map(drop)
}

/// Gives the blocks of these bytes back, where the file system can.
pub fn punch_hole(file: &File, bytes: Range<u64>) -> io::Result<()> {
    let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    allocate(file, flags, bytes).map(drop)
}

/// Zeroes these bytes without writing them, and returns whether it could. Some file systems do that
/// by trading their blocks for others, so it is not tried on a disk that is nearly full.
pub fn zero_range(file: &File, bytes: Range<u64>) -> io::Result<bool> {
    const SPARE_BYTES: u64 = 64 << 20;
    let disk = rustix::fs::fstatvfs(file)?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let has_room = free > bytes.end - bytes.start + SPARE_BYTES;
    Ok(has_room && allocate(file, FallocateFlags::ZERO_RANGE, bytes)?)
}

fn allocate(file: &File, flags: FallocateFlags, bytes: Range<u64>) -> io::Result<bool> {
    let len = bytes.end - bytes.start;
    match retry_on_intr(|| rustix::fs::fallocate(file, flags, bytes.start, len)) {
        Err(Errno::NOTSUP) => Ok(false),
        outcome => Ok(outcome.map(|()| true)?),
    }
}

pub fn file_system(file: &File) -> io::Result<FileSystem> {
    const OVERLAY: u32 = 0x794c_7630;
    const FUSE: u32 = 0x6573_5546;
    const NETWORK: [u32; 17] = [
        0x0000_6969, // NFS
        0x0000_517b, // SMB
        0xff53_4d42, // CIFS
        0xfe53_4d42, // SMB2
        0x5346_414f, // OpenAFS
        0x6b41_4653, // The kernel's AFS
        0x7375_7245, // Coda
        0x00c3_6400, // Ceph
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x1983_0326, // BeeGFS
        0x2003_0528, // OrangeFS
        0xaad7_aaea, // PanFS
        0x0116_1970, // GFS2
        0x7461_636f, // OCFS2
        0xbeef_dead, // StorNext
        0x6163_6673, // ACFS
    ];
    Ok(match rustix::fs::fstatfs(file)?.f_type as u32 {
        OVERLAY => FileSystem::Overlay,
        FUSE => {
            let mounts = fs::read("/proc/self/mountinfo").unwrap_or_default();
            fuse_file_system(&String::from_utf8_lossy(&mounts), file.metadata()?.dev())
        }
        magic if NETWORK.contains(&magic) => FileSystem::Network,
        _ => FileSystem::Local,
    })
}

/// FUSE can be anything, so only the types that serve one machine count as local: those that
/// container runtimes mount, and those on top of a local disk.
fn fuse_file_system(mounts: &str, device: u64) -> FileSystem {
    const LOCAL: [&str; 9] = [
        "virtiofs",
        "fuse.fuse-overlayfs",
        "fuse.grpcfuse",
        "fuse.osxfs",
        "fuse.encfs",
        "fuse.gocryptfs",
        "fuse.mergerfs",
        "fuse.shfs",
        "fuse.zfs",
    ];
    let device = format!(
        "{}:{}",
        rustix::fs::major(device),
        rustix::fs::minor(device)
    );
    let mount = mounts
        .lines()
        .find(|it| it.split(' ').nth(2) == Some(&device));
    match mount.and_then(|it| it.split_once(" - ")?.1.split(' ').next()) {
        Some(name) if LOCAL.contains(&name) || name.starts_with("fuseblk") => FileSystem::Local,
        _ => FileSystem::Network,
    }
}

/// Gets memory for some of these pages now, in `huge` pages if that can be had. Returns whether the
/// system does that; if not, pages come one at a time as they are used.
pub fn populate(pages: &MmapMut, bytes: Range<usize>, huge: bool) -> bool {
    const COLLAPSE: c_int = 25;
    let _allowed = huge.then(HugePages::allow);
    if huge {
        let _ = pages.advise(Advice::HugePage);
        let start = bytes.start - bytes.start % rustix::param::page_size();
        let address = pages.as_ptr().wrapping_add(start).cast_mut().cast();
        // SAFETY: the range is mapped, and this advice moves its contents but does not change them.
        unsafe { libc::madvise(address, bytes.end - start, COLLAPSE) };
    }
    let advised = pages.advise_range(Advice::PopulateWrite, bytes.start, bytes.len());
    advised.is_ok()
}

/// Ruby turns huge pages off for its process, as they bloat its heap. While one of these lives,
/// they are off for all but the memory that asks. Kernels before 6.18 refuse that.
struct HugePages {
    _no_fork: fork::Guard,
}

/// How many `HugePages` live, and whether they have a setting to put back.
static HUGE_PAGE_USERS: ForkSafe<(usize, bool)> = ForkSafe::new((0, false));

impl HugePages {
    fn allow() -> Self {
        const EXCEPT_ADVISED: c_ulong = 1 << 1;
        let _no_fork = fork::defer();
        HUGE_PAGE_USERS.with(|(users, changed)| {
            *users += 1;
            if Self::control(libc::PR_GET_THP_DISABLE, 0, 0) == 1 {
                *changed = Self::control(libc::PR_SET_THP_DISABLE, 1, EXCEPT_ADVISED) == 0;
            }
        });
        Self { _no_fork }
    }

    fn control(option: c_int, disabled: c_ulong, flags: c_ulong) -> c_int {
        // SAFETY: these options take no pointer.
        unsafe { libc::prctl(option, disabled, flags, 0 as c_ulong, 0 as c_ulong) }
    }
}

impl Drop for HugePages {
    fn drop(&mut self) {
        HUGE_PAGE_USERS.with(|(users, changed)| {
            *users -= 1;
            if *users == 0 && std::mem::take(changed) {
                Self::control(libc::PR_SET_THP_DISABLE, 1, 0);
            }
        });
    }
}

/// Where the calling thread's `errno` is.
pub fn errno() -> *mut c_int {
    // SAFETY: it only gives an address.
    unsafe { libc::__errno_location() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuse_is_local_only_by_a_type_that_is_known_to_be() {
        let mounts = "40 1 0:51 / /a rw - fuse.sshfs me@host:/ rw\n\
                      41 1 0:52 /app /b rw shared:1 - virtiofs share rw\n\
                      42 1 0:5 / /c rw - fuse /data rw\n";
        let is_local =
            |minor| fuse_file_system(mounts, rustix::fs::makedev(0, minor)) == FileSystem::Local;
        assert_eq!([51, 52, 5, 99].map(is_local), [false, true, false, false]);
    }
}
