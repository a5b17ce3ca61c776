//! Files, as far as the standard library does not reach.

use std::ffi::OsStr;
use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::{Errno, pread, retry_on_intr};

use crate::Result;

/// Never waits, as opening a pipe would.
pub fn open(path: &Path, writable: bool) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(writable);
    options.custom_flags(libc::O_NONBLOCK).open(path)
}

/// For writing where that is allowed, since NFS gives no other an exclusive lock.
pub fn open_to_lock(path: &Path) -> io::Result<File> {
    open(path, true).or_else(|_| open(path, false))
}

/// Fills `into` from `offset` on, and returns the number of bytes. That is short only at the end.
pub fn read_at(file: &File, offset: u64, into: &mut [u8]) -> Result<usize> {
    let mut filled = 0;
    while filled < into.len() {
        match retry_on_intr(|| pread(file, &mut into[filled..], offset + filled as u64))? {
            0 => break,
            len => filled += len,
        }
    }
    Ok(filled)
}

/// A hidden name in the folder of `path`.
pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    // Leaves room in a name of 255 bytes.
    const LONGEST_STEM: usize = 200;
    let name = path.file_name().unwrap_or_default().as_bytes();
    let (stem, rest) = name.split_at(name.len().min(LONGEST_STEM));
    let rest = (!rest.is_empty()).then(|| crc32fast::hash(rest).to_string());
    let rest = rest.unwrap_or_default();
    let name = [b".", stem, rest.as_bytes(), b".", suffix.as_bytes()].concat();
    path.with_file_name(OsStr::from_bytes(&name))
}

/// `None` in place of the error for a missing file.
pub fn if_found<T>(outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

pub fn is_same(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// Whether `path` leads to `file` now.
pub fn is_at(file: &File, path: &Path) -> Result<bool> {
    let ours = file.metadata()?;
    Ok(if_found(path.metadata())?.is_some_and(|found| is_same(&found, &ours)))
}

/// A descriptor of `file` with locks of its own, if `path` still leads there.
pub fn reopen(file: &File, path: &Path) -> Result<Option<File>> {
    let ours = file.metadata()?;
    let is_ours = |found: &File| found.metadata().is_ok_and(|it| is_same(&it, &ours));
    match open(path, true) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
        opened => Ok(if_found(opened)?.filter(is_ours)),
    }
}

/// Gives these bytes their place on the disk, where the file system can, so that a full disk
/// shows now and not at some later add.
///
/// `posix_fallocate` would not do: its stand-in writes zeros over other processes' bits.
pub fn reserve(file: &File, bytes: Range<u64>) -> Result<()> {
    allocate(file, FallocateFlags::empty(), bytes).map(drop)
}

/// Gives the place of these bytes back, and leaves zeros. Tells whether the file system could.
pub fn release(file: &File, bytes: Range<u64>) -> Result<bool> {
    #[cfg(target_os = "linux")]
    return allocate(
        file,
        FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
        bytes,
    );
    #[cfg(not(target_os = "linux"))]
    Ok((file, bytes, false).2)
}

/// Leaves zeros that have their place on the disk.
pub fn zero(file: &File, bytes: Range<u64>) -> Result<()> {
    if release(file, bytes.clone())? {
        return reserve(file, bytes);
    }
    let zeros = [0; 64 << 10];
    for start in bytes.clone().step_by(zeros.len()) {
        let len = zeros.len().min((bytes.end - start) as usize);
        file.write_all_at(&zeros[..len], start)?;
    }
    Ok(())
}

fn allocate(file: &File, flags: FallocateFlags, bytes: Range<u64>) -> Result<bool> {
    match retry_on_intr(|| fallocate(file, flags, bytes.start, bytes.end - bytes.start)) {
        Err(Errno::NOTSUP) => Ok(false),
        outcome => Ok(outcome.map(|()| true)?),
    }
}

/// Waits until the contents are on the disk itself.
pub fn sync(file: &File) -> Result<()> {
    match file.sync_all() {
        // macOS cannot ask that much of every disk.
        Err(error) if error.raw_os_error() == Some(libc::ENOTSUP) => Ok(rustix::fs::fsync(file)?),
        outcome => Ok(outcome?),
    }
}

/// Makes a new name durable, unless its folder cannot be read or cannot be synced.
pub fn sync_folder_of(path: &Path) -> Result<()> {
    let folder = File::open(path.parent().unwrap_or(path)).map_err(Into::into);
    match folder.and_then(|folder| sync(&folder)) {
        Err(crate::Error::Os(libc::EACCES | libc::EINVAL | libc::ENOTSUP)) => Ok(()),
        outcome => outcome,
    }
}

/// Whether other machines may have `file` too, each with pages of its own.
pub fn is_on_network(file: &File) -> Result<bool> {
    let system = rustix::fs::fstatfs(file)?;
    #[cfg(target_os = "linux")]
    {
        // NFS, SMB in three forms, AFS, Coda and Ceph.
        const NETWORK: [u32; 7] = [
            0x6969,
            0x517b,
            0xff53_4d42,
            0xfe53_4d42,
            0x5346_414f,
            0x7375_7245,
            0x00c3_6400,
        ];
        Ok(NETWORK.contains(&(system.f_type as u32)))
    }
    #[cfg(target_os = "macos")]
    Ok(system.f_flags & libc::MNT_LOCAL as u32 == 0)
}
