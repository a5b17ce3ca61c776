//! How a table's cells are laid out, and which blocks a digest picks.

use crate::hash::{Digest, scale};
use crate::{Error, Result};

pub const MAX_K: u32 = 256;
const MAX_M: u64 = 1 << 56;

/// The words in a cache line, and so in the widest block.
pub const LINE_WORDS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Bit,
    /// Four bits.
    Counter,
}

impl Cell {
    #[inline(always)]
    pub fn per_word(self) -> u64 {
        match self {
            Self::Bit => 64,
            Self::Counter => 16,
        }
    }
}

/// Where keys go in a table of `m` cells.
///
/// The classic layout (`width` 0) puts each of a key's `k` cells anywhere. The blocked layout
/// picks `k / width` blocks of `width` words, and one cell in each word. All of a key's
/// blocks lie in one of `segments` equal parts, so that a part can live on its own server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub cell: Cell,
    pub m: u64,
    pub k: u32,
    pub width: u32,
    pub segments: u64,
    pub blocks_per_key: u32,
    blocks: u64,
    blocks_per_segment: u64,
}

/// One of a key's blocks. Byte i of `pattern` picks the cell in word i.
#[derive(Clone, Copy)]
pub struct Probe {
    pub block: u64,
    pub pattern: u64,
}

impl Shape {
    pub fn classic(m: u64, k: u32) -> Result<Self> {
        Self::new(Cell::Bit, m, k, 0, 1)
    }

    pub fn new(cell: Cell, m: u64, k: u32, width: u32, segments: u64) -> Result<Self> {
        if !(1..=MAX_M).contains(&m) {
            return Err(Error::Argument(
                "m must be from 1 to 2**56, which is more memory than any machine has",
            ));
        }
        if !(1..=MAX_K).contains(&k) {
            return Err(Error::Argument("k must be from 1 to 256"));
        }
        let line = u64::from(LINE_WORDS) * cell.per_word();
        let whole = match width {
            0 => segments == 1,
            1 | 2 | 4 | 8 => {
                k.is_multiple_of(width)
                    && m.is_multiple_of(line)
                    && (m / line).is_multiple_of(segments)
            }
            _ => false,
        };
        if !whole {
            return Err(Error::Argument("m and k must divide into whole blocks"));
        }
        let blocks = m
            .checked_div(u64::from(width) * cell.per_word())
            .unwrap_or(0);
        Ok(Self {
            cell,
            m,
            k,
            width,
            segments,
            blocks_per_key: k.checked_div(width).unwrap_or(0),
            blocks,
            blocks_per_segment: blocks / segments,
        })
    }

    pub fn words(&self) -> usize {
        self.m.div_ceil(self.cell.per_word()) as usize
    }

    pub fn bytes(&self) -> u64 {
        self.words() as u64 * 8
    }

    /// Whether each block is a whole cache line, which is probed as one vector.
    #[inline(always)]
    pub fn has_line_blocks(&self) -> bool {
        self.width == LINE_WORDS
    }

    #[inline(always)]
    pub fn segment(&self, digest: Digest) -> u64 {
        scale(digest.low, self.segments)
    }

    #[inline(always)]
    pub fn first_probe(&self, digest: Digest) -> Probe {
        Probe {
            block: scale(digest.low, self.blocks),
            pattern: digest.high,
        }
    }

    /// Visits a key's blocks until `visit` says false, and tells whether it never did.
    #[inline(always)]
    pub fn all_probes(&self, digest: Digest, mut visit: impl FnMut(Probe) -> bool) -> bool {
        if !visit(self.first_probe(digest)) {
            return false;
        }
        for index in 1..self.blocks_per_key {
            let start = self.segment(digest) * self.blocks_per_segment;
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
}
