//! A hidden file beside a target, which takes the target's name only once it is whole and on
//! the disk. So whenever its writer stops, the name leads to a whole file: the old or the new.
//!
//! Its writer keeps it locked. So an unlocked draft is what a killed process left, and the next
//! draft for that target takes its place.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::process;

use super::Target;
use crate::machine::disk;
use crate::machine::locks::{self, Lock};
use crate::{Error, Result};

pub struct Draft {
    file: File,
    path: PathBuf,
    /// A signal handler may fork, and the child must leave its parent's draft alone.
    owner: u32,
}

impl Draft {
    pub fn beside(target: &Target) -> Result<Self> {
        // Until it has the old file's mode, a draft shows its contents to no one else.
        let mode = if target.exists() { 0o600 } else { 0o666 };
        let mut slots = (0..)
            .map(|slot| Self::claim(disk::beside(target.path(), &format!("{slot}.tmp")), mode));
        slots.find_map(Result::transpose).expect("slots never end")
    }

    /// `None` if the name is in use.
    fn claim(path: PathBuf, mode: u32) -> Result<Option<Self>> {
        remove_if_abandoned(&path);
        let mut options = OpenOptions::new();
        let file = match options
            .read(true)
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(&path)
        {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
            outcome => outcome?,
        };
        let owner = process::id();
        Ok(take_over(&file, &path)?.then(|| Self { file, path, owner }))
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        match self.is_ours() {
            true => Ok(self.file.write_all_at(bytes, offset)?),
            false => Ok(()),
        }
    }

    /// Pads the draft with zeros, which have their place on the disk.
    pub fn reserve(&self, len: u64) -> Result<()> {
        self.file.set_len(len)?;
        disk::reserve(&self.file, 0..len)
    }

    /// A descriptor with locks of its own.
    pub(super) fn reopen(&self) -> Result<File> {
        disk::reopen(&self.file, &self.path)?.ok_or(Error::Busy)
    }

    /// Gives the draft the target's name. Returns false, having done nothing, if the target is no
    /// longer as it was found.
    pub fn publish(&self, target: &Target) -> Result<bool> {
        if !self.is_ours() {
            return Ok(false);
        }
        if let Some(old) = target.metadata()? {
            self.take_on(&old)?;
        }
        disk::sync(&self.file)?;
        let published = target.replace_with(&self.path)?;
        if published {
            // The draft's lock is now the target's, and would keep the next save out.
            locks::set(&self.file, Lock::Free)?;
            disk::sync_folder_of(target.path())?;
        }
        Ok(published)
    }

    pub(super) fn take_on(&self, old: &Metadata) -> Result<()> {
        for (owner, group) in [(None, Some(old.gid())), (Some(old.uid()), None)] {
            match fchown(&self.file, owner, group).map_err(Error::from) {
                // Only root may give a file away.
                Err(Error::Os(libc::EPERM | libc::EINVAL)) => {}
                outcome => outcome?,
            }
        }
        Ok(self.file.set_permissions(old.permissions())?)
    }

    fn is_ours(&self) -> bool {
        self.owner == process::id()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.is_ours() && disk::is_at(&self.file, &self.path) == Ok(true) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// On any error there is none, or it is another user's, and then the next name will do.
fn remove_if_abandoned(path: &Path) {
    if path.symlink_metadata().is_ok_and(|it| it.is_file())
        && let Ok(file) = disk::open_to_lock(path)
        && take_over(&file, path) == Ok(true)
    {
        let _ = fs::remove_file(path);
    }
}

fn take_over(file: &File, path: &Path) -> Result<bool> {
    match locks::set(file, Lock::Exclusive) {
        Err(Error::Busy) => Ok(false),
        outcome => outcome.and_then(|()| disk::is_at(file, path)),
    }
}
