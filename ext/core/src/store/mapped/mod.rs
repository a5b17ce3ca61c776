//! Words in a mapped file, which other processes read and write at the same time.

mod atomic;
mod count;
mod file;
mod view;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};

pub use file::{Counted, OpenFile, Origin};
pub use view::View;

use self::atomic::{AtomicCells, update};
use super::{Cells, Memory, SlotValue, Store, count_gain};
use crate::Result;
use crate::config::{Limit, span_ranges};
use crate::format::{Slot, word_at};
use crate::hash::Digest;
use crate::layout::{Layout, Line, Shape, Words};
use crate::machine::{Cpu, Mapping, Stop, memory, preemption_point, prefetch};

/// One table of a file.
pub struct Mapped {
    cells: Mapping,
    count: Mapping,
    slot: Slot,
    view: Arc<View>,
}

impl Mapped {
    fn new(view: Arc<View>, slot: &Slot) -> Self {
        let count = slot.record_at + word_at::USED as u64 * 8..slot.record().end;
        Self {
            cells: view.mapping.part(slot.cells()),
            count: view.mapping.part(count),
            slot: *slot,
            view,
        }
    }

    #[inline(always)]
    fn words(&self) -> &[AtomicU64] {
        self.cells.words()
    }

    #[inline(always)]
    fn atomic(&self) -> AtomicCells<'_> {
        let (words, count) = (self.words(), self.count());
        AtomicCells { words, count }
    }

    /// The same cells, to be changed with plain stores.
    ///
    /// # Safety
    /// The file must be writable, and nothing else may write to the table while the result is in use.
    pub unsafe fn as_memory_alone(&self) -> Memory {
        // SAFETY: passed on from the caller.
        unsafe { Memory::in_file(&self.cells, self.stored_count()) }
    }

    /// The first word of every block, then the second, and so on, a span at a time. Work that is
    /// cut short then leaves all blocks equally full. If half of them were fuller than the rest,
    /// the rate would be higher than the count says.
    fn evenly(&self, shape: &Shape) -> impl Iterator<Item = impl Iterator<Item = usize>> {
        let (width, len) = (shape.width().unwrap_or(1) as usize, self.words().len());
        (0..width).flat_map(move |lane| {
            span_ranges(len).map(move |span| (span.start + lane..span.end).step_by(width))
        })
    }
}

impl Words for Mapped {
    #[inline(always)]
    fn word(&self, index: u64) -> u64 {
        preemption_point();
        self.words()[index as usize].load(Relaxed)
    }

    #[inline(always)]
    fn line(&self, index: u64) -> Line {
        let line = &self.words().as_chunks::<8>().0[index as usize];
        std::array::from_fn(|word| line[word].load(Relaxed))
    }

    #[inline(always)]
    fn eight_from(&self, index: u64) -> [u64; 8] {
        let words = &self.words()[index as usize..][..8];
        std::array::from_fn(|word| words[word].load(Relaxed))
    }

    #[inline(always)]
    fn prefetch(&self, index: u64) {
        prefetch(self.words().as_ptr().wrapping_add(index as usize));
    }
}

impl Cells for Mapped {
    fn used(&self) -> u64 {
        self.true_count()
    }

    #[inline(always)]
    fn has_passed(&self, limit: Limit) -> bool {
        self.count_has_passed(limit)
    }

    fn snapshot<'a>(&'a self, range: Range<usize>, scratch: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        scratch.clear();
        memory::reserve(scratch, range.len())?;
        scratch.extend(self.words()[range].iter().map(|word| word.load(Relaxed)));
        self.view.check_intact()?;
        Ok(scratch)
    }

    /// If it is killed, some or all keys are gone, and the count heals.
    fn clear(&mut self, shape: &Shape) -> Result<()> {
        let words = self.words();
        self.exclusively(|| {
            self.check_writable()?;
            self.clear_flushed_flag()?;
            for indices in self.evenly(shape) {
                // Words that are zero already are left alone, so their pages stay clean.
                let in_use = indices.filter(|&at| words[at].load(Relaxed) != 0);
                let cleared = in_use.map(|at| shape.cell().used_in(words[at].swap(0, AcqRel)));
                self.count().fetch_sub(cleared.sum(), Relaxed);
            }
            Ok(())
        })
    }

    /// If it is killed, the table has its own keys and some of the other's cells, and the count
    /// heals. The cells are counted before they are set, so that adds leave room for them.
    fn unite(&mut self, shape: &Shape, limit: Limit, other: &Memory, stop: &Stop) -> Result<bool> {
        let (cell, ours, theirs) = (shape.cell(), self.words(), other.words());
        self.exclusively(|| {
            self.check_writable()?;
            let gain = count_gain(cell, self, other, stop)?;
            if !self.reserve(gain, |used| limit.has_room(shape, used, gain)) {
                return Ok(false);
            }
            let unite_word = |at: usize| {
                let before = update(&ours[at], |word| cell.united(word, theirs[at]));
                cell.used_in(cell.united(before, theirs[at])) - cell.used_in(before)
            };
            let gained: u64 = self.evenly(shape).flatten().map(unite_word).sum();
            self.count().fetch_sub(gain.wrapping_sub(gained), Relaxed);
            Ok(true)
        })
    }
}

/// A barrier visits every slot, and loom's keys all have the first.
#[inline(always)]
fn slot_preemption_point(slot: u8) {
    if slot == 0 {
        preemption_point();
    }
}

impl Store for Mapped {
    const SHARED: bool = true;

    #[inline(always)]
    fn mark<L: Layout>(&mut self, _: Cpu, layout: &L, key: L::Key<'_>) -> bool {
        self.atomic().mark(layout, key)
    }

    #[inline(always)]
    fn increment(&mut self, _: Cpu, shape: &Shape, digest: Digest) -> bool {
        self.atomic().increment(shape, digest)
    }

    fn decrement(&mut self, _: Cpu, shape: &Shape, digest: Digest) -> bool {
        self.atomic().decrement(shape, digest)
    }

    /// A claim whose owner is running ends in a moment, and then needs no help.
    #[inline(always)]
    fn load_slot(&self, slot: u8) -> SlotValue {
        const SPINS: u32 = 64;
        slot_preemption_point(slot);
        let load = || self.view.claim_slot(slot).map_or(0, |it| it.load(SeqCst));
        let mut value = SlotValue(load());
        for _ in 0..SPINS {
            if !value.is_pending() {
                break;
            }
            std::hint::spin_loop();
            value = SlotValue(load());
        }
        value
    }

    #[inline(always)]
    fn swap_slot(&self, slot: u8, old: SlotValue, new: SlotValue) -> bool {
        slot_preemption_point(slot);
        let slot = self.view.claim_slot(slot);
        slot.is_some_and(|it| it.compare_exchange(old.0, new.0, SeqCst, SeqCst).is_ok())
    }

    #[inline(always)]
    fn check_writable(&self) -> Result<()> {
        self.view.check_writable()
    }

    #[inline(always)]
    fn check_current(&self) -> Result<()> {
        self.view.check_current()
    }
}
