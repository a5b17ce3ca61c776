//! The forms that a key takes once it is hashed.

use super::{Digest, Hasher};

pub trait HashedKey<'a>: Copy + Default {
    fn of_bytes(hasher: Hasher, bytes: &'a [u8]) -> Self;

    fn of_digest(_: Digest) -> Self {
        unreachable!("only filters that hash with XXH3 take digests")
    }
}

impl HashedKey<'_> for Digest {
    #[inline(always)]
    fn of_bytes(hasher: Hasher, bytes: &[u8]) -> Self {
        hasher.digest(bytes)
    }

    #[inline(always)]
    fn of_digest(digest: Digest) -> Self {
        digest
    }
}

/// The 2007 extension hashes a key again for each of its bits.
#[derive(Clone, Copy, Default)]
pub struct Crc32Key<'a> {
    bytes: &'a [u8],
    seed: u32,
}

impl Crc32Key<'_> {
    /// The bare CRC register, started from the seed plus `index`, without zlib's inversions.
    #[inline(always)]
    pub fn crc(self, index: u32) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(!self.seed.wrapping_add(index));
        hasher.update(self.bytes);
        !hasher.finalize()
    }
}

impl<'a> HashedKey<'a> for Crc32Key<'a> {
    #[inline(always)]
    fn of_bytes(hasher: Hasher, bytes: &'a [u8]) -> Self {
        let seed = hasher.seed as u32;
        Self { bytes, seed }
    }
}

/// Numbers that the caller's own hash gave, as little-endian `u64`s.
#[derive(Clone, Copy, Default)]
pub struct CustomKey<'a>(&'a [u8]);

impl CustomKey<'_> {
    pub fn numbers(self) -> impl Iterator<Item = u64> {
        self.0.as_chunks().0.iter().copied().map(u64::from_le_bytes)
    }
}

impl<'a> HashedKey<'a> for CustomKey<'a> {
    fn of_bytes(_: Hasher, bytes: &'a [u8]) -> Self {
        Self(bytes)
    }
}

/// What a batch is made of: keys' bytes, or digests from another thread.
pub trait BatchItem<'a>: Copy {
    fn hashed<K: HashedKey<'a>>(self, hasher: Hasher) -> K;
}

impl<'a> BatchItem<'a> for &'a [u8] {
    #[inline(always)]
    fn hashed<K: HashedKey<'a>>(self, hasher: Hasher) -> K {
        K::of_bytes(hasher, self)
    }
}

impl<'a> BatchItem<'a> for Digest {
    #[inline(always)]
    fn hashed<K: HashedKey<'a>>(self, _: Hasher) -> K {
        K::of_digest(self)
    }
}
