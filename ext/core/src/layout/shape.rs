//! Either layout, as a value that can be sized, stored and compared.

use super::{Blocked, Cell, Classic, Layout, Words};
use crate::error::{Error, Result, require};
use crate::hash::{Digest, scale};
use crate::machine::Cpu;

pub const MAX_K: u32 = 256;
const MAX_M: u64 = 1 << 56;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Classic(Classic),
    Blocked(Blocked),
}

macro_rules! either {
    ($shape:expr, $layout:ident => $value:expr) => {
        match $shape {
            Shape::Classic($layout) => $value,
            Shape::Blocked($layout) => $value,
        }
    };
}

impl Shape {
    pub fn classic(cell: Cell, m: u64, k: u32) -> Result<Self> {
        check_size(m, k)?;
        Ok(Self::Classic(Classic { cell, m, k }))
    }

    pub fn blocked(cell: Cell, m: u64, k: u32, width: u32, segments: u64) -> Result<Self> {
        check_size(m, k)?;
        Blocked::new(cell, m, k, width, segments).map(Self::Blocked)
    }

    pub fn cell(&self) -> Cell {
        either!(self, layout => layout.cell)
    }

    pub fn m(&self) -> u64 {
        either!(self, layout => layout.m)
    }

    pub fn k(&self) -> u32 {
        either!(self, layout => layout.k)
    }

    /// The words in a block, if there are blocks.
    pub fn width(&self) -> Option<u32> {
        match self {
            Self::Classic(_) => None,
            Self::Blocked(blocked) => Some(blocked.width),
        }
    }

    /// How many equal parts the cells split into, with each key in exactly one.
    pub fn segments(&self) -> u64 {
        match self {
            Self::Classic(_) => 1,
            Self::Blocked(blocked) => blocked.segments,
        }
    }

    pub fn segment_of(&self, digest: Digest) -> u64 {
        scale(digest.low, self.segments())
    }

    pub fn words(&self) -> usize {
        self.m().div_ceil(self.cell().per_word()) as usize
    }

    pub fn bytes(&self) -> u64 {
        self.words() as u64 * 8
    }

    /// The error rate when each cell was chosen `hits` times on average.
    pub fn rate(&self, hits: f64) -> f64 {
        either!(self, layout => layout.rate(hits))
    }

    /// Starts to fetch a key's first block, which turns away nearly all absent keys.
    #[inline(always)]
    pub fn prefetch_first(&self, words: &impl Words, digest: Digest) {
        if let Self::Blocked(blocked) = self {
            blocked.prefetch_first(words, digest);
        }
    }
}

fn check_size(m: u64, k: u32) -> Result<()> {
    require(
        (1..=MAX_M).contains(&m),
        Error::Argument("m must be from 1 to 2**56, which is more memory than any machine has"),
    )?;
    require(
        (1..=MAX_K).contains(&k),
        Error::Argument("k must be from 1 to 256"),
    )
}

impl Layout for Shape {
    type Key<'a> = Digest;

    #[inline(always)]
    fn all_cells(&self, digest: Digest, visit: impl FnMut(u64) -> bool) -> bool {
        either!(self, layout => layout.all_cells(digest, visit))
    }

    #[inline(always)]
    fn prefetch(&self, words: &impl Words, digest: Digest) {
        either!(self, layout => layout.prefetch(words, digest));
    }

    #[inline(always)]
    fn check(&self, cpu: Cpu, words: &impl Words, digest: Digest) -> bool {
        either!(self, layout => layout.check(cpu, words, digest))
    }

    #[inline(always)]
    fn mark(&self, cpu: Cpu, words: &mut [u64], digest: Digest) -> u64 {
        either!(self, layout => layout.mark(cpu, words, digest))
    }
}
