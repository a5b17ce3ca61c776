//! New files for a path: an empty one, or one that is filled under a hidden name first.

use std::fs;
use std::path::{Path, PathBuf};

use super::Destination;
use super::temp_file::{TempFile, remove};
use crate::Retry;
use crate::config::Config;
use crate::error::{Error, Result, require};
use crate::format::Header;
use crate::machine::locks::{self, MigrationLock};
use crate::machine::{PrivateFile, clock, disk, preemption_point, system};
use crate::store::Origin;

/// Makes an empty filter at `path`, unless there is a file, or another process is quicker.
pub fn create(path: &Path, config: &Config) -> Result<()> {
    let destination = Destination::find(path)?;
    if !destination.exists() {
        require(ReplacementFile::remove_if_abandoned(path)?, Retry::Busy)?;
        empty_temp_file(&destination, config)?.publish(&destination)?;
    }
    Ok(())
}

fn empty_temp_file(destination: &Destination, config: &Config) -> Result<TempFile> {
    let (temp_file, mut header) = (
        TempFile::beside(destination)?,
        Header::unsealed(config.clone()),
    );
    let control = header.append_control(clock::nonce() as u32)?;
    temp_file.write_at(&header.encode()?, 0)?;
    temp_file.reserve(header.file_len())?;
    temp_file.write_at(&control.record(), control.record_at)?;
    Ok(temp_file)
}

/// The file that is to take a path once it is filled. There is at most one for each path. If its
/// process dies, the builder's lock on it ends, and whoever notices removes it.
pub struct ReplacementFile {
    file: PrivateFile,
    path: PathBuf,
}

impl ReplacementFile {
    /// `None` if another is being filled. `path` must lead through no link.
    pub fn new(path: &Path, config: &Config) -> Result<Option<Self>> {
        if !Self::remove_if_abandoned(path)? {
            return Ok(None);
        }
        let (old, next) = (
            Destination::find(path)?,
            Destination::missing(Origin::replacement_of(path)),
        );
        let temp_file = empty_temp_file(&old, config)?;
        let (file, path) = (temp_file.reopen()?, path.to_owned());
        locks::lock_as_builder(&file)?;
        let replacement = Self { file, path };
        old.metadata()?
            .map_or(Ok(()), |old| temp_file.copy_permissions(&old))?;
        Ok(temp_file.publish(&next)?.then_some(replacement))
    }

    pub fn is_being_filled(path: &Path) -> Result<bool> {
        let next = disk::if_found(disk::open(&Origin::replacement_of(path), false))?;
        next.map_or(Ok(false), |file| locks::has_builder(&file))
    }

    /// Removes what a dead process left. Returns false if a live one is at work.
    pub(crate) fn remove_if_abandoned(path: &Path) -> Result<bool> {
        let next = Origin::replacement_of(path);
        let Some(file) = disk::if_found(disk::open_to_lock(&next))? else {
            return Ok(true);
        };
        if locks::has_builder(&file)? {
            return Ok(false);
        }
        let _only_remover = match MigrationLock::take(&file, || disk::reopen(&file, &next)) {
            // Another user's file can be removed, but not locked.
            Err(Error::Os(libc::EBADF)) => None,
            outcome => Some(outcome?),
        };
        remove(&file, &next).map(|()| true)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Takes a path that has no file. Returns false if one has come meanwhile.
    pub fn take_free_path(&self) -> Result<bool> {
        let next = self.hidden_path()?;
        system::sync(self.file.get()?)?;
        let filled = Destination::missing(self.path.clone()).replace_with(&next)?;
        disk::sync_folder_of(&self.path).map(|()| filled)
    }

    pub(crate) fn check_in_place(&self) -> Result<()> {
        self.hidden_path().map(drop)
    }

    pub(crate) fn replace(&self) -> Result<()> {
        preemption_point();
        Ok(fs::rename(self.hidden_path()?, &self.path)?)
    }

    fn hidden_path(&self) -> Result<PathBuf> {
        let next = Origin::replacement_of(&self.path);
        let gone = "the new filter's hidden file was removed before it was finished";
        require(
            disk::is_at(self.file.get()?, &next)?,
            Error::Unsupported(gone),
        )
        .map(|()| next)
    }
}

impl Drop for ReplacementFile {
    fn drop(&mut self) {
        let _ = self.hidden_path().map(fs::remove_file);
    }
}
