//! From a hashed key to cells: where a key goes in a table, and what error rate follows.

mod blocked;
mod cell;
mod classic;
mod counters;
mod line;
pub mod rates;
pub mod ribbon;
mod shape;
pub mod sizing;

pub use blocked::{Blocked, SingleBlock};
pub use cell::Cell;
pub use classic::{Classic, ClassicCrc32, ClassicCustom};
pub use line::{Line, counter, decrement_counter, increment_counter, set_bits};
pub use shape::{MAX_K, Shape};

use crate::hash::HashedKey;
use crate::machine::Cpu;

/// Read access to a table's words, wherever they live.
pub trait Words {
    fn word(&self, index: u64) -> u64;

    fn line(&self, index: u64) -> Line;

    /// The words from `index` on, wherever that is in its line.
    fn eight_from(&self, index: u64) -> [u64; 8];

    /// Starts to fetch the cache line of a word.
    fn prefetch(&self, index: u64);
}

/// Says which cells are a key's. Only `all_cells` is needed, and the rest can be done faster.
pub trait Layout: Copy + Send + Sync + 'static {
    type Key<'a>: HashedKey<'a>;

    /// Visits a key's k cells, always in the same order, until `visit` says false.
    /// Returns true if all were visited.
    fn all_cells(&self, key: Self::Key<'_>, visit: impl FnMut(u64) -> bool) -> bool;

    #[inline(always)]
    fn each_cell(&self, key: Self::Key<'_>, mut visit: impl FnMut(u64)) {
        self.all_cells(
            key,
            #[inline(always)]
            |cell| {
                visit(cell);
                true
            },
        );
    }

    /// Starts to fetch the cache lines of a key, if finding them is cheap.
    #[inline(always)]
    fn prefetch(&self, _: &impl Words, _: Self::Key<'_>) {}

    /// Whether all of a key's bits are set.
    #[inline(always)]
    fn check(&self, _: Cpu, words: &impl Words, key: Self::Key<'_>) -> bool {
        check_each(self, words, key)
    }

    /// As `check`, for a key whose lines have all been prefetched.
    #[inline(always)]
    fn check_prefetched(&self, cpu: Cpu, words: &impl Words, key: Self::Key<'_>) -> bool {
        self.check(cpu, words, key)
    }

    /// As `check`, for a key that no batch has prefetched.
    #[inline(always)]
    fn check_cold(&self, cpu: Cpu, words: &impl Words, key: Self::Key<'_>) -> bool {
        self.check(cpu, words, key)
    }

    /// Sets a key's bits, and returns how many were clear.
    #[inline(always)]
    fn mark(&self, _: Cpu, words: &mut [u64], key: Self::Key<'_>) -> u64 {
        mark_each(self, words, key)
    }
}

#[inline(always)]
fn check_each<L: Layout>(layout: &L, words: &impl Words, key: L::Key<'_>) -> bool {
    layout.all_cells(key, |bit| (words.word(bit / 64) >> (bit % 64)) & 1 == 1)
}

#[inline(always)]
fn mark_each<L: Layout>(layout: &L, words: &mut [u64], key: L::Key<'_>) -> u64 {
    let mut flipped = 0;
    layout.each_cell(key, |bit| {
        flipped += line::set_bit(&mut words[(bit / 64) as usize], bit);
    });
    flipped
}
