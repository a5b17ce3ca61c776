//! From a key's bytes to numbers. Stored filters depend on every constant here.

mod digest;
mod hashed;
mod rules;

pub use digest::{Digest, DigestSet, scale};
pub use hashed::{BatchItem, Crc32Key, CustomKey, HashedKey};
pub use rules::{KeyRules, write_parts};

/// Two of n keys share a 64-bit hash so rarely, n / 2^64, that it cannot move these rates.
const LEAST_RATE_FOR_64_BITS: f64 = 1e-4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hash {
    /// XXH3 at 64 bits, which makes a batch a tenth faster than at 128.
    Xxh3,
    /// XXH3 at 128 bits, for low error rates.
    WideXxh3,
    /// The 2007 extension's hash, bit for bit.
    Crc32,
    /// The caller hashes: each "key" is its k positions, as little-endian `u64`s.
    Custom,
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

/// All that decides how one filter hashes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hasher {
    pub hash: Hash,
    pub seed: u64,
}

impl Hasher {
    #[inline(always)]
    pub fn digest(self, key: &[u8]) -> Digest {
        match self.hash {
            Hash::WideXxh3 => Digest::wide(key, self.seed),
            _ => Digest::narrow(key, self.seed),
        }
    }
}
