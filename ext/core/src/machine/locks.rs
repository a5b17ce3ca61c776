//! Locks on a file, which the system frees when their holder dies. None of them waits.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use libc::c_int;

use super::disk;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub enum Lock {
    Shared,
    Exclusive,
    Free,
}

/// Sets the lock on the file as a whole. It belongs to all copies of the descriptor.
#[cfg(target_os = "linux")]
pub fn set(file: &File, lock: Lock) -> Result<()> {
    use rustix::fs::{FlockOperation as Operation, flock};
    let operation = match lock {
        Lock::Shared => Operation::NonBlockingLockShared,
        Lock::Exclusive => Operation::NonBlockingLockExclusive,
        Lock::Free => Operation::Unlock,
    };
    flock(file, operation).map_err(|error| busy_or(error.into()))
}

/// Here `flock` would cover the byte of a [`Turn`] too, so another byte stands for the file.
#[cfg(target_os = "macos")]
pub fn set(file: &File, lock: Lock) -> Result<()> {
    set_on_byte(file, libc::F_OFD_SETLK, lock, 0)
}

/// The exclusive lock on a file as a whole.
pub struct Exclusive<'a>(&'a File);

impl<'a> Exclusive<'a> {
    pub fn take(file: &'a File) -> Result<Self> {
        set(file, Lock::Exclusive).map(|()| Self(file))
    }
}

impl Drop for Exclusive<'_> {
    /// Closing the file would not do: a child that was forked meanwhile would keep the lock.
    fn drop(&mut self) {
        let _ = set(self.0, Lock::Free);
    }
}

/// A second lock, for one at a time among those who hold the shared one.
pub struct Turn {
    file: File,
    command: c_int,
}

impl Turn {
    const BYTE: i64 = 1;

    /// Forked processes share `file`, so the lock goes on a new descriptor. If the file has
    /// moved, or the process has lost the right to open it, it goes on the process.
    pub fn take(file: &File, path: &Path) -> Result<Self> {
        let (file, command) = match disk::reopen(file, path)? {
            Some(own) => (own, libc::F_OFD_SETLK),
            None => (file.try_clone()?, libc::F_SETLK),
        };
        set_on_byte(&file, command, Lock::Exclusive, Self::BYTE)?;
        Ok(Self { file, command })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = set_on_byte(&self.file, self.command, Lock::Free, Self::BYTE);
    }
}

fn set_on_byte(file: &File, command: c_int, lock: Lock, byte: i64) -> Result<()> {
    let range = libc::flock {
        l_type: match lock {
            Lock::Shared => libc::F_RDLCK,
            Lock::Exclusive => libc::F_WRLCK,
            Lock::Free => libc::F_UNLCK,
        } as _,
        l_whence: libc::SEEK_SET as _,
        l_start: byte,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and these commands only read `range`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &range) } {
        -1 => Err(busy_or(io::Error::last_os_error().into())),
        _ => Ok(()),
    }
}

fn busy_or(error: Error) -> Error {
    match error {
        Error::Os(libc::EAGAIN | libc::EACCES) => Error::Busy,
        other => other,
    }
}
