//! Opening a file that other processes use too, and leaving it.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::contents;
use crate::error::{Error, Result, require};
use crate::filter::Filter;
use crate::format::word_at;
use crate::machine::locks::{self, Exclusive, Lock};
use crate::machine::{Stop, disk};
use crate::store::{Cells, Mapped, MappedFile};

const ON_NETWORK: Error = Error::Unsupported(
    "a filter on a network file system cannot be opened for writing, because machines would \
     overwrite each other's keys; keep it on a local disk, or use load and save, or Redis",
);

/// Maps the file at `path`. A writer can change nothing until [`verify`] has passed, which a
/// reader's `check` does here.
pub fn open(
    path: &Path,
    writable: bool,
    check: bool,
    stop: &Stop,
) -> Result<(Filter, Option<Writer>)> {
    // The working directory may have changed by the time that the file is sealed.
    let path = path.canonicalize()?;
    let file = disk::open(&path, writable)?;
    let lock = writable.then(|| join_writers(&file, &path)).transpose()?;
    let header = contents::header(&file)?;
    Filter::check_mappable(&header.plan)?;
    let reading = file.try_clone()?;
    let file = Arc::new(MappedFile::new(file, &header, writable.then_some(path))?);
    // From here on the mapping notices an overwrite, and this notices one just before.
    let current = match check && !writable {
        true => contents::survey(&reading, stop)?.0,
        false => contents::header(&reading)?,
    };
    (current.plan.check_alike(&header.plan)).map_err(|_| Error::Overwritten)?;
    let writer = lock.map(|lock| Writer {
        lock: Some(lock),
        file: file.clone(),
        warned: false.into(),
    });
    Ok((Filter::in_file(&header.plan, Mapped { file }), writer))
}

/// A mapping keeps its descriptor's lock alive, so the lock has a descriptor of its own.
fn join_writers(file: &File, path: &Path) -> Result<File> {
    require(!disk::is_on_network(file)?, ON_NETWORK)?;
    let lock = disk::reopen(file, path)?.ok_or(Error::Busy)?;
    locks::set(&lock, Lock::Shared)?;
    // A save may have replaced the file just before we had the lock.
    require(disk::is_at(&lock, path)?, Error::Busy)?;
    Ok(lock)
}

/// Checks a writer's file and lifts its seal, so that no bits are sealed again unchecked.
/// The count of an unsealed file is checked too, as its last writer may have died.
pub fn verify(store: &Mapped, stop: &Stop) -> Result<()> {
    let (stored, found) = contents::survey(&store.file.written()?.0, stop)?;
    store.file.lift_seal()?;
    if stored.seal.is_none() && !(stored.used[0]..=store.used()).contains(&found.used[0]) {
        store.distrust_count();
    }
    Ok(())
}

/// One process's place among a file's writers. The last to leave seals the file.
pub struct Writer {
    /// `None` once it has left.
    lock: Option<File>,
    file: Arc<MappedFile>,
    warned: AtomicBool,
}

impl Writer {
    /// Waits until all keys so far are on the disk, in the file that the path leads to.
    pub fn flush(&self) -> Result<()> {
        let (file, path) = self.file.written()?;
        disk::sync(file)?;
        self.file.check_intact()?;
        let ours = file.metadata()?;
        // A file that was only moved has lost nothing.
        let replaced = path.metadata().is_ok_and(|it| !disk::is_same(&it, &ours));
        require(ours.nlink() > 0 && !replaced, Error::Unlinked)
    }

    /// As `flush`, but a lost file is reported once, so that the filter can be closed after that.
    pub fn flush_to_leave(&self) -> Result<()> {
        match self.flush() {
            Err(Error::Unlinked | Error::Overwritten) if self.warned.swap(true, Relaxed) => Ok(()),
            outcome => outcome,
        }
    }

    /// Stores the checksum if no other writer is left. Whenever this stops, the file is either
    /// still unsealed, or has a seal that vouches only for what is on the disk.
    pub fn leave(&mut self, stop: &Stop) -> Result<()> {
        // Only closed, not unlocked: processes that were forked from this one share the lock.
        self.lock = None;
        let (file, path) = self.file.written()?;
        let Some(file) = disk::reopen(file, path)? else {
            return Ok(());
        };
        let _alone = match Exclusive::take(&file) {
            Err(Error::Busy) => return Ok(()),
            outcome => outcome?,
        };
        if self.file.check_intact().is_err() || contents::header(&file)?.seal.is_some() {
            return Ok(());
        }
        let sealed = contents::survey(&file, stop)?.1.encode()?;
        for word in [word_at::USED, word_at::SEAL] {
            self.file.check_intact()?;
            file.write_all_at(&sealed[word * 8..][..8], word as u64 * 8)?;
            disk::sync(&file)?;
        }
        Ok(())
    }
}

impl Drop for Writer {
    /// For a filter that was never closed. There is no one to tell of an error.
    fn drop(&mut self) {
        if self.lock.is_some() {
            let _ = self.leave(&Stop::default());
        }
    }
}
