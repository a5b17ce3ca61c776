//! A path that is to get a new file, and the file that it led to when the work began.

use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use crate::Retry;
use crate::error::{Error, Result, require};
use crate::machine::locks::{self, Lock};
use crate::machine::{PrivateFile, disk};

/// Two processes that look for writers at the same moment can take each other for one.
const LOOKS: u32 = 8;

/// What file systems with no hard links answer.
const NO_LINKS: [i32; 4] = [libc::EPERM, libc::ENOSYS, libc::ENOTSUP, libc::EOPNOTSUPP];

pub struct Destination {
    path: PathBuf,
    /// Held open, so that no later file can be taken for it. A lock on it lasts as long.
    old: Option<PrivateFile>,
}

impl Destination {
    /// `path` must be absolute, and must not be a symbolic link.
    pub fn find(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            old: disk::if_found(PrivateFile::new(|| disk::open_to_lock(path)))?,
        })
    }

    /// For a path that must have no file.
    pub(super) fn missing(path: PathBuf) -> Self {
        Self { path, old: None }
    }

    /// As `find`, and keeps all other writers out of a file that exists.
    pub fn hold(path: &Path) -> Result<Self> {
        let destination = Self::find(path)?;
        if let Some(old) = destination.old()? {
            lock_out_writers(old)?;
            require(disk::is_at(old, path)?, Retry::Busy)?;
        }
        Ok(destination)
    }

    pub fn exists(&self) -> bool {
        self.old.is_some()
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn metadata(&self) -> Result<Option<Metadata>> {
        Ok(self.old()?.map(File::metadata).transpose()?)
    }

    /// Returns false if another file has taken the path since it was found.
    pub(super) fn replace_with(&self, temp_file: &Path) -> Result<bool> {
        let Some(old) = self.old()? else {
            return self.create_from(temp_file);
        };
        if !disk::is_at(old, &self.path)? {
            return Ok(false);
        }
        lock_out_writers(old)?;
        let unchanged = disk::is_at(old, &self.path)?;
        if unchanged {
            fs::rename(temp_file, &self.path)?;
        }
        Ok(unchanged)
    }

    fn old(&self) -> Result<Option<&File>> {
        self.old.as_ref().map(PrivateFile::get).transpose()
    }

    fn create_from(&self, temp_file: &Path) -> Result<bool> {
        match fs::hard_link(temp_file, &self.path).map_err(Error::from) {
            Ok(()) => fs::remove_file(temp_file)?,
            Err(Error::Os(libc::EEXIST)) => return Ok(false),
            Err(Error::Os(code)) if NO_LINKS.contains(&code) && self.path.exists() => {
                return Ok(false);
            }
            Err(Error::Os(code)) if NO_LINKS.contains(&code) => fs::rename(temp_file, &self.path)?,
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

/// Another exclusive holder makes it `Busy`. A writer may stay for good, so that is an error.
fn lock_out_writers(file: &File) -> Result<()> {
    for look in 0..LOOKS {
        match locks::set(file, Lock::Exclusive) {
            Err(Error::Retry(Retry::Busy)) => locks::set(file, Lock::Shared)?,
            outcome => return outcome,
        }
        locks::set(file, Lock::Free)?;
        thread::sleep(Duration::from_micros(200 << look));
    }
    Err(Error::OpenForWriting)
}
