//! New files for a path: an empty one, or one that is filled under a hidden name first.

use std::fs;
use std::path::{Path, PathBuf};

use super::Target;
use super::draft::{Draft, remove};
use crate::error::{Error, Result, require};
use crate::format::Header;
use crate::machine::locks::{self, MigrationLock};
use crate::machine::{PrivateFile, clock, disk, system};
use crate::plan::Plan;
use crate::store::Origin;

/// Makes an empty filter at `path`, unless there is a file, or another process is quicker.
pub fn create(path: &Path, plan: &Plan) -> Result<()> {
    let target = Target::find(path)?;
    if !target.exists() {
        require(Successor::clear_away(path)?, Error::Busy)?;
        empty_draft(&target, plan)?.publish(&target)?;
    }
    Ok(())
}

fn empty_draft(target: &Target, plan: &Plan) -> Result<Draft> {
    let (draft, mut header) = (Draft::beside(target)?, Header::unsealed(plan.clone()));
    let control = header.append_control(clock::nonce() as u32)?;
    draft.write_at(&header.encode()?, 0)?;
    draft.reserve(header.file_len())?;
    draft.write_at(&control.record(), control.record_at)?;
    Ok(draft)
}

/// The file that is to take a path once it is filled. There is at most one for each path. If its
/// process dies, the builder's lock on it ends, and whoever notices removes it.
pub struct Successor {
    file: PrivateFile,
    path: PathBuf,
}

impl Successor {
    /// `None` if another is being filled. `path` must lead through no link.
    pub fn new(path: &Path, plan: &Plan) -> Result<Option<Self>> {
        if !Self::clear_away(path)? {
            return Ok(None);
        }
        let (old, next) = (Target::find(path)?, Target::missing(Origin::next_to(path)));
        let draft = empty_draft(&old, plan)?;
        let (file, path) = (draft.reopen()?, path.to_owned());
        locks::lock_as_builder(&file)?;
        let successor = Self { file, path };
        old.metadata()?.map_or(Ok(()), |old| draft.take_on(&old))?;
        Ok(draft.publish(&next)?.then_some(successor))
    }

    pub fn is_being_filled(path: &Path) -> Result<bool> {
        let next = disk::if_found(disk::open(&Origin::next_to(path), false))?;
        next.map_or(Ok(false), |file| locks::has_builder(&file))
    }

    /// Removes what a dead process left. Returns false if a live one is at work.
    pub(crate) fn clear_away(path: &Path) -> Result<bool> {
        let next = Origin::next_to(path);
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
    pub fn fill_vacancy(&self) -> Result<bool> {
        let next = self.hidden_path()?;
        system::sync(self.file.get()?)?;
        let filled = Target::missing(self.path.clone()).replace_with(&next)?;
        disk::sync_folder_of(&self.path).map(|()| filled)
    }

    pub(crate) fn check_in_place(&self) -> Result<()> {
        self.hidden_path().map(drop)
    }

    pub(crate) fn replace(&self) -> Result<()> {
        Ok(fs::rename(self.hidden_path()?, &self.path)?)
    }

    fn hidden_path(&self) -> Result<PathBuf> {
        let next = Origin::next_to(&self.path);
        let gone = "the new filter's hidden file was removed before it was finished";
        require(
            disk::is_at(self.file.get()?, &next)?,
            Error::Unsupported(gone),
        )
        .map(|()| next)
    }
}

impl Drop for Successor {
    fn drop(&mut self) {
        let _ = self.hidden_path().map(fs::remove_file);
    }
}
