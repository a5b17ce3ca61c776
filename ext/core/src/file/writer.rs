//! One process's place among a file's writers. The first lifts the seal, and the last seals.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, PoisonError};

use super::contents;
use crate::error::{Error, Result, require};
use crate::format::{Header, RECORD, word_at};
use crate::machine::locks::{self, Exclusive, Lock};
use crate::machine::{Stop, disk};
use crate::store::{OpenFile, View};

const ON_NETWORK: Error = Error::Unsupported(
    "a filter on a network file system cannot be opened for writing, because machines would \
     overwrite each other's keys; keep it on a local disk, or use load and save, or Redis",
);

pub struct Writer {
    /// `None` once it has left.
    lock: Mutex<Option<File>>,
    view: Arc<View>,
    warned: AtomicBool,
}

impl Writer {
    /// A mapping keeps its descriptor's lock alive, so the lock has a descriptor of its own.
    pub(super) fn join(file: &File, path: &Path) -> Result<File> {
        require(!disk::is_on_network(file)?, ON_NETWORK)?;
        let lock = disk::reopen(file, path)?.ok_or(Error::Busy)?;
        locks::set(&lock, Lock::Shared)?;
        // A save may have replaced the file just before we had the lock.
        require(disk::is_at(&lock, path)?, Error::Busy)?;
        Ok(lock)
    }

    pub(super) fn new(lock: File, view: Arc<View>) -> Self {
        Self {
            lock: Some(lock).into(),
            view,
            warned: false.into(),
        }
    }

    /// Checks the file, and marks it on the disk as one that is being written, unless that is done.
    /// No cell changes before that, so whenever this stops, the file has its true checksum or none.
    /// The counts are checked too, as the last writer may have died.
    pub(crate) fn lift_seal(&self, stop: &Stop) -> Result<()> {
        let open = &self.view.file;
        if open.unsealed.load(Relaxed) {
            return Ok(());
        }
        let (stored, survey) = contents::survey(&open.file, stop)?;
        self.view.check_intact()?;
        // A copy of a filter may be sparse.
        disk::reserve(&open.file, 0..stored.size() as u64)?;
        (stored.tables()).try_for_each(|slot| disk::reserve(&open.file, slot.cells()))?;
        let mut lifted = stored.clone();
        lifted.state.sealed = false;
        // Another writer may have been quicker, and have changed the state since.
        let (from, to) = (stored.state_word(), lifted.state_word());
        let _ = self
            .view
            .state_word()
            .compare_exchange(from, to, SeqCst, SeqCst);
        self.view.mapping.part(0..RECORD as u64).sync()?;
        let tables = View::new(open.clone(), lifted, Some(&self.view))?.tables();
        open.checked.store(true, Relaxed);
        open.unsealed.store(true, Relaxed);
        for ((table, slot), found) in tables.iter().zip(stored.tables()).zip(survey.used()) {
            table.compare_count(slot.used, found);
        }
        Ok(())
    }

    /// Waits until all keys so far are on the disk, in the file that the path leads to.
    pub fn flush(&self) -> Result<()> {
        let open = &self.view.file;
        disk::sync(&open.file)?;
        self.view.check_intact()?;
        if open.is_at(&open.origin.next_path())? || super::renewed(&self.view)?.is_replaced()? {
            return Ok(());
        }
        let ours = open.file.metadata()?;
        // A file that was only moved has lost nothing.
        let replaced = (open.origin.path.metadata()).is_ok_and(|it| !disk::is_same(&it, &ours));
        require(ours.nlink() > 0 && !replaced, Error::Unlinked)
    }

    /// As `flush`, but a lost file is reported once, so that the filter can be closed after that.
    pub fn flush_to_leave(&self) -> Result<()> {
        match self.flush() {
            Err(Error::Unlinked | Error::Overwritten) if self.warned.swap(true, Relaxed) => Ok(()),
            outcome => outcome,
        }
    }

    /// Waits until all keys so far are on the disk, wherever the file now is.
    pub fn sync(&self) -> Result<()> {
        disk::sync(&self.view.file.file)
    }

    /// Stores the checksum if no other writer is left. Whenever this stops, the file is either
    /// still unsealed, or has a seal that vouches only for what is on the disk.
    pub fn leave(&self, stop: &Stop) -> Result<()> {
        // Only closed, not unlocked: processes that were forked from this one share the lock.
        *self.lock.lock().unwrap_or_else(PoisonError::into_inner) = None;
        let OpenFile { file, origin, .. } = &*self.view.file;
        let Some(file) = disk::reopen(file, &origin.path)? else {
            return Ok(());
        };
        let _alone = match Exclusive::take(&file) {
            Err(Error::Busy) => return Ok(()),
            outcome => outcome?,
        };
        if self.view.check_intact().is_err() || contents::header(&file)?.state.sealed {
            return Ok(());
        }
        let (header, survey) = contents::survey(&file, stop)?;
        self.write_seal(&file, &survey.sealed(&at_rest(header)))
    }

    fn write_seal(&self, file: &File, sealed: &Header) -> Result<()> {
        self.view.check_intact()?;
        if file.metadata()?.len() > sealed.file_len() {
            file.set_len(sealed.file_len())?;
        }
        (0..sealed.slots.len()).try_for_each(|slot| write_notes(file, sealed, slot, RECORD))?;
        disk::sync(file)?;
        self.view.check_intact()?;
        file.write_all_at(
            &sealed.state_word().to_le_bytes(),
            word_at::STATE as u64 * 8,
        )?;
        disk::sync(file)
    }
}

/// Writes the part of a table's record from its notes up to byte `end`.
pub(super) fn write_notes(file: &File, header: &Header, slot: usize, end: usize) -> Result<()> {
    let (start, at) = (word_at::NOTES * 8, header.slots[slot].record_at);
    Ok(file.write_all_at(&header.record(slot)[start..end], at + start as u64)?)
}

fn at_rest(mut header: Header) -> Header {
    let mut plan = header.plan();
    (plan.kind.put_to_rest)(&mut plan);
    (header.tables_mut().zip(plan.tables)).for_each(|(slot, spec)| slot.spec = spec);
    header
}

impl Drop for Writer {
    /// For a filter that was never closed. There is no one to tell of an error.
    fn drop(&mut self) {
        if self.lock.get_mut().is_ok_and(|lock| lock.is_some()) {
            let _ = self.leave(&Stop::default());
        }
    }
}
