//! The count of cells in use that all processes share.
//!
//! An add counts its cells just after it sets them, so a killed one leaves the count a few short.
//! A merge or a clear changes too many for that. It takes the migration lock and flags the count as
//! dirty, and whoever finds the flag with the lock free counts the cells again.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Mapped;
use crate::config::Limit;
use crate::format::PAGE_WORDS;
use crate::format::count::{DIRTY, FLUSHED, has_flag, signed_value, value};
use crate::layout::Cell;
use crate::machine::locks::MigrationLock;
use crate::machine::system;
use crate::{Error, Result, Retry};

impl Mapped {
    #[inline(always)]
    pub(super) fn count(&self) -> &AtomicU64 {
        &self.count.words()[0]
    }

    fn has_flag(&self, flag: u64) -> bool {
        has_flag(self.count().load(Relaxed), flag)
    }

    #[inline(always)]
    pub(super) fn count_has_passed(&self, limit: Limit) -> bool {
        limit.is_passed_by(self.count().load(Relaxed) % FLUSHED)
            && limit.is_passed_by(self.true_count())
    }

    #[cold]
    pub(super) fn true_count(&self) -> u64 {
        let stored = self.count().load(Relaxed);
        if let Some(counted) = self.view.file.counted(self.slot.record_at, stored) {
            return counted;
        }
        // While a live process has the lock, the count errs only on the safe side.
        if has_flag(stored, DIRTY) && self.exclusively(|| Ok(())) == Err(Error::ReadOnly) {
            return self.count_cells();
        }
        self.stored_count()
    }

    pub(super) fn stored_count(&self) -> u64 {
        value(self.count().load(Relaxed))
    }

    /// Counts `cells` that are about to be set, if `has_room` agrees to the count so far.
    pub(super) fn reserve(&self, cells: u64, has_room: impl Fn(u64) -> bool) -> bool {
        let add = |word: u64| has_room(value(word)).then(|| word.wrapping_add(cells));
        self.count().fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    /// Runs work on the whole table, which must leave the count right unless it is killed.
    pub(super) fn exclusively<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.view.file.prepared.load(Relaxed) {
            true => self.while_dirty(work),
            false => Err(Error::ReadOnly),
        }
    }

    /// As `exclusively`, for work that does not count the cells that it sets, but returns their number.
    pub fn counting_later<T>(&self, work: impl FnOnce() -> Result<(T, u64)>) -> Result<T> {
        self.exclusively(|| {
            let (result, gained) = work()?;
            self.count().fetch_add(gained, Relaxed);
            Ok(result)
        })
    }

    fn while_dirty<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.view.check_intact()?;
        let _lock = self.view.file.lock()?;
        if self.has_flag(DIRTY) {
            self.recount();
        } else {
            self.count().fetch_add(DIRTY, Relaxed);
        }
        let outcome = work();
        self.view.check_intact()?;
        self.count().fetch_sub(DIRTY, Relaxed);
        outcome
    }

    /// Counts again if `found` cells do not suit a count that was `stored` before they were read.
    pub fn compare_count(&self, stored: u64, found: u64) -> Result<()> {
        let now = self.count().load(Relaxed);
        if (value(stored)..=value(now)).contains(&found) && !has_flag(now, DIRTY) {
            return Ok(());
        }
        let recount = || {
            self.recount();
            Ok(())
        };
        match self.while_dirty(recount) {
            // Whoever is changing the table leaves its count right, or else flagged.
            Err(Error::Retry(Retry::Busy)) if self.has_flag(DIRTY) => Ok(()),
            outcome => outcome,
        }
    }

    /// Whether `flag_as_flushed` is due, once the cells as they now are have reached the disk.
    /// Counters never get the flag, as deletes can empty their pages again.
    pub fn awaits_flush(&self) -> bool {
        let start = self.slot.cells_at as usize / 8;
        let aligned = self
            .words()
            .get(start.next_multiple_of(PAGE_WORDS) - start..);
        let (pages, _) = aligned.unwrap_or_default().as_chunks::<PAGE_WORDS>();
        self.slot.spec.shape.cell() == Cell::Bit
            && !self.has_flag(FLUSHED | DIRTY)
            && !pages.is_empty()
            && (pages.iter()).all(|page| page.iter().any(|word| word.load(Relaxed) != 0))
    }

    /// The lock must have been held since `awaits_flush` said so.
    pub fn flag_as_flushed(&self, _: &MigrationLock) {
        self.count().fetch_add(FLUSHED, Relaxed);
    }

    /// The caller has the lock, and may empty the table's pages afterwards. A dead process may have
    /// changed the record and not synced it, so that is done in any case.
    pub(super) fn clear_flushed_flag(&self) -> Result<()> {
        if self.has_flag(FLUSHED) {
            self.count().fetch_sub(FLUSHED, Relaxed);
        }
        Ok(system::sync_range(
            &*self.view.file.get()?,
            self.slot.record(),
        )?)
    }

    /// Cells that change meanwhile may count twice, so it starts again if there were many.
    fn recount(&self) {
        const TRIES: u32 = 4;
        let few = self.words().len() as u64 / 16;
        let stored = || signed_value(self.count().load(Relaxed));
        for tries in 1..=TRIES {
            let (before, counted) = (stored(), self.count_cells());
            if stored().abs_diff(before) <= few || tries == TRIES {
                self.count()
                    .fetch_add(counted.wrapping_sub(before as u64), Relaxed);
                return;
            }
        }
    }

    fn count_cells(&self) -> u64 {
        let used = |word: &AtomicU64| self.view.header.kind.cell.used_in(word.load(Relaxed));
        self.words().iter().map(used).sum()
    }
}
