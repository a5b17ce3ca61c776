//! Probes of one cache line. The loops have no branches, so they compile to vector code.

use crate::shape::LINE_WORDS;

pub type Line = [u64; LINE_WORDS as usize];

pub const COUNTER_MAX: u64 = 15;

#[inline(always)]
fn bit(pattern: u64, word: usize) -> u64 {
    (pattern >> (8 * word)) & 63
}

#[inline(always)]
pub fn has_bits(line: &Line, pattern: u64) -> bool {
    let mut missing = 0;
    for (word, bits) in line.iter().enumerate() {
        missing |= !bits & (1 << bit(pattern, word));
    }
    missing == 0
}

/// Returns how many of the bits were clear.
#[inline(always)]
pub fn set_bits(line: &mut Line, pattern: u64) -> u64 {
    let mut flipped = 0;
    for (word, bits) in line.iter_mut().enumerate() {
        flipped += (!*bits >> bit(pattern, word)) & 1;
        *bits |= 1 << bit(pattern, word);
    }
    flipped
}

/// Adds one to a word's counter, unless that is stuck at its maximum. Returns 1 if it was zero.
#[inline(always)]
pub fn raise_counter(word: &mut u64, cell: u64) -> u64 {
    let count = counter(*word, cell);
    *word += u64::from(count != COUNTER_MAX) << (cell % 16 * 4);
    u64::from(count == 0)
}

/// Takes one from a word's counter, unless that is zero or stuck. Returns 1 if it became zero.
#[inline(always)]
pub fn lower_counter(word: &mut u64, cell: u64) -> u64 {
    let count = counter(*word, cell);
    *word -= u64::from(count != 0 && count != COUNTER_MAX) << (cell % 16 * 4);
    u64::from(count == 1)
}

#[inline(always)]
pub fn counter(word: u64, cell: u64) -> u64 {
    (word >> (cell % 16 * 4)) & COUNTER_MAX
}

/// Returns how many of the counters were zero.
#[inline(always)]
pub fn raise_counters(line: &mut Line, pattern: u64) -> u64 {
    let mut raised_from_zero = 0;
    for (word, counters) in line.iter_mut().enumerate() {
        raised_from_zero += raise_counter(counters, pattern >> (8 * word));
    }
    raised_from_zero
}
