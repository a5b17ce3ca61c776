//! One process as a writer of a file: its shared lock, and what it does on arriving and leaving.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::MmapRaw;
use portable_atomic::AtomicU128;

use super::{ReplacementFile, TempFile, contents, migration, renewed, sealing};
use crate::Retry;
use crate::error::{Error, Result, require};
use crate::format::{Header, Rebuild};
use crate::machine::fork::{self, ForkSafe};
use crate::machine::locks::{self, Lock, SoleWriterLock};
use crate::machine::system::{self, FileSystem};
use crate::machine::{FileRef, InheritedFile, Lease, PrivateFile, Stop, disk, threads};
use crate::store::{Mapped, OpenFile, View};

const ON_NETWORK: Error = Error::Unsupported(
    "a filter on a network or FUSE file system cannot be opened for writing, because machines \
     would overwrite each other's keys; keep it on a local disk, or use load and save, or Redis",
);

const NO_ATOMICS: Error =
    Error::Unsupported("this processor has no 128-bit atomics, which a shared filter needs");

pub struct Writer {
    /// A mapping can keep its descriptor's lock alive, so the lock has a descriptor of its own.
    lock: InheritedFile,
    pin: ForkSafe<Option<MmapRaw>>,
    /// Valid while the last check of the path and the lock still counts.
    lease: Lease,
    view: Arc<View>,
    /// As `fork::history` was before the lock was taken.
    forks: (u32, u32),
    has_durable_name: AtomicBool,
    warned: AtomicBool,
}

impl Writer {
    /// A descriptor with the shared lock. It is `Busy` if the file has just been replaced.
    pub(super) fn join(open: &OpenFile) -> Result<File> {
        require(open.file_system != FileSystem::Network, ON_NETWORK)?;
        require(AtomicU128::is_lock_free(), NO_ATOMICS)?;
        let lock = disk::if_found(open.reopen())?.ok_or(Error::Retry(Retry::Busy))?;
        locks::set(&lock, Lock::Shared)?;
        locks::announce_writer(&lock)?;
        // A save may have replaced the file just before we had the lock.
        require(open.has_name()?, Retry::Busy).map(|()| lock)
    }

    pub(super) fn new(lock: File, forks: (u32, u32), view: Arc<View>) -> Result<Self> {
        Ok(Self {
            pin: ForkSafe::new(system::pin_locks(&lock)?),
            lock: InheritedFile::new(lock)?,
            lease: Lease::expired(),
            view,
            forks,
            has_durable_name: false.into(),
            warned: false.into(),
        })
    }

    /// Whether keys may still be added, as far as system calls can tell. It looks once a second.
    #[inline(always)]
    pub(crate) fn check_lease(&self) -> Result<()> {
        self.lease.renew(|| self.check_path_and_lock())
    }

    #[cold]
    fn check_path_and_lock(&self) -> Result<()> {
        self.view.check_linked()?;
        match self.keep_lock() {
            // `Filter::maintain` can wait for a sealer, and can follow a rebuild.
            Err(Error::Retry(Retry::Busy) | Error::Gone) => Err(Error::Retry(Retry::Stale)),
            outcome => outcome.map(drop),
        }
    }

    /// Takes the lock again if this process has closed its descriptor, and so may have lost it.
    pub(crate) fn keep_lock(&self) -> Result<FileRef<'_>> {
        let open = &self.view.file;
        let rejoin = || require(open.has_name()?, Error::Gone).and_then(|()| Self::join(open));
        self.lock.get_or_reopen(rejoin)
    }

    /// It is `Busy` if the file may have another writer. A forked process shares its parent's locks,
    /// so neither of the two can tell.
    pub(crate) fn lock_as_sole(&self) -> Result<SoleWriterLock<'_>> {
        require(self.forks == fork::history(), Retry::Busy)?;
        SoleWriterLock::take(self.keep_lock()?)
    }

    /// Only closed, not unlocked: processes that were forked from this one share the lock.
    /// Returns whether that had not been done.
    fn close_lock(&self) -> bool {
        drop(self.pin.with(Option::take));
        self.lock.close()
    }

    /// Checks the file, lifts its seal and mends its counts, unless that is done. `view` must be
    /// from after `keep_lock`.
    pub(crate) fn prepare(&self, view: &View, stop: &Stop) -> Result<()> {
        let open = &view.file;
        if open.prepared.load(Relaxed) && !view.header.state.sealed {
            return Ok(());
        }
        let file = &*open.get()?;
        let (stored, verifier) = contents::verify(file, stop)?;
        view.check_intact()?;
        let _ = open.checked.set(Vec::new());
        TempFile::remove_abandoned(&open.origin.path);
        let _ = ReplacementFile::remove_if_abandoned(&open.origin.path);
        if stored.state.sealed || stored.control.is_none() {
            sealing::unseal(view, &open.lock()?, &verifier)?;
        } else {
            let tables = View::new(open.clone(), stored.clone(), Some(view))?.tables();
            for ((table, slot), found) in tables.iter().zip(stored.tables()).zip(verifier.used()) {
                table.compare_count(slot.used, found)?;
            }
            reclaim_after_others(view, &stored)?;
        }
        // A copy of a filter may be sparse.
        system::reserve(file, 0..stored.size() as u64)?;
        let parts = stored.tables().map(|it| it.cells());
        let mut parts = parts.chain(stored.control.map(|it| it.claim_slots()));
        parts.try_for_each(|bytes| system::reserve(file, bytes))?;
        open.prepared.store(true, Relaxed);
        match stored.state.sealed {
            true => self.flag_as_flushed(),
            false => Ok(()),
        }
    }

    /// Waits until all keys so far are on the disk, in the file that the path leads to.
    pub fn flush(&self) -> Result<()> {
        let (view, origin) = (&self.view, &self.view.file.origin);
        system::sync(&*view.file.get()?)?;
        view.check_intact()?;
        let is_rebuilding = view.rebuild_now() != Rebuild::None;
        // The replacement has those keys too, and may take the path at any moment.
        for path in [origin.replacement_path(), origin.path.clone()]
            .iter()
            .filter(|_| is_rebuilding)
        {
            disk::if_found(disk::open(path, false))?.map_or(Ok(()), |it| system::sync(&it))?;
        }
        // Whoever gave the file its name may have died before that was durable.
        if is_rebuilding || !self.has_durable_name.load(Relaxed) {
            let has_name = view.file.has_its_path() == Ok(true);
            disk::sync_folder_of(&origin.path)?;
            self.has_durable_name.store(has_name, Relaxed);
        }
        self.flag_as_flushed()?;
        view.check_linked()
    }

    /// Flags the tables that now have bits in every page, so that a later check can miss one. No table
    /// can be emptied under the lock. If another process has that, a later flush sees to this.
    fn flag_as_flushed(&self) -> Result<()> {
        let open = &self.view.file;
        let due = || -> Result<Vec<Mapped>> {
            let view = renewed(&self.view)?;
            let is_open = open.prepared.load(Relaxed) && !view.header.state.sealed;
            Ok(view
                .tables()
                .into_iter()
                .filter(|it| is_open && it.awaits_flush())
                .collect())
        };
        if due()?.is_empty() {
            return Ok(());
        }
        let lock = match open.lock() {
            Err(Error::Retry(Retry::Busy)) => return Ok(()),
            outcome => outcome?,
        };
        let tables = due()?;
        system::sync(&*open.get()?)?;
        self.view.check_intact()?;
        tables.iter().for_each(|it| it.flag_as_flushed(&lock));
        Ok(())
    }

    /// As `flush`, but a lost file is reported once, so that the filter can be closed after that.
    pub fn flush_to_leave(&self) -> Result<()> {
        match self.flush() {
            Err(Error::Unlinked | Error::Overwritten) if self.warned.swap(true, Relaxed) => Ok(()),
            outcome => outcome,
        }
    }

    /// Seals the file if no other writer is left.
    pub fn leave(&self, stop: &Stop) -> Result<()> {
        self.close_lock();
        let seal = |file: PrivateFile| sealing::seal(&self.view, file.get()?, stop);
        self.lock_if_last()?.map_or(Ok(()), seal)
    }

    fn lock_if_last(&self) -> Result<Option<PrivateFile>> {
        let open = &self.view.file;
        if open.has_its_path() != Ok(true) {
            return Ok(None);
        }
        let file = PrivateFile::new(|| open.reopen()).map_err(Error::from);
        match file.and_then(|it| locks::set(it.get()?, Lock::Exclusive).map(|()| it)) {
            Err(Error::Retry(Retry::Busy) | Error::Os(libc::ENOENT | libc::EACCES)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

/// A writer may have died before it gave back the space of a table. One that has the lock now will.
fn reclaim_after_others(view: &View, stored: &Header) -> Result<()> {
    let file = &*view.file.get()?;
    if file.metadata()?.len() == stored.file_len() && stored.slots.iter().all(|it| !it.vacant) {
        return Ok(());
    }
    match view.file.lock() {
        Err(Error::Retry(Retry::Busy)) => Ok(()),
        lock => lock.and_then(|_held| migration::reclaim(file, &renewed(view)?.header)),
    }
}

impl Drop for Writer {
    /// For a filter that was never closed. There is no one to tell of an error, and the caller may
    /// be a garbage collector, which must not wait for the whole file to be read.
    fn drop(&mut self) {
        if self.close_lock()
            && let Ok(Some(file)) = self.lock_if_last()
        {
            let view = self.view.clone();
            threads::in_background(move || {
                let _ = file
                    .get()
                    .and_then(|it| sealing::seal(&view, it, &Stop::default()));
            });
        }
    }
}
