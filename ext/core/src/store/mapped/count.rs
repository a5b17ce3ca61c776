//! The count of set bits that all processes share.
//!
//! An add counts its bits just after it sets them, so a killed one leaves the count a few short.
//! A merge or a clear changes too many bits for that. It takes the file's turn and marks the
//! count as unsettled, and whoever finds the mark with the turn free counts the bits again.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Mapped;
use crate::format::word_at;
use crate::plan::Limit;
use crate::{Error, Result};

/// Added to the count. It is past every limit, so an add notices it at no cost.
const UNSETTLED: u64 = 1 << 62;

/// A clear can take away an add's bits before the add has counted them, and so go below zero.
fn is_unsettled(word: u64) -> bool {
    word as i64 > (UNSETTLED / 2) as i64
}

fn value_of(word: u64) -> u64 {
    let signed = word.wrapping_sub(u64::from(is_unsettled(word)) * UNSETTLED) as i64;
    signed.max(0) as u64
}

impl Mapped {
    #[inline(always)]
    pub(super) fn count(&self) -> &AtomicU64 {
        &self.file.words()[word_at::USED]
    }

    #[inline(always)]
    pub(super) fn count_has_passed(&self, limit: Limit) -> bool {
        limit.is_passed_by(self.count().load(Relaxed)) && limit.is_passed_by(self.true_count())
    }

    #[cold]
    pub(super) fn true_count(&self) -> u64 {
        let unsettled = is_unsettled(self.count().load(Relaxed));
        // While a live process has the turn, the count errs only on the safe side.
        if unsettled && self.in_turn(|| Ok(())) == Err(Error::ReadOnly) {
            return self.count_bits();
        }
        value_of(self.count().load(Relaxed))
    }

    /// Counts `bits` that are about to be set, if `has_room` agrees to the count so far.
    pub(super) fn reserve(&self, bits: u64, has_room: impl Fn(u64) -> bool) -> bool {
        let add = |word: u64| has_room(value_of(word)).then(|| word.wrapping_add(bits));
        self.count().fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    /// Runs work on the whole table, which must leave the count right unless it is killed.
    pub(super) fn in_turn<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _turn = self.file.take_turn()?;
        if is_unsettled(self.count().load(Relaxed)) {
            self.recount();
        } else {
            self.count().fetch_add(UNSETTLED, Relaxed);
        }
        let outcome = work();
        self.file.check_intact()?;
        self.count().fetch_sub(UNSETTLED, Relaxed);
        outcome
    }

    /// For a count that the bits have shown to be wrong.
    pub fn distrust_count(&self) {
        // Whoever has the turn is trusted to leave a count that the next opener checks again.
        let _ = self.in_turn(|| {
            self.recount();
            Ok(())
        });
    }

    /// Bits that are added meanwhile may count twice, so it starts again if there were many.
    fn recount(&self) {
        let few = self.words().len() as u64 / 16;
        for tries_left in (0..4).rev() {
            let before = self.count().load(Relaxed);
            let counted = UNSETTLED + self.count_bits();
            if tries_left == 0 || self.count().load(Relaxed).wrapping_sub(before) <= few {
                self.count()
                    .fetch_add(counted.wrapping_sub(before), Relaxed);
                return;
            }
        }
    }

    fn count_bits(&self) -> u64 {
        let ones = |word: &AtomicU64| u64::from(word.load(Relaxed).count_ones());
        self.words().iter().map(ones).sum()
    }
}
