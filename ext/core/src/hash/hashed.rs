//! The forms that a key takes once it is hashed.

use super::{Digest, Hasher};

pub trait HashedKey<'a>: Copy + Default {
    fn of_bytes(hasher: Hasher, bytes: &'a [u8]) -> Self;

    /// Takes what `to_digest` gave. With XXH3, that is the hasher's digest.
    fn of_digest(digest: Digest) -> Self;

    /// All that is needed to find the key's cells.
    fn to_digest(self) -> Digest;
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

    #[inline(always)]
    fn to_digest(self) -> Digest {
        self
    }
}

/// The 2007 extension hashes a key again for each of its bits.
#[derive(Clone, Copy, Default)]
pub struct Crc32Key<'a> {
    bytes: &'a [u8],
    seed: u32,
    /// A CRC is linear, so one CRC and a length can stand for bytes that are not at hand.
    summary: Option<(u32, u64)>,
}

impl Crc32Key<'_> {
    /// The bare CRC register, started from the seed plus `index`, without zlib's inversions.
    #[inline(always)]
    pub fn crc(self, index: u32) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(!self.seed.wrapping_add(index));
        match self.summary {
            None => hasher.update(self.bytes),
            Some((crc, len)) => hasher.combine(&crc32fast::Hasher::new_with_initial_len(crc, len)),
        }
        !hasher.finalize()
    }
}

impl<'a> HashedKey<'a> for Crc32Key<'a> {
    #[inline(always)]
    fn of_bytes(hasher: Hasher, bytes: &'a [u8]) -> Self {
        let (seed, summary) = (hasher.seed as u32, None);
        Self {
            bytes,
            seed,
            summary,
        }
    }

    fn of_digest(Digest { low, high }: Digest) -> Self {
        Self {
            bytes: &[],
            seed: (low >> 32) as u32,
            summary: Some((low as u32, high)),
        }
    }

    fn to_digest(self) -> Digest {
        let (crc, high) = (self.summary)
            .unwrap_or_else(|| (crc32fast::hash(self.bytes), self.bytes.len() as u64));
        let low = u64::from(self.seed) << 32 | u64::from(crc);
        Digest { low, high }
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

    fn of_digest(_: Digest) -> Self {
        unreachable!("a custom hash has no digest")
    }

    fn to_digest(self) -> Digest {
        unreachable!("a filter with a custom hash is never shared")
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::Hash;

    #[test]
    fn a_crc32_key_has_the_same_cells_by_way_of_its_digest() {
        let (hash, seed) = (Hash::Crc32, 0xffff_fffd);
        for bytes in [&b""[..], b"a", &[7; 300]] {
            let key = Crc32Key::of_bytes(Hasher { hash, seed }, bytes);
            let crcs = |key: Crc32Key| [0, 1, 5].map(|index| key.crc(index));
            assert_eq!(crcs(Crc32Key::of_digest(key.to_digest())), crcs(key));
        }
    }
}
