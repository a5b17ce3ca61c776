//! The blocked layout. A key picks `k / width` blocks of `width` words, and one cell in each
//! word. All of its blocks lie in one of `segments` equal parts, so that a part can live on a
//! server of its own.

use super::line::{self, LINE_WORDS, Line};
use super::rates::fill;
use super::{Cell, Layout, Words, check_each, mark_each};
use crate::error::{Error, Result, require};
use crate::hash::{Digest, scale};
use crate::machine::Cpu;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocked {
    pub(super) cell: Cell,
    pub(super) m: u64,
    pub(super) k: u32,
    pub(super) width: u32,
    pub(super) segments: u64,
    pub(super) blocks_per_key: u32,
    blocks: u64,
    blocks_per_segment: u64,
}

/// One of a key's blocks. Byte i of `pattern` picks the cell in word i.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    block: u64,
    pattern: u64,
}

impl Probe {
    #[inline(always)]
    fn first(digest: Digest, blocks: u64) -> Self {
        Self {
            block: scale(digest.low, blocks),
            pattern: digest.high,
        }
    }

    #[inline(always)]
    fn all_cells(self, width: u64, per_word: u64, mut visit: impl FnMut(u64) -> bool) -> bool {
        (0..width).all(|word| {
            let cell = (self.pattern >> (8 * word)) & (per_word - 1);
            visit((self.block * width + word) * per_word + cell)
        })
    }

    #[inline(always)]
    fn line_in(self, words: &mut [u64]) -> &mut Line {
        &mut words.as_chunks_mut().0[self.block as usize]
    }
}

impl Blocked {
    pub(super) fn new(cell: Cell, m: u64, k: u32, width: u32, segments: u64) -> Result<Self> {
        let line = u64::from(LINE_WORDS) * cell.per_word();
        let whole = matches!(width, 1 | 2 | 4 | 8)
            && k.is_multiple_of(width)
            && m.is_multiple_of(line)
            && (m / line).is_multiple_of(segments);
        let uneven = Error::Argument("m and k must divide into whole blocks");
        require(whole, uneven)?;
        let blocks = m / (u64::from(width) * cell.per_word());
        Ok(Self {
            cell,
            m,
            k,
            width,
            segments,
            blocks_per_key: k / width,
            blocks,
            blocks_per_segment: blocks / segments,
        })
    }

    /// A block holds a Poisson number J of keys, and each word then matches with chance
    /// 1 - q^J. The sum is the mean of (1 - q^J)^width, expanded by the binomial theorem.
    pub(super) fn rate(&self, hits: f64) -> f64 {
        let cells = self.cell.per_word() as f64;
        let q = 1.0 - 1.0 / cells;
        let (mut sum, mut coefficient) = (0.0, 1.0);
        for term in 1..=self.width {
            coefficient *= -f64::from(self.width + 1 - term) / f64::from(term);
            sum += coefficient * (-hits * cells * (1.0 - q.powi(term as i32))).exp_m1();
        }
        // Uneven blocks only raise the rate, so the classic one bounds rounding errors.
        let classic = fill(hits).powi(self.k as i32);
        sum.powi(self.blocks_per_key as i32).clamp(classic, 1.0)
    }

    /// Shorter code for the commonest case, if this is it.
    pub fn as_single_block(&self) -> Option<SingleBlock> {
        let blocks = self.blocks;
        let suits = self.has_line_blocks() && self.blocks_per_key == 1 && self.cell == Cell::Bit;
        suits.then_some(SingleBlock { blocks })
    }

    pub fn blocks_per_key(&self) -> usize {
        self.blocks_per_key as usize
    }

    /// Whether each block is a whole cache line, which is probed as one vector.
    #[inline(always)]
    pub(super) fn has_line_blocks(&self) -> bool {
        self.width == LINE_WORDS
    }

    /// Visits a key's blocks until `visit` says false, and returns true if all were visited.
    #[inline(always)]
    fn all_probes(&self, digest: Digest, mut visit: impl FnMut(Probe) -> bool) -> bool {
        // With one block, no branch waits for its cache line.
        if self.blocks_per_key == 1 {
            return visit(Probe::first(digest, self.blocks));
        }
        if !visit(Probe::first(digest, self.blocks)) {
            return false;
        }
        for index in 1..self.blocks_per_key {
            let start = scale(digest.low, self.segments) * self.blocks_per_segment;
            let probe = Probe {
                block: start + scale(digest.draw(2 * index), self.blocks_per_segment),
                pattern: digest.draw(2 * index + 1),
            };
            if !visit(probe) {
                return false;
            }
        }
        true
    }

    /// Whether `holds` for each of a key's blocks, which must be whole lines.
    #[inline(always)]
    pub(super) fn read_lines(
        &self,
        words: &impl Words,
        digest: Digest,
        mut holds: impl FnMut(&Line, u64) -> bool,
    ) -> bool {
        self.all_probes(
            digest,
            #[inline(always)]
            |probe| holds(&words.line(probe.block), probe.pattern),
        )
    }

    /// Sums what `change` returns for each of a key's blocks, which must be whole lines.
    #[inline(always)]
    pub(super) fn change_lines(
        &self,
        words: &mut [u64],
        digest: Digest,
        change: impl Fn(&mut Line, u64) -> u64,
    ) -> u64 {
        let mut sum = 0;
        self.all_probes(
            digest,
            #[inline(always)]
            |probe| {
                sum += change(probe.line_in(words), probe.pattern);
                true
            },
        );
        sum
    }

    /// Whether `holds` for the index and the pattern of each of a key's blocks.
    #[inline(always)]
    pub fn all_blocks(&self, digest: Digest, mut holds: impl FnMut(u64, u64) -> bool) -> bool {
        self.all_probes(
            digest,
            #[inline(always)]
            |probe| holds(probe.block, probe.pattern),
        )
    }

    #[inline(always)]
    pub fn each_block(&self, digest: Digest, mut visit: impl FnMut(u64, u64)) {
        self.all_blocks(
            digest,
            #[inline(always)]
            |block, pattern| (visit(block, pattern), true).1,
        );
    }

    #[inline(always)]
    pub(super) fn prefetch_first(&self, words: &impl Words, digest: Digest) {
        words.prefetch(Probe::first(digest, self.blocks).block * u64::from(self.width));
    }
}

impl Layout for Blocked {
    type Key<'a> = Digest;

    #[inline(always)]
    fn all_cells(&self, digest: Digest, mut visit: impl FnMut(u64) -> bool) -> bool {
        let (width, per_word) = (self.width.into(), self.cell.per_word());
        self.all_probes(digest, |probe| probe.all_cells(width, per_word, &mut visit))
    }

    #[inline(always)]
    fn prefetch(&self, words: &impl Words, digest: Digest) {
        self.all_probes(
            digest,
            #[inline(always)]
            |probe| {
                words.prefetch(probe.block * u64::from(self.width));
                true
            },
        );
    }

    #[inline(always)]
    fn check(&self, cpu: Cpu, words: &impl Words, digest: Digest) -> bool {
        if !self.has_line_blocks() {
            return check_each(self, words, digest);
        }
        self.read_lines(
            words,
            digest,
            #[inline(always)]
            |block, pattern| line::has_bits(cpu, block, pattern),
        )
    }

    #[inline(always)]
    fn check_prefetched(&self, cpu: Cpu, words: &impl Words, digest: Digest) -> bool {
        if !self.has_line_blocks() {
            return check_each(self, words, digest);
        }
        // Reading every line costs less than a branch that is often mispredicted.
        let mut found = true;
        self.each_block(
            digest,
            #[inline(always)]
            |block, pattern| found &= line::has_bits(cpu, &words.line(block), pattern),
        );
        found
    }

    #[inline(always)]
    fn mark(&self, cpu: Cpu, words: &mut [u64], digest: Digest) -> u64 {
        if !self.has_line_blocks() {
            return mark_each(self, words, digest);
        }
        self.change_lines(
            words,
            digest,
            #[inline(always)]
            |block, pattern| line::set_bits(cpu, block, pattern),
        )
    }
}

/// The blocked layout where each key has one block of bits, which is a whole cache line.
#[derive(Clone, Copy)]
pub struct SingleBlock {
    blocks: u64,
}

impl Layout for SingleBlock {
    type Key<'a> = Digest;

    #[inline(always)]
    fn all_cells(&self, digest: Digest, visit: impl FnMut(u64) -> bool) -> bool {
        Probe::first(digest, self.blocks).all_cells(LINE_WORDS.into(), 64, visit)
    }

    #[inline(always)]
    fn prefetch(&self, words: &impl Words, digest: Digest) {
        words.prefetch(Probe::first(digest, self.blocks).block * u64::from(LINE_WORDS));
    }

    #[inline(always)]
    fn check(&self, cpu: Cpu, words: &impl Words, digest: Digest) -> bool {
        let probe = Probe::first(digest, self.blocks);
        line::has_bits(cpu, &words.line(probe.block), probe.pattern)
    }

    #[inline(always)]
    fn mark(&self, cpu: Cpu, words: &mut [u64], digest: Digest) -> u64 {
        let probe = Probe::first(digest, self.blocks);
        line::set_bits(cpu, probe.line_in(words), probe.pattern)
    }
}
