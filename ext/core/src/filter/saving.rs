//! Putting a whole filter at a path.
//!
//! A save replaces only the file that it found before it looked at the filter. So of two saves
//! that overlap, the one with the older keys can never come last.

use std::path::Path;

use super::{Dump, Filter};
use crate::error::{Error, Result, require};
use crate::file::{Draft, Target};
use crate::machine::Stop;

/// Stays in the cache between being taken and being written.
const CHUNK: usize = 512 << 10;

/// A save in steps, of which only `take` needs the filter and only the others wait for the disk.
/// It holds no lock that another save needs.
pub struct Saving<'a> {
    target: &'a Target,
    /// Made by the first `write`.
    draft: Option<Draft>,
    dump: Dump,
    chunk: Vec<u8>,
    offset: u64,
}

impl<'a> Saving<'a> {
    /// `dump` must have been made after `target` was found.
    pub fn new(target: &'a Target, dump: Dump) -> Result<Self> {
        Ok(Self {
            target,
            chunk: dump.unsealed.encode()?,
            draft: None,
            dump,
            offset: 0,
        })
    }

    /// Tells whether there was anything left to take.
    pub fn take(&mut self, filter: &Filter) -> Result<bool> {
        self.dump.take(filter, &mut self.chunk, CHUNK)?;
        Ok(!self.chunk.is_empty())
    }

    pub fn write(&mut self) -> Result<()> {
        let draft = draft_for(self.target, &mut self.draft)?;
        draft.write_at(&self.chunk, self.offset)?;
        self.offset += self.chunk.len() as u64;
        self.chunk.clear();
        Ok(())
    }

    /// Returns false if another file has taken the path meanwhile.
    pub fn publish(&mut self) -> Result<bool> {
        let draft = draft_for(self.target, &mut self.draft)?;
        draft.write_at(&self.dump.sealed().encode()?, 0)?;
        draft.publish(self.target)
    }
}

fn draft_for<'a>(target: &Target, draft: &'a mut Option<Draft>) -> Result<&'a Draft> {
    match draft {
        Some(draft) => Ok(draft),
        None => Ok(draft.insert(Draft::beside(target)?)),
    }
}

/// Saves in one go, with all other saves kept out, so that none can overtake it.
pub fn save_alone(filter: &Filter, path: &Path, stop: &Stop) -> Result<()> {
    let target = Target::hold(path)?;
    let mut saving = Saving::new(&target, Dump::of(filter, stop)?)?;
    while saving.take(filter)? {
        stop.check()?;
        saving.write()?;
    }
    require(saving.publish()?, Error::Busy)
}
