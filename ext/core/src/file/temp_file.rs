//! A hidden file beside a destination, which takes the destination's name only once it is whole and on
//! the disk. So whenever its writer stops, the name leads to a whole file: the old or the new.
//!
//! Its writer keeps it locked. So an unlocked temporary file is what a killed process left, and
//! anyone may remove it.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Seek};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use super::Destination;
use crate::machine::locks::{self, Lock, MigrationLock};
use crate::machine::{PrivateFile, disk, system};
use crate::{Error, Result, Retry};

pub struct TempFile {
    file: PrivateFile,
    path: PathBuf,
}

impl TempFile {
    pub fn beside(destination: &Destination) -> Result<Self> {
        // Until it has the old file's mode, a temporary file shows its contents to no one else.
        let mode = if destination.exists() { 0o600 } else { 0o666 };
        Self::remove_abandoned(destination.path());
        let mut temp_files = names_beside(destination.path()).map(|name| Self::create(name, mode));
        temp_files
            .find_map(Result::transpose)
            .expect("names never end")
    }

    /// Gives a name to a file that has none, or else to a copy of it.
    pub fn naming(mut unnamed: &File, destination: &Destination) -> Result<Self> {
        // The sooner it is published after it has a name, the less a kill can leave behind.
        system::sync(unnamed)?;
        let mut temp_file = Self {
            file: PrivateFile::new(|| unnamed.try_clone())?,
            path: PathBuf::new(),
        };
        locks::set(temp_file.file.get()?, Lock::Exclusive)?;
        if let Some(old) = destination.metadata()? {
            temp_file.copy_permissions(&old)?;
        }
        Self::remove_abandoned(destination.path());
        // Where it has a link after all, as on NFS, it was not made with the mode of a new file.
        let is_linkable = unnamed.metadata()?.nlink() == 0;
        for name in names_beside(destination.path()).take_while(|_| is_linkable) {
            match system::link(unnamed, &name) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(_) => break,
                Ok(()) => {
                    temp_file.path = name;
                    return Ok(temp_file);
                }
            }
        }
        let copy = Self::beside(destination)?;
        unnamed.rewind()?;
        io::copy(&mut unnamed, &mut copy.file.get()?)?;
        Ok(copy)
    }

    /// A temporary file takes the first free name, so a long gap means that there are no more.
    pub(super) fn remove_abandoned(destination: &Path) {
        const LONGEST_GAP: u32 = 4;
        let mut gap = 0;
        for name in names_beside(destination) {
            gap = match name.symlink_metadata() {
                Ok(found) => {
                    // On any error it is in use, or is another user's.
                    let _ = found.is_file().then(|| remove_if_abandoned(&name));
                    0
                }
                Err(_) if gap < LONGEST_GAP => gap + 1,
                Err(_) => return,
            };
        }
    }

    /// `None` if the name is in use.
    fn create(path: PathBuf, mode: u32) -> Result<Option<Self>> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true).mode(mode);
        let file = match PrivateFile::new(|| options.open(&path)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
            outcome => outcome?,
        };
        // Until it is locked, another process may take it for an abandoned one.
        let locked = locks::set(file.get()?, Lock::Exclusive);
        if locked == Err(Error::Retry(Retry::Busy)) {
            return Ok(None);
        }
        let temp_file = Self { file, path };
        locked?;
        Ok(disk::is_at(temp_file.file.get()?, &temp_file.path)?.then_some(temp_file))
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        Ok(self.file.get()?.write_all_at(bytes, offset)?)
    }

    /// Pads the temporary file with zeros, which have their place on the disk.
    pub fn reserve(&self, len: u64) -> Result<()> {
        self.file.get()?.set_len(len)?;
        Ok(system::reserve(self.file.get()?, 0..len)?)
    }

    /// A descriptor with locks of its own.
    pub(super) fn reopen(&self) -> Result<PrivateFile> {
        let file = self.file.get()?;
        Ok(PrivateFile::new(|| disk::reopen(file, &self.path))?)
    }

    /// Gives the temporary file the destination's name. Returns false, having done nothing, if the
    /// destination is no longer as it was found. Writers wait for the file until `self` is dropped.
    pub fn publish(&self, destination: &Destination) -> Result<bool> {
        if let Some(old) = destination.metadata()? {
            self.copy_permissions(&old)?;
        }
        system::sync(self.file.get()?)?;
        let published = destination.replace_with(&self.path)?;
        if published {
            disk::sync_folder_of(destination.path())?;
        }
        Ok(published)
    }

    pub(super) fn copy_permissions(&self, old: &Metadata) -> Result<()> {
        let file = self.file.get()?;
        for (owner, group) in [(None, Some(old.gid())), (Some(old.uid()), None)] {
            match fchown(file, owner, group).map_err(Error::from) {
                // Only root may give a file away.
                Err(Error::Os(libc::EPERM | libc::EINVAL)) => {}
                outcome => outcome?,
            }
        }
        Ok(file.set_permissions(old.permissions())?)
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        let _ = self.file.get().and_then(|it| remove(it, &self.path));
    }
}

fn names_beside(destination: &Path) -> impl Iterator<Item = PathBuf> {
    (0..).map(|number| disk::beside(destination, &format!("{number}.tmp")))
}

fn remove_if_abandoned(path: &Path) -> Result<()> {
    let holder = PrivateFile::new(|| disk::open_to_lock(path))?;
    let file = holder.get()?;
    if file.metadata()?.nlink() == 1 {
        locks::set(file, Lock::Exclusive)?;
        return remove(file, path);
    }
    // It has the destination's name too, so writers may have it open, and only its maker may not.
    locks::set(file, Lock::Shared)?;
    let _only_remover = MigrationLock::take(file, || disk::reopen(file, path))?;
    remove(file, path)
}

/// The caller's lock keeps the name from going to another file meanwhile.
pub(super) fn remove(file: &File, path: &Path) -> Result<()> {
    if disk::is_at(file, path)? {
        fs::remove_file(path)?;
    }
    Ok(())
}
