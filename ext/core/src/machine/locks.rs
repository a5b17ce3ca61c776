//! Locks on a file, which the system frees when their descriptor is closed. None of them waits.

use std::fs::File;
use std::io;

use super::PrivateFile;
pub use super::system::Lock;
use super::system::{self, lock_byte};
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

fn busy_or(error: io::Error) -> Error {
    match error.into() {
        Error::Os(libc::EAGAIN | libc::EACCES) => Error::Retry(Retry::Busy),
        other => other,
    }
}
