//! The count of cells in use that all processes share.
//!
//! An add counts its cells just after it sets them, so a killed one leaves the count a few short.
//! A merge or a clear changes too many for that. It takes the file's turn and marks the count as
//! unsettled, and whoever finds the mark with the turn free counts the cells again.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Mapped;
use super::race::DECIDING;
use crate::plan::Limit;
use crate::{Error, Result};

/// Added to the count. It is past every limit, so an add notices it at no cost.
const UNSETTLED: u64 = DECIDING / 2;

/// A clear can take away an add's cells before the add has counted them, and so go below zero.
fn signed_value(word: u64) -> i64 {
    let above = UNSETTLED.leading_zeros() + 1;
    (word << above) as i64 >> above
}

fn value_of(word: u64) -> u64 {
    signed_value(word).max(0) as u64
}

fn is_unsettled(word: u64) -> bool {
    word.wrapping_sub(signed_value(word) as u64) & UNSETTLED != 0
}

impl Mapped {
    #[inline(always)]
    pub(super) fn count(&self) -> &AtomicU64 {
        &self.count.words()[0]
    }

    #[inline(always)]
    pub(super) fn count_has_passed(&self, limit: Limit) -> bool {
        limit.is_passed_by(self.count().load(Relaxed) % DECIDING)
            && limit.is_passed_by(self.true_count())
    }

    #[cold]
    pub(super) fn true_count(&self) -> u64 {
        let unsettled = is_unsettled(self.count().load(Relaxed));
        // While a live process has the turn, the count errs only on the safe side.
        if unsettled && self.in_turn(|| Ok(())) == Err(Error::ReadOnly) {
            return self.count_cells();
        }
        value_of(self.count().load(Relaxed))
    }

    /// Counts `cells` that are about to be set, if `has_room` agrees to the count so far.
    pub(super) fn reserve(&self, cells: u64, has_room: impl Fn(u64) -> bool) -> bool {
        let add = |word: u64| has_room(value_of(word)).then(|| word.wrapping_add(cells));
        self.count().fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    /// Runs work on the whole table, which must leave the count right unless it is killed.
    pub(super) fn in_turn<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.view.file.unsealed.load(Relaxed) {
            return Err(Error::ReadOnly);
        }
        self.view.check_intact()?;
        let _turn = self.view.file.take_turn()?;
        if is_unsettled(self.count().load(Relaxed)) {
            self.recount();
        } else {
            self.count().fetch_add(UNSETTLED, Relaxed);
        }
        let outcome = work();
        self.view.check_intact()?;
        self.count().fetch_sub(UNSETTLED, Relaxed);
        outcome
    }

    /// Counts again if `found` cells do not suit a count that was `stored` before they were read.
    pub fn compare_count(&self, stored: u64, found: u64) {
        if !(value_of(stored)..=self.true_count()).contains(&found) {
            // Whoever has the turn is trusted to leave a count that the next opener checks again.
            let _ = self.in_turn(|| Ok(self.recount()));
        }
    }

    /// Cells that change meanwhile may count twice, so it starts again if there were many.
    fn recount(&self) -> u64 {
        let (few, value) = (self.words().len() as u64 / 16, || {
            signed_value(self.count().load(Relaxed))
        });
        let mut tries = 1..;
        loop {
            let (before, counted) = (value(), self.count_cells());
            if value().abs_diff(before) <= few || tries.next() == Some(4) {
                self.count()
                    .fetch_add(counted.wrapping_sub(before as u64), Relaxed);
                return counted;
            }
        }
    }

    fn count_cells(&self) -> u64 {
        let used = |word: &AtomicU64| self.view.header.kind.cell.used_in(word.load(Relaxed));
        self.words().iter().map(used).sum()
    }
}
