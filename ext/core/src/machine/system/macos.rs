//! macOS. `linux.rs` says what each item is for.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;

#[cfg(target_os = "macos")]
use libc as apple;
use libc::{c_int, clockid_t};
use memmap2::{MmapMut, MmapOptions, MmapRaw};
use rustix::fs::FlockOperation;

use super::{FileSystem, Lock, lock_byte, read_clock};

#[cfg(not(target_os = "macos"))]
#[path = "../../../tests/support/apple.rs"]
mod apple;

pub const STEADY_CLOCK: clockid_t = libc::CLOCK_MONOTONIC;

#[inline(always)]
pub fn coarse_seconds() -> i64 {
    read_clock(apple::CLOCK_MONOTONIC_RAW_APPROX).tv_sec
}

pub fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn describe_boot() -> Option<Vec<u8>> {
    let (name, mut id, mut len) = (c"kern.bootsessionuuid", [0_u8; 64], 64);
    let (into, unchanged) = (id.as_mut_ptr().cast(), std::ptr::null_mut());
    // SAFETY: `id` has room for `len` bytes, and nothing is set.
    let failed = unsafe { apple::sysctlbyname(name.as_ptr(), into, &mut len, unchanged, 0) };
    (failed == 0).then(|| id.into())
}

/// Here `flock` covers every byte, so byte 0 stands for the file. Only a descriptor that cannot
/// write, and so cannot lock a byte exclusively, takes `flock`.
pub fn lock_file(file: &File, lock: Lock) -> io::Result<()> {
    match lock_byte(file, libc::F_OFD_SETLK, lock, 0) {
        Err(error) if error.raw_os_error() == Some(libc::EBADF) && lock == Lock::Exclusive => {
            let operation = FlockOperation::NonBlockingLockExclusive;
            Ok(rustix::fs::flock(file, operation)?)
        }
        outcome => outcome,
    }
}

/// A mapping holds no descriptor here.
pub fn pin_locks(_: &File) -> io::Result<Option<MmapRaw>> {
    Ok(None)
}

/// Here a private page outlives a truncation, and has the kernel copy every page before it that is
/// written. So this is a word that is never lost.
pub fn map_canary(_: &File, _: u64) -> io::Result<MmapMut> {
    MmapMut::map_anon(8)
}

/// Only `msync` is sure to write what was changed through a mapping, and only `F_FULLFSYNC`, which
/// `sync_all` calls, empties the drive's own cache. Not every file system has that.
pub fn sync(file: &File) -> io::Result<()> {
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() > 0 {
        MmapOptions::new().map_raw_read_only(file)?.flush()?;
    }
    match file.sync_all() {
        Err(error)
            if matches!(
                error.raw_os_error(),
                Some(libc::ENOTSUP | libc::ENOTTY | libc::EINVAL)
            ) =>
        {
            Ok(rustix::fs::fsync(file)?)
        }
        outcome => outcome,
    }
}

/// No call makes only a part of a file durable.
pub fn sync_range(file: &File, _: Range<u64>) -> io::Result<()> {
    sync(file)
}

/// APFS gives each write new blocks, so there are none to keep.
pub fn reserve(_: &File, _: Range<u64>) -> io::Result<()> {
    Ok(())
}

pub fn punch_hole(_: &File, _: Range<u64>) -> io::Result<()> {
    Ok(())
}

pub fn zero_range(_: &File, _: Range<u64>) -> io::Result<bool> {
    Ok(false)
}

pub fn file_system(file: &File) -> io::Result<FileSystem> {
    let mut mount = MaybeUninit::uninit();
    // SAFETY: the descriptor is open, and a call that succeeds fills `mount`.
    let mount = unsafe {
        if apple::fstatfs(file.as_raw_fd(), mount.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        mount.assume_init()
    };
    Ok(match mount.f_flags & apple::MNT_LOCAL as u32 {
        0 => FileSystem::Network,
        _ => FileSystem::Local,
    })
}

pub fn populate(_: &MmapMut, _: Range<usize>, _huge: bool) -> bool {
    false
}

pub fn errno() -> *mut c_int {
    // SAFETY: it only gives an address.
    unsafe { apple::__error() }
}
