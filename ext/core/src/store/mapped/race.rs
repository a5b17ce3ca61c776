//! Changing a key's cells while other processes may be changing the same ones.
//!
//! Of the cells that a key lacks, the last decides, and is set after all the others. Two callers
//! cannot both win, because each would have found or set the other's cell before its own. A
//! caller that stops halfway leaves the key absent, and the next one wins it.

use std::mem::MaybeUninit;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use crate::layout::{Layout, MAX_K, counter, lower_counter, raise_counter};

/// Added to a table's count by each caller that is about to decide in `mark_in_time`.
pub const DECIDING: u64 = 1 << 52;

/// An atomic word, or loom's model of one. The changes return the word as it was.
pub trait SharedWord {
    fn read(&self) -> u64;

    fn or(&self, bits: u64) -> u64;

    fn add(&self, amount: u64) -> u64;

    fn change(&self, change: impl Fn(u64) -> u64) -> u64;
}

impl SharedWord for AtomicU64 {
    #[inline(always)]
    fn read(&self) -> u64 {
        self.load(SeqCst)
    }

    #[inline(always)]
    fn or(&self, bits: u64) -> u64 {
        self.fetch_or(bits, SeqCst)
    }

    #[inline(always)]
    fn add(&self, amount: u64) -> u64 {
        self.fetch_add(amount, SeqCst)
    }

    #[inline(always)]
    fn change(&self, change: impl Fn(u64) -> u64) -> u64 {
        let changed = |word| Some(change(word)).filter(|&changed| changed != word);
        let (Ok(word) | Err(word)) = self.fetch_update(SeqCst, SeqCst, changed);
        word
    }
}

/// A table's words, and its count of the cells in use.
pub struct Cells<'a, W> {
    pub words: &'a [W],
    pub count: &'a W,
}

impl<W: SharedWord> Cells<'_, W> {
    /// Sets a key's bits, and tells whether this call won the key.
    #[inline(never)]
    pub fn mark<L: Layout>(&self, layout: &L, key: L::Key<'_>) -> bool {
        let Some((flipped, decider)) = self.mark_all_but_decider(layout, key) else {
            return false;
        };
        let won = self.flip(decider);
        self.count.add(flipped + u64::from(won));
        won
    }

    /// As `mark`, but gives up just before it decides unless it `is_in_time`. So once time is up,
    /// a key can still be won here only if it lacks one bit, and someone is deciding.
    #[inline(never)]
    pub fn mark_in_time<L: Layout>(
        &self,
        layout: &L,
        key: L::Key<'_>,
        is_in_time: impl FnOnce() -> bool,
    ) -> Option<bool> {
        let Some((flipped, decider)) = self.mark_all_but_decider(layout, key) else {
            return Some(false);
        };
        self.count.add(flipped + DECIDING);
        let won = is_in_time().then(|| self.flip(decider));
        // The table may have been emptied meanwhile, and our mark with it.
        let without_mark =
            |count: u64| count.wrapping_sub(u64::from(is_deciding(count)) * DECIDING);
        (self.count).change(|count| without_mark(count).wrapping_add((won == Some(true)).into()));
        won
    }

    #[inline(always)]
    pub fn is_anyone_deciding(&self) -> bool {
        is_deciding(self.count.read())
    }

    /// Tells whether the key is present. If it lacks just one bit, this takes that from whoever
    /// may be about to win the key with it.
    #[cold]
    pub fn has_or_take<L: Layout>(&self, layout: &L, key: L::Key<'_>) -> bool {
        let is_clear = |bit| !self.is_set(bit);
        with_cells(layout, key, is_clear, |clear| match clear {
            [first, rest @ ..] if rest.iter().all(|bit| bit == first) => {
                let taken = self.flip(*first);
                self.count.add(taken.into());
                !taken
            }
            _ => clear.is_empty(),
        })
    }

    /// Counts a key once more, and tells whether this call won it.
    #[inline(never)]
    pub fn raise<L: Layout>(&self, layout: &L, key: L::Key<'_>) -> bool {
        with_cells(
            layout,
            key,
            |_| true,
            |cells| {
                let decider = cells.iter().rfind(|&&cell| self.counter(cell) == 0);
                let raise = |cell: &u64| self.step(*cell, raise_counter);
                let others = cells.iter().filter(|&cell| Some(cell) != decider);
                let gained: u64 = others.map(raise).sum();
                let last = cells.iter().filter(|&cell| Some(cell) == decider);
                let won: u64 = last.map(raise).sum();
                if gained + won > 0 {
                    self.count.add(gained + won);
                }
                won > 0
            },
        )
    }

    /// Counts a key once less, and tells whether it was present. Its least counter goes first, so
    /// that of two callers that find a count of 1, only one goes on to the other counters.
    pub fn lower<L: Layout>(&self, layout: &L, key: L::Key<'_>) -> bool {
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
                        let emptied: u64 = (0..steps).map(|_| lower_counter(&mut word, cell)).sum();
                        (word, emptied)
                    };
                    let before = self.words[cell as usize / 16].change(|word| lowered(word).0);
                    if counter(before, cell) == count {
                        lost += lowered(before).1;
                        break cell;
                    }
                };
                for &cell in cells.iter().filter(|&&cell| cell != decider) {
                    lost += self.step(cell, lower_counter);
                }
                self.count.add(lost.wrapping_neg());
                true
            },
        )
    }

    /// Returns how many bits it flipped, and the one that is left. `None` if none was clear.
    #[inline(always)]
    fn mark_all_but_decider<L: Layout>(&self, layout: &L, key: L::Key<'_>) -> Option<(u64, u64)> {
        let is_clear = |bit| !self.is_set(bit);
        with_cells(layout, key, is_clear, |clear| {
            let (&decider, others) = clear.split_last()?;
            let others = others.iter().filter(|&&bit| bit != decider);
            Some((others.map(|&bit| u64::from(self.flip(bit))).sum(), decider))
        })
    }

    #[inline(always)]
    fn is_set(&self, bit: u64) -> bool {
        self.words[bit as usize / 64].read() >> (bit % 64) & 1 == 1
    }

    /// Tells whether the bit was clear.
    #[inline(always)]
    fn flip(&self, bit: u64) -> bool {
        let mask = 1 << (bit % 64);
        self.words[bit as usize / 64].or(mask) & mask == 0
    }

    #[inline(always)]
    fn counter(&self, cell: u64) -> u64 {
        counter(self.words[cell as usize / 16].read(), cell)
    }

    /// Returns what `step` says of the word that it changed.
    #[inline(always)]
    fn step(&self, cell: u64, step: impl Fn(&mut u64, u64) -> u64) -> u64 {
        let stepped = |mut word| (step(&mut word, cell), word);
        stepped(self.words[cell as usize / 16].change(|word| stepped(word).1)).0
    }
}

/// The count below the marks may be a little under zero.
#[inline(always)]
fn is_deciding(count: u64) -> bool {
    count.wrapping_add(DECIDING / 4) >= DECIDING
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
