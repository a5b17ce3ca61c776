//! The classic layout, which puts each of a key's k cells anywhere, under each of the hashes.

use super::rates::fill;
use super::{Cell, Layout, Words};
use crate::hash::{Crc32Key, CustomKey, Digest, scale};
use crate::machine::Cpu;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Classic {
    pub(super) cell: Cell,
    pub(super) m: u64,
    pub(super) k: u32,
}

impl Classic {
    pub(super) fn rate(&self, hits: f64) -> f64 {
        fill(hits).powi(self.k as i32)
    }
}

impl Layout for Classic {
    type Key<'a> = Digest;

    #[inline(always)]
    fn all_cells(&self, digest: Digest, mut visit: impl FnMut(u64) -> bool) -> bool {
        for index in 0..self.k {
            if !visit(scale(digest.draw(index), self.m)) {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    fn prefetch(&self, words: &impl Words, digest: Digest) {
        let shift = self.cell.per_word().ilog2();
        self.each_cell(digest, |cell| words.prefetch(cell >> shift));
    }

    #[inline(always)]
    fn check_cold(&self, cpu: Cpu, words: &impl Words, digest: Digest) -> bool {
        // The misses then overlap, and an add of the same key, which often follows, has none.
        self.prefetch(words, digest);
        self.check(cpu, words, digest)
    }
}

/// The 2007 extension's bits: one CRC of the key for each.
#[derive(Clone, Copy)]
pub struct ClassicCrc32(pub Classic);

impl Layout for ClassicCrc32 {
    type Key<'a> = Crc32Key<'a>;

    #[inline(always)]
    fn all_cells(&self, key: Crc32Key, mut visit: impl FnMut(u64) -> bool) -> bool {
        // A 32-bit division is the faster one, and a larger m would change no CRC.
        let m = u32::try_from(self.0.m).ok();
        for index in 0..self.0.k {
            let crc = key.crc(index);
            if !visit(m.map_or(crc, |m| crc % m).into()) {
                return false;
            }
        }
        true
    }
}

/// The bits that the caller's own hash names.
#[derive(Clone, Copy)]
pub struct ClassicCustom(pub Classic);

impl Layout for ClassicCustom {
    type Key<'a> = CustomKey<'a>;

    fn all_cells(&self, key: CustomKey, mut visit: impl FnMut(u64) -> bool) -> bool {
        key.numbers().all(|number| visit(number % self.0.m))
    }
}
