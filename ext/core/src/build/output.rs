//! Where a static filter's words go while it is built.

use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::Retry;
use crate::config::{Config, Span};
use crate::error::{Result, require};
use crate::file::{Destination, TempFile};
use crate::format::{Header, Verifier};
use crate::machine::PrivateFile;
use crate::machine::memory::reserve;

pub enum Output {
    Memory(Vec<u64>),
    File(OutputFile),
}

/// It has no name until it is whole, so a build that is killed leaves nothing.
pub struct OutputFile {
    file: PrivateFile,
    /// That of an empty filter, whose cells start at the same place.
    header: Header,
    verifier: Verifier,
    words: usize,
}

impl Output {
    pub fn in_folder(folder: &Path, config: &Config) -> Result<Self> {
        Ok(Self::File(OutputFile {
            file: PrivateFile::new(|| tempfile::tempfile_in(folder))?,
            header: Header::unsealed(config.clone()),
            verifier: Verifier::default(),
            words: 0,
        }))
    }

    pub fn words(&self) -> u64 {
        match self {
            Self::Memory(words) => words.len() as u64,
            Self::File(file) => file.words as u64,
        }
    }

    pub fn append(&mut self, more: &[u64]) -> Result<()> {
        match self {
            Self::Memory(words) => reserve(words, more.len()).map(|()| words.extend(more)),
            Self::File(file) => file.append(more),
        }
    }
}

impl OutputFile {
    fn append(&mut self, more: &[u64]) -> Result<()> {
        let words = self.words..self.words + more.len();
        let offset = (self.header.size() + 8 * words.start) as u64;
        (self.file.get()?).write_all_at(bytemuck::cast_slice(more), offset)?;
        self.words = words.end;
        (self.verifier).take(&self.header, &Span { table: 0, words }, more);
        Ok(())
    }

    /// Puts the file in the place of whichever is at `path`.
    pub fn publish(&self, config: &Config, path: &Path) -> Result<()> {
        let header = self.verifier.sealed(&Header::unsealed(config.clone()));
        self.file.get()?.write_all_at(&header.encode()?, 0)?;
        let destination = Destination::hold(path)?;
        let temp_file = TempFile::naming(self.file.get()?, &destination)?;
        require(temp_file.publish(&destination)?, Retry::Busy)
    }
}
