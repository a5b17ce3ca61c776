//! Changing a key's cells while other processes may be changing the same ones.

use std::mem::MaybeUninit;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use crate::layout::{Layout, MAX_K, counter, decrement_counter, increment_counter};
use crate::machine::preemption_point;

/// Applies `change` atomically, and returns the word as it was. One that stays the same is not written.
#[inline(always)]
pub fn update(word: &AtomicU64, change: impl Fn(u64) -> u64) -> u64 {
    preemption_point();
    let changed = |word| Some(change(word)).filter(|&changed| changed != word);
    let (Ok(before) | Err(before)) = word.fetch_update(SeqCst, SeqCst, changed);
    before
}

/// A table's words, and its count of the cells in use.
pub struct AtomicCells<'a> {
    pub words: &'a [AtomicU64],
    pub count: &'a AtomicU64,
}

impl AtomicCells<'_> {
    /// Sets a key's bits, and returns whether this call set any.
    #[inline(always)]
    pub fn mark<L: Layout>(&self, layout: &L, key: L::Key<'_>) -> bool {
        let is_clear = |bit| !self.is_set(bit);
        let flip_all = |bits: &[u64]| bits.iter().map(|&bit| u64::from(self.flip(bit))).sum();
        self.gain(with_cells(layout, key, is_clear, flip_all))
    }

    /// Counts a key once more, and returns whether any of its counters was zero.
    #[inline(never)]
    pub fn increment<L: Layout>(&self, layout: &L, key: L::Key<'_>) -> bool {
        let mut gained = 0;
        layout.each_cell(key, |cell| gained += self.step(cell, increment_counter));
        self.gain(gained)
    }

    /// Counts a key once less, and returns whether it was present. Its least counter goes first, so
    /// that of two callers that find a count of 1, only one goes on to the other counters.
    pub fn decrement<L: Layout>(&self, layout: &L, key: L::Key<'_>) -> bool {
        with_cells(
            layout,
            key,
            |_| true,
            |cells| {
                let uses = |cell| cells.iter().filter(|&&other| other == cell).count() as u64;
                let mut lost = 0;
                let decider = loop {
                    let counts = cells.iter().map(|&cell| (self.counter(cell), cell));
                    let least = counts.min_by_key(|&(count, cell)| count.div_ceil(uses(cell)));
                    let Some((count @ 1.., cell)) = least else {
                        return false;
                    };
                    let lowered = |mut word| {
                        let steps = uses(cell) * u64::from(counter(word, cell) == count);
                        let emptied: u64 =
                            (0..steps).map(|_| decrement_counter(&mut word, cell)).sum();
                        (word, emptied)
                    };
                    let before = update(&self.words[cell as usize / 16], |word| lowered(word).0);
                    if counter(before, cell) == count {
                        lost += lowered(before).1;
                        break cell;
                    }
                };
                for &cell in cells.iter().filter(|&&cell| cell != decider) {
                    lost += self.step(cell, decrement_counter);
                }
                self.count.fetch_sub(lost, SeqCst);
                true
            },
        )
    }

    #[inline(always)]
    fn gain(&self, cells: u64) -> bool {
        if cells > 0 {
            self.count.fetch_add(cells, SeqCst);
        }
        cells > 0
    }

    #[inline(always)]
    fn is_set(&self, bit: u64) -> bool {
        self.words[bit as usize / 64].load(SeqCst) >> (bit % 64) & 1 == 1
    }

    /// Returns whether the bit was clear.
    #[inline(always)]
    fn flip(&self, bit: u64) -> bool {
        preemption_point();
        let mask = 1 << (bit % 64);
        self.words[bit as usize / 64].fetch_or(mask, SeqCst) & mask == 0
    }

    #[inline(always)]
    fn counter(&self, cell: u64) -> u64 {
        counter(self.words[cell as usize / 16].load(SeqCst), cell)
    }

    /// Returns what `step` says of the word that it changed.
    #[inline(always)]
    fn step(&self, cell: u64, step: impl Fn(&mut u64, u64) -> u64) -> u64 {
        let stepped = |mut word| (step(&mut word, cell), word);
        stepped(update(&self.words[cell as usize / 16], |word| {
            stepped(word).1
        }))
        .0
    }
}

/// Gives `work` those of a key's cells that are `wanted`, in their order.
#[inline(always)]
fn with_cells<L: Layout, R>(
    layout: &L,
    key: L::Key<'_>,
    wanted: impl Fn(u64) -> bool,
    work: impl FnOnce(&[u64]) -> R,
) -> R {
    let mut cells = [MaybeUninit::uninit(); MAX_K as usize + 1];
    let mut found = 0;
    layout.each_cell(key, |cell| {
        cells[found].write(cell);
        found += usize::from(wanted(cell));
    });
    // SAFETY: each of the first `found` slots was written before `found` passed it.
    work(unsafe { slice::from_raw_parts(cells.as_ptr().cast(), found) })
}
