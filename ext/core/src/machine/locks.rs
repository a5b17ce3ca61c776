//! Locks on a file, which the system frees when their descriptor is closed.

use std::fs::File;
use std::time::Duration;
use std::{io, thread};

pub use super::system::Lock;
use super::system::{self, lock_byte};
use super::{FileRef, PrivateFile};
use crate::error::require;
use crate::{Error, Result, Retry};

/// Sets the lock on the file as a whole. It belongs to all copies of the descriptor.
pub fn set(file: &File, lock: Lock) -> Result<()> {
    system::lock_file(file, lock).map_err(busy_or)
}

/// A second lock, for one at a time among those who hold the shared one.
pub struct MigrationLock {
    _holder: PrivateFile,
}

impl MigrationLock {
    const BYTE: i64 = 1;

    /// Forked processes share `file`, so the lock goes on the descriptor that `reopen` gives. If the
    /// file has moved, or the process has lost the right to open it, the lock goes on the process.
    pub fn take(file: &File, reopen: impl FnOnce() -> io::Result<File>) -> Result<Self> {
        let (holder, command) = match PrivateFile::new(reopen).map_err(Error::from) {
            Err(Error::Os(libc::ENOENT | libc::EACCES)) => {
                (PrivateFile::new(|| file.try_clone())?, libc::F_SETLK)
            }
            own => (own?, libc::F_OFD_SETLK),
        };
        lock_byte(holder.get()?, command, Lock::Exclusive, Self::BYTE).map_err(busy_or)?;
        Ok(Self { _holder: holder })
    }
}

/// The byte of a third lock, which shows that the process that is filling a file still lives.
const BUILDER_BYTE: i64 = 2;

pub fn lock_as_builder(file: &PrivateFile) -> Result<()> {
    lock_byte(
        file.get()?,
        libc::F_OFD_SETLK,
        Lock::Exclusive,
        BUILDER_BYTE,
    )
    .map_err(busy_or)
}

pub fn has_builder(file: &File) -> Result<bool> {
    Ok(system::is_byte_locked(file, BUILDER_BYTE)?)
}

/// Each writer has a shared lock on the first, and one that is alone locks the second.
const WRITER_BYTE: i64 = 3;
const SOLE_WRITER_BYTE: i64 = 4;

/// Shows that `file` is a writer's, so that no other begins to work alone, and waits a moment for one
/// that is doing so.
pub fn announce_writer(file: &File) -> Result<()> {
    lock_byte(file, libc::F_OFD_SETLK, Lock::Shared, WRITER_BYTE).map_err(busy_or)?;
    for _ in 0..200 {
        if !system::is_byte_locked(file, SOLE_WRITER_BYTE)? {
            return Ok(());
        }
        thread::sleep(Duration::from_micros(500));
    }
    Err(Retry::Busy.into())
}

/// While this lives, no other open file is a writer's that has got past `announce_writer`.
pub struct SoleWriterLock<'a>(FileRef<'a>);

impl<'a> SoleWriterLock<'a> {
    /// Each side locks its own byte before it tests the other's, so at least one of them sees the other.
    pub fn take(file: FileRef<'a>) -> Result<Self> {
        require(!system::is_byte_locked(&file, WRITER_BYTE)?, Retry::Busy)?;
        lock_byte(&file, libc::F_OFD_SETLK, Lock::Exclusive, SOLE_WRITER_BYTE).map_err(busy_or)?;
        let lock = Self(file);
        require(!system::is_byte_locked(&lock.0, WRITER_BYTE)?, Retry::Busy).map(|()| lock)
    }
}

impl Drop for SoleWriterLock<'_> {
    fn drop(&mut self) {
        let _ = lock_byte(&self.0, libc::F_OFD_SETLK, Lock::Free, SOLE_WRITER_BYTE);
    }
}

fn busy_or(error: io::Error) -> Error {
    match error.into() {
        Error::Os(libc::EAGAIN | libc::EACCES) => Error::Retry(Retry::Busy),
        other => other,
    }
}
