//! XXH3, and the series of numbers that is drawn from it.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hasher};

use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A key's one XXH3 hash.
#[derive(Clone, Copy, Default, Eq, Hash, PartialEq)]
#[repr(C)]
pub struct Digest {
    pub low: u64,
    pub high: u64,
}

// SAFETY: two integers with no padding, for which any bits are valid.
unsafe impl bytemuck::Zeroable for Digest {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Digest {}

impl Digest {
    #[inline(always)]
    pub fn narrow(key: &[u8], seed: u64) -> Self {
        let low = xxh3_64_with_seed(key, seed);
        let high = fold(low, GOLDEN);
        Self { low, high }
    }

    /// Kept out of line, so that the common hash has the registers to itself.
    #[inline(never)]
    pub fn wide(key: &[u8], seed: u64) -> Self {
        let hash = xxh3_128_with_seed(key, seed);
        Self {
            low: hash as u64,
            high: (hash >> 64) as u64,
        }
    }

    /// One of a series of unrelated numbers. Without the remix this is double hashing,
    /// whose evenly spaced probes miss low rates by orders of magnitude in small filters.
    #[inline(always)]
    pub fn draw(self, index: u32) -> u64 {
        let step = u64::from(index).wrapping_mul(self.high | 1);
        let spaced = self.low.wrapping_add(step);
        fold(spaced, spaced ^ GOLDEN)
    }
}

pub type DigestSet = HashSet<Digest, BuildHasherDefault<LastWord>>;

/// A digest needs no second hash.
#[derive(Default)]
pub struct LastWord(u64);

impl Hasher for LastWord {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().map_or(0, |&it| u64::from_ne_bytes(it));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// The two halves of a product, XORed, so that every bit in touches every bit out.
#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    (product >> 64) as u64 ^ product as u64
}

/// Maps a uniform `u64` onto `0..range` with no division.
#[inline(always)]
pub fn scale(number: u64, range: u64) -> u64 {
    ((u128::from(number) * u128::from(range)) >> 64) as u64
}
