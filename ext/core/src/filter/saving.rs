//! Putting a whole filter at a path.
//!
//! A save replaces only the file that it found before it looked at the filter. So of two saves
//! that overlap, the one with the older keys can never come last.

use std::path::Path;

use super::{Dump, Filter};
use crate::Retry;
use crate::error::{Result, require};
use crate::file::{Destination, TempFile};
use crate::machine::Stop;

/// Stays in the cache between being taken and being written.
const CHUNK: usize = 512 << 10;

/// A save in steps, of which only `take` needs the filter and only the others wait for the disk.
/// It holds no lock that another save needs.
pub struct Saving<'a> {
    destination: &'a Destination,
    /// Made by the first `write`.
    temp_file: Option<TempFile>,
    dump: Dump,
    chunk: Vec<u8>,
    offset: u64,
}

impl<'a> Saving<'a> {
    /// `dump` must have been made after `destination` was found.
    pub fn new(destination: &'a Destination, dump: Dump) -> Result<Self> {
        Ok(Self {
            destination,
            chunk: dump.unsealed.encode()?,
            temp_file: None,
            dump,
            offset: 0,
        })
    }

    /// Returns whether there was anything left to take.
    pub fn take(&mut self, filter: &Filter) -> Result<bool> {
        self.dump.take(filter, &mut self.chunk, CHUNK)?;
        Ok(!self.chunk.is_empty())
    }

    pub fn write(&mut self) -> Result<()> {
        let temp_file = temp_file_for(self.destination, &mut self.temp_file)?;
        temp_file.write_at(&self.chunk, self.offset)?;
        self.offset += self.chunk.len() as u64;
        self.chunk.clear();
        Ok(())
    }

    /// Returns false if another file has taken the path meanwhile.
    pub fn publish(&mut self) -> Result<bool> {
        let temp_file = temp_file_for(self.destination, &mut self.temp_file)?;
        temp_file.write_at(&self.dump.sealed().encode()?, 0)?;
        temp_file.publish(self.destination)
    }
}

fn temp_file_for<'a>(
    destination: &Destination,
    temp_file: &'a mut Option<TempFile>,
) -> Result<&'a TempFile> {
    match temp_file {
        Some(temp_file) => Ok(temp_file),
        None => Ok(temp_file.insert(TempFile::beside(destination)?)),
    }
}

/// Saves in one go, with all other saves kept out, so that none can overtake it.
pub fn save_alone(filter: &Filter, path: &Path, stop: &Stop) -> Result<()> {
    let destination = Destination::hold(path)?;
    let mut saving = Saving::new(&destination, Dump::of(filter, stop)?)?;
    while saving.take(filter)? {
        stop.check()?;
        saving.write()?;
    }
    require(saving.publish()?, Retry::Busy)
}
