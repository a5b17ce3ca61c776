//! Locks on a file, which the system frees when their holder dies. None of them waits.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

use std::{io, mem, process};

use libc::c_int;
use memmap2::{Mmap, MmapOptions};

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

    /// Forked processes share `file`, so the lock goes on a new descriptor. If the file is at
    /// none of `paths`, or the process has lost the right to open it, it goes on the process.
    pub fn take(file: &File, paths: &[&Path]) -> Result<Self> {
        let reopened = paths.iter().map(|path| disk::reopen(file, path));
        let (file, command) = match reopened.filter_map(Result::transpose).next().transpose()? {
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

/// A third lock, which shows that the process that is filling a file still lives. It is held for
/// long, so on Linux a child that is forked meanwhile has no share in it.
pub struct Claim {
    /// A mapping keeps its descriptor's lock alive.
    holder: Option<(Mmap, Option<File>)>,
    owner: u32,
}

impl Claim {
    const BYTE: i64 = 2;

    pub fn take(file: File) -> Result<Self> {
        set_on_byte(&file, libc::F_OFD_SETLK, Lock::Exclusive, Self::BYTE)?;
        // SAFETY: the page is never read.
        let page = unsafe { MmapOptions::new().len(1).map(&file) }?;
        #[cfg(target_os = "linux")]
        page.advise(memmap2::Advice::DontFork)?;
        Ok(Self {
            holder: Some((page, cfg!(target_os = "macos").then_some(file))),
            owner: process::id(),
        })
    }

    pub fn is_on(file: &File) -> Result<bool> {
        let found = control(file, libc::F_OFD_GETLK, Lock::Exclusive, Self::BYTE)?;
        Ok(i64::from(found.l_type) != i64::from(libc::F_UNLCK))
    }

    pub fn is_ours(&self) -> bool {
        self.owner == process::id()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // In a child, the page's address may have another use.
        mem::forget(self.holder.take().filter(|_| !self.is_ours()));
    }
}

fn set_on_byte(file: &File, command: c_int, lock: Lock, byte: i64) -> Result<()> {
    control(file, command, lock, byte).map(drop)
}

fn control(file: &File, command: c_int, lock: Lock, byte: i64) -> Result<libc::flock> {
    let mut range = libc::flock {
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
    // SAFETY: the descriptor is open, and these commands use nothing but `range`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &mut range) } {
        -1 => Err(busy_or(io::Error::last_os_error().into())),
        _ => Ok(range),
    }
}

fn busy_or(error: Error) -> Error {
    match error {
        Error::Os(libc::EAGAIN | libc::EACCES) => Error::Busy,
        other => other,
    }
}
