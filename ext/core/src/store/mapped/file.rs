//! A filter's file, as one process has it open.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{Error, Result, require};
use crate::machine::disk::{self, FileId};
use crate::machine::locks::MigrationLock;
use crate::machine::system::{self, FileSystem};
use crate::machine::{FileRef, InheritedFile, Lease};

/// How a file was opened, and so how its replacements will be.
#[derive(Clone)]
pub struct Origin {
    /// Absolute, but perhaps through a symbolic link that will lead elsewhere later.
    pub given: PathBuf,
    /// Through no link.
    pub path: PathBuf,
    pub writable: bool,
    /// Whether the cells are checked before the first read.
    pub checks: bool,
}

impl Origin {
    /// Where a replacement for the file at `path` is filled.
    pub fn replacement_of(path: &Path) -> PathBuf {
        disk::beside(path, "next")
    }

    pub fn replacement_path(&self) -> PathBuf {
        Self::replacement_of(&self.path)
    }
}

/// The cells that a check found in use in a table, and the table's count word at the time.
pub struct Counted {
    pub record_at: u64,
    pub stored: u64,
    pub found: u64,
}

pub struct OpenFile {
    file: InheritedFile,
    pub origin: Origin,
    pub file_system: FileSystem,
    /// Valid while the last check that the path leads to the mapped pages still counts.
    pub lease: Lease,
    /// Set once the cells have passed their check, or if they are those of an unsealed replacement.
    pub checked: OnceLock<Vec<Counted>>,
    /// This process has checked the file, and has seen to it that the counts are true.
    pub prepared: AtomicBool,
}

impl OpenFile {
    pub fn open(path: &Path, origin: Origin) -> Result<Self> {
        let file = disk::open(path, origin.writable)?;
        let file_system = system::file_system(&file)?;
        Ok(Self {
            file: InheritedFile::new(file)?,
            // A reader keeps its file, whatever becomes of the path.
            lease: match origin.writable || file_system == FileSystem::Overlay {
                true => Lease::expired(),
                false => Lease::endless(),
            },
            origin,
            file_system,
            checked: OnceLock::new(),
            prepared: false.into(),
        })
    }

    pub fn get(&self) -> Result<FileRef<'_>> {
        self.file
            .get_or_reopen(|| disk::if_found(self.reopen())?.ok_or(Error::Gone))
    }

    /// A descriptor with locks of its own. A replacement moves from its hidden name to the path.
    pub fn reopen(&self) -> io::Result<File> {
        let open = |path: &Path| self.file.id().open(path, self.origin.writable);
        match open(&self.origin.replacement_path()) {
            Err(error)
                if error.kind() == ErrorKind::NotFound
                    || error.kind() == ErrorKind::PermissionDenied =>
            {
                open(&self.origin.path)
            }
            outcome => outcome,
        }
    }

    /// Keeps out the other processes' work on a whole table, and their changes of shape.
    /// Adds go on.
    pub fn lock(&self) -> Result<MigrationLock> {
        require(self.origin.writable, Error::ReadOnly)?;
        MigrationLock::take(&*self.get()?, || self.reopen())
    }

    /// A crash can leave a count that is far off, and only a writer mends that. Until one has, the
    /// cells that were found in the table stand for it.
    pub(super) fn counted(&self, record_at: u64, stored: u64) -> Option<u64> {
        let mut tables = self
            .checked
            .get()
            .filter(|_| !self.prepared.load(Relaxed))?
            .iter();
        let unchanged = tables.find(|it| (it.record_at, it.stored) == (record_at, stored));
        unchanged.map(|it| it.found)
    }

    /// A bind mount can lead to a file that has been replaced.
    pub fn has_its_path(&self) -> Result<bool> {
        let found = disk::if_found(self.origin.path.metadata())?;
        Ok(found.is_some_and(|it| FileId::of(&it) == self.file.id() && it.nlink() > 0))
    }

    /// Whether it is at its path, or is the replacement that is to go there.
    pub fn has_name(&self) -> Result<bool> {
        Ok(self.is_at(&self.origin.replacement_path())? || self.is_at(&self.origin.path)?)
    }

    pub fn names(&self) -> Result<u64> {
        Ok(self.get()?.metadata()?.nlink())
    }

    pub fn is_at(&self, path: &Path) -> Result<bool> {
        Ok(FileId::at(path)? == Some(self.file.id()))
    }

    /// Whether it was deleted, or another file has its path. One that was only moved is not lost.
    pub(super) fn is_lost(&self) -> Result<bool> {
        let is_named = || self.has_its_path() == Ok(true);
        // A replacement may move between the first two looks.
        if is_named() || self.is_at(&self.origin.replacement_path()) == Ok(true) || is_named() {
            return Ok(false);
        }
        let has_rival =
            FileId::at(&self.origin.path).is_ok_and(|it| it.is_some_and(|it| it != self.file.id()));
        Ok(has_rival || self.names()? == 0)
    }
}
