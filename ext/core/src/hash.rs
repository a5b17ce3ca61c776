//! From a key's bytes to numbers. Stored filters depend on every constant here.

use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

/// Two of n keys share a 64-bit hash so rarely, n / 2^64, that it cannot move these rates.
const LEAST_RATE_FOR_64_BITS: f64 = 1e-4;

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hash {
    /// XXH3 at 64 bits, which makes a batch a tenth faster than at 128.
    Xxh3,
    /// XXH3 at 128 bits, for low error rates.
    WideXxh3,
    /// The 2007 extension's hash, bit for bit.
    Crc32,
    /// The caller hashes: each "key" is its k positions, as little-endian `u64`s.
    Given,
}

impl Hash {
    pub(crate) fn xxh3_for(error_rate: f64) -> Self {
        if error_rate < LEAST_RATE_FOR_64_BITS {
            Self::WideXxh3
        } else {
            Self::Xxh3
        }
    }

    /// Whether a key becomes one [`Digest`].
    pub fn is_xxh3(self) -> bool {
        matches!(self, Self::Xxh3 | Self::WideXxh3)
    }
}

/// A key's one XXH3 hash.
#[derive(Clone, Copy, Default)]
pub struct Digest {
    pub low: u64,
    pub high: u64,
}

impl Digest {
    #[inline(always)]
    pub fn of(key: &[u8], hash: Hash, seed: u64) -> Self {
        if hash == Hash::WideXxh3 {
            return Self::wide(key, seed);
        }
        let low = xxh3_64_with_seed(key, seed);
        let high = fold(low, GOLDEN);
        Self { low, high }
    }

    /// Kept out of line, so that the common hash has the registers to itself.
    #[inline(never)]
    fn wide(key: &[u8], seed: u64) -> Self {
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

/// The bare CRC register after `key`, started from `register`, without zlib's inversions.
#[inline(always)]
pub fn bare_crc32(key: &[u8], register: u32) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(!register);
    hasher.update(key);
    !hasher.finalize()
}
