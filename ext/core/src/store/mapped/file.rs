//! A filter's file, as one process has it open.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use crate::error::{Error, Result, require};
use crate::machine::disk;
use crate::machine::locks::Turn;

/// How a file was opened, and so how its successors will be.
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
    /// Where a successor to the file at `path` is filled.
    pub fn next_to(path: &Path) -> PathBuf {
        disk::beside(path, "next")
    }

    pub fn next_path(&self) -> PathBuf {
        Self::next_to(&self.path)
    }
}

pub struct OpenFile {
    pub file: File,
    pub origin: Origin,
    /// The cells have passed their check, or were written under this process's eyes.
    pub checked: AtomicBool,
    /// This process has made sure that the seal is lifted.
    pub unsealed: AtomicBool,
}

impl OpenFile {
    /// Keeps out the other processes' work on a whole table, and their changes of shape.
    /// Adds go on.
    pub fn take_turn(&self) -> Result<Turn> {
        require(self.origin.writable, Error::ReadOnly)?;
        Turn::take(&self.file, &[&self.origin.path, &self.origin.next_path()])
    }

    /// A bind mount can lead to a file that has been replaced.
    pub fn has_its_path(&self) -> Result<bool> {
        Ok(self.is_at(&self.origin.path)? && self.names()? > 0)
    }

    pub fn names(&self) -> Result<u64> {
        Ok(self.file.metadata()?.nlink())
    }

    pub fn is_at(&self, path: &Path) -> Result<bool> {
        disk::is_at(&self.file, path)
    }
}
