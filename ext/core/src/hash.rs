//! From a key's bytes to numbers. Stored filters depend on every constant here.

use xxhash_rust::xxh3::xxh3_128_with_seed;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hash {
    Xxh3,
    /// The 2007 extension's hash, bit for bit.
    Crc32,
    /// The caller hashes: each "key" is its k positions, as little-endian `u64`s.
    Given,
}

/// A key's one XXH3 hash. At 128 bits, two keys colliding is rarer than any error rate.
#[derive(Clone, Copy, Default)]
pub struct Digest {
    pub low: u64,
    pub high: u64,
}

impl Digest {
    #[inline(always)]
    pub fn of(key: &[u8], seed: u64) -> Self {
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
        let product = u128::from(spaced) * u128::from(spaced ^ 0x9e37_79b9_7f4a_7c15);
        (product >> 64) as u64 ^ product as u64
    }
}

/// Maps a uniform `u64` onto `0..range` with no division.
#[inline(always)]
pub fn scale(number: u64, range: u64) -> u64 {
    ((u128::from(number) * u128::from(range)) >> 64) as u64
}

/// The bare CRC register after `key`, started from `register`, without zlib's inversions.
#[inline(always)]
pub fn bare_crc32(key: &[u8], register: u32) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(!register);
    hasher.update(key);
    !hasher.finalize()
}
