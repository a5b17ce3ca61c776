//! A key's cells as counters. One that reaches its maximum sticks there, because it no longer
//! knows how many keys depend on it.

use super::line::{self, COUNTER_MAX};
use super::{Layout, Shape, Words};
use crate::hash::Digest;
use crate::machine::Cpu;

impl Shape {
    #[inline(always)]
    pub fn least_counter(&self, cpu: Cpu, words: &impl Words, digest: Digest) -> u64 {
        let mut least = COUNTER_MAX;
        match self {
            Self::Blocked(blocked) if blocked.has_line_blocks() => blocked.read_lines(
                words,
                digest,
                #[inline(always)]
                |block, pattern| {
                    least = least.min(line::least_counter(cpu, block, pattern));
                    least > 0
                },
            ),
            _ => self.all_cells(digest, |cell| {
                least = least.min(line::counter(words.word(cell / 16), cell));
                least > 0
            }),
        };
        least
    }

    /// Returns how many of the counters were zero.
    #[inline(always)]
    pub fn increment_counters(&self, cpu: Cpu, words: &mut [u64], digest: Digest) -> u64 {
        match self {
            Self::Blocked(blocked) if blocked.has_line_blocks() => blocked.change_lines(
                words,
                digest,
                #[inline(always)]
                |block, pattern| line::increment_counters(cpu, block, pattern),
            ),
            _ => self.change_counters(words, digest, line::increment_counter),
        }
    }

    /// Returns how many of the counters became zero.
    #[inline(always)]
    pub fn decrement_counters(&self, cpu: Cpu, words: &mut [u64], digest: Digest) -> u64 {
        match self {
            Self::Blocked(blocked) if blocked.has_line_blocks() => blocked.change_lines(
                words,
                digest,
                #[inline(always)]
                |block, pattern| line::decrement_counters(cpu, block, pattern),
            ),
            _ => self.change_counters(words, digest, line::decrement_counter),
        }
    }

    #[inline(always)]
    fn change_counters(
        &self,
        words: &mut [u64],
        digest: Digest,
        change: impl Fn(&mut u64, u64) -> u64,
    ) -> u64 {
        let mut sum = 0;
        self.each_cell(digest, |cell| {
            sum += change(&mut words[(cell / 16) as usize], cell);
        });
        sum
    }
}
