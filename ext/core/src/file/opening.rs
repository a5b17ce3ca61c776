//! Mapping a file that other processes use too.

use std::path::{self, Path};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{ReplacementFile, Writer, contents};
use crate::Retry;
use crate::config::Feature;
use crate::error::{Error, Result, require};
use crate::format::{Header, Slot};
use crate::kind;
use crate::machine::{Stop, disk, fork};
use crate::store::{Counted, OpenFile, Origin, View};

pub struct Opened {
    pub view: Arc<View>,
    pub writer: Option<Arc<Writer>>,
}

impl Opened {
    /// With `checks`, a reader's cells are checked here. A writer's are when it lifts the seal.
    pub fn new(given: &Path, writable: bool, checks: bool, stop: &Stop) -> Result<Self> {
        let Some(path) = disk::if_found(given.canonicalize())? else {
            require(!ReplacementFile::is_being_filled(given)?, Retry::Busy)?;
            return Err(Error::Os(libc::ENOENT));
        };
        let writable = writable && !has_read_only_kind(&path);
        // The working directory may have changed by the time that these are used.
        let origin = Origin {
            given: path::absolute(given)?,
            path,
            writable,
            checks,
        };
        let opened = Self::map(&origin.path, origin.clone())?;
        if checks && !writable {
            check_cells(&opened.view.file, stop)?;
        }
        Ok(opened)
    }

    /// For a file that a rebuild is filling or has filled. While it is unsealed, a check could
    /// find next to nothing.
    pub fn replacement(at: &Path, origin: Origin, stop: &Stop) -> Result<Self> {
        let mut opened = match Self::map(at, origin) {
            Err(Error::Os(libc::ENOENT)) => return Err(Error::Gone),
            outcome => outcome?,
        };
        let View { file, header, .. } = &*opened.view;
        // Only a bind mount keeps leading to a file that has no name.
        require(file.names()? > 0 || !file.is_at(at)?, Error::Gone)?;
        if !header.state.sealed && header.control.is_some() {
            let _ = file.checked.set(Vec::new());
            file.prepared.store(file.origin.writable, Relaxed);
            opened.view = View::new(file.clone(), header.clone(), Some(&opened.view))?;
        } else if file.origin.checks {
            check_cells(file, stop)?;
        }
        Ok(opened)
    }

    fn map(at: &Path, origin: Origin) -> Result<Self> {
        let file = OpenFile::open(at, origin)?;
        let forks = fork::history();
        let lock = file
            .origin
            .writable
            .then(|| Writer::join(&file))
            .transpose()?;
        let header = contents::header(&*file.get()?)?;
        if file.origin.writable {
            header.kind.require(Feature::Share)?;
        }
        // From the first view on, an overwrite is noticed. The second notices one just before.
        let view = renewed(&*View::new(Arc::new(file), header, None)?)?;
        let writer = lock
            .map(|it| Writer::new(it, forks, view.clone()))
            .transpose()?
            .map(Arc::new);
        Ok(Self { view, writer })
    }
}

/// Such a file is opened for reading whatever was asked, so its mode need not allow more.
fn has_read_only_kind(path: &Path) -> bool {
    let header = (disk::open(path, false).ok()).and_then(|file| {
        Header::read_start(kind::ALL, &mut |at, into: &mut [u8]| {
            disk::read_at(&file, at, into)
        })
        .ok()
    });
    header.is_some_and(|it| !it.kind.has(Feature::Share))
}

/// The same file as it is now.
pub fn renewed(view: &View) -> Result<Arc<View>> {
    let header = contents::header(&*view.file.get()?);
    let header = view.check_intact().and(header)?;
    require(header.descends_from(&view.header), Error::Overwritten)?;
    let renewed = View::new(view.file.clone(), header, Some(view));
    view.check_intact().and(renewed)
}

/// Checks the cells against the header, unless that is done.
pub fn check_cells(file: &OpenFile, stop: &Stop) -> Result<()> {
    if file.checked.get().is_none() {
        let (header, verifier) = contents::verify(&*file.get()?, stop)?;
        let counted = |(slot, found): (&Slot, u64)| Counted {
            record_at: slot.record_at,
            stored: slot.used,
            found,
        };
        let _ = file
            .checked
            .set(header.tables().zip(verifier.used()).map(counted).collect());
    }
    Ok(())
}
