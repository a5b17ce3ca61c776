//! Files, as far as the standard library does not reach.

use std::ffi::OsStr;
use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::io::{Errno, pread, retry_on_intr};

use super::system;
use crate::{Error, Result};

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

/// Tells a file from all others for as long as it is open or mapped.
#[derive(Clone, Copy, PartialEq)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }

    /// Of the file that `path` leads to now, if there is one.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        Ok(if_found(path.metadata())?.as_ref().map(Self::of))
    }

    /// A new descriptor of this file, with locks of its own. It is `ENOENT` if `path` leads elsewhere.
    pub fn open(self, path: &Path, writable: bool) -> io::Result<File> {
        let file = open(path, writable)?;
        match Self::of(&file.metadata()?) == self {
            true => Ok(file),
            false => Err(Errno::NOENT.into()),
        }
    }
}

/// Whether `path` leads to `file` now.
pub fn is_at(file: &File, path: &Path) -> Result<bool> {
    Ok(FileId::at(path)? == Some(FileId::of(&file.metadata()?)))
}

/// As `FileId::open`, for writing.
pub fn reopen(file: &File, path: &Path) -> io::Result<File> {
    FileId::of(&file.metadata()?).open(path, true)
}

/// Leaves zeros that have their blocks, and gives up none that they had.
pub fn zero(file: &File, bytes: Range<u64>) -> Result<()> {
    if system::zero_range(file, bytes.clone())? {
        return Ok(());
    }
    static ZEROS: [u8; 64 << 10] = [0; 64 << 10];
    for start in bytes.clone().step_by(ZEROS.len()) {
        let len = ZEROS.len().min((bytes.end - start) as usize);
        file.write_all_at(&ZEROS[..len], start)?;
    }
    Ok(())
}

/// Makes a new name durable, unless its folder is gone, cannot be read or cannot be synced.
pub fn sync_folder_of(path: &Path) -> Result<()> {
    let folder = File::open(path.parent().unwrap_or(path));
    match folder.and_then(|it| system::sync(&it)).map_err(Error::from) {
        Err(Error::Os(libc::ENOENT | libc::EACCES | libc::EINVAL | libc::ENOTSUP)) => Ok(()),
        outcome => outcome,
    }
}
