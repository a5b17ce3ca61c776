//! A path that is to get a new file, and the file that it led to when the work began.

use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{process, thread};

use crate::error::{Error, Result, require};
use crate::machine::disk;
use crate::machine::locks::{self, Exclusive, Lock};

/// Two processes that look for writers at the same moment can take each other for one.
const LOOKS: u32 = 8;

pub struct Target {
    path: PathBuf,
    /// Held open, so that no later file can be taken for it.
    old: Option<File>,
    /// The process that has the exclusive lock on `old` until this is dropped.
    holder: Option<u32>,
}

impl Target {
    /// `path` must be absolute, and must not be a symbolic link.
    pub fn find(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            old: disk::if_found(disk::open_to_lock(path))?,
            holder: None,
        })
    }

    /// For a path that must have no file.
    pub(super) fn missing(path: PathBuf) -> Self {
        let (old, holder) = (None, None);
        Self { path, old, holder }
    }

    /// As `find`, and keeps all other writers out of a file that exists.
    pub fn hold(path: &Path) -> Result<Self> {
        let mut target = Self::find(path)?;
        if let Some(old) = &target.old {
            let lock = lock_out_writers(old)?;
            require(disk::is_at(old, path)?, Error::Busy)?;
            std::mem::forget(lock);
            target.holder = Some(process::id());
        }
        Ok(target)
    }

    pub fn exists(&self) -> bool {
        self.old.is_some()
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn metadata(&self) -> Result<Option<Metadata>> {
        Ok(self.old.as_ref().map(File::metadata).transpose()?)
    }

    /// Returns false if another file has taken the path since it was found.
    pub(super) fn replace_with(&self, draft: &Path) -> Result<bool> {
        let Some(old) = &self.old else {
            return self.create_from(draft);
        };
        if !disk::is_at(old, &self.path)? {
            return Ok(false);
        }
        let _lock = match self.holder {
            Some(_) => None,
            None => Some(lock_out_writers(old)?),
        };
        let unchanged = disk::is_at(old, &self.path)?;
        if unchanged {
            fs::rename(draft, &self.path)?;
        }
        Ok(unchanged)
    }

    fn create_from(&self, draft: &Path) -> Result<bool> {
        match fs::hard_link(draft, &self.path).map_err(Error::from) {
            Ok(()) => fs::remove_file(draft)?,
            Err(Error::Os(libc::EEXIST)) => return Ok(false),
            // This file system has no hard links.
            Err(Error::Os(libc::EPERM | libc::ENOTSUP)) if self.path.exists() => return Ok(false),
            Err(Error::Os(libc::EPERM | libc::ENOTSUP)) => fs::rename(draft, &self.path)?,
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        if let Some(old) = self
            .old
            .as_ref()
            .filter(|_| self.holder == Some(process::id()))
        {
            let _ = locks::set(old, Lock::Free);
        }
    }
}

/// Another exclusive holder is only `Busy`, but a writer may never leave.
fn lock_out_writers(file: &File) -> Result<Exclusive<'_>> {
    for look in 0..LOOKS {
        match Exclusive::take(file) {
            Err(Error::Busy) => locks::set(file, Lock::Shared)?,
            outcome => return outcome,
        }
        locks::set(file, Lock::Free)?;
        thread::sleep(Duration::from_micros(200 << look));
    }
    Err(Error::OpenForWriting)
}
