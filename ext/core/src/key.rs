//! The forms of a hashed key, and the positions that each leads to.

use crate::hash::{Digest, Hash, bare_crc32, scale};
use crate::shape::{Probe, Shape};

/// A key's k positions, always in the same order.
pub trait Positions: Copy {
    /// Visits them until `visit` says false, and tells whether it never did.
    fn all(self, shape: &Shape, visit: impl FnMut(u64) -> bool) -> bool;

    #[inline(always)]
    fn each(self, shape: &Shape, mut visit: impl FnMut(u64)) {
        self.all(
            shape,
            #[inline(always)]
            |position| {
                visit(position);
                true
            },
        );
    }
}

impl Positions for Digest {
    #[inline(always)]
    fn all(self, shape: &Shape, mut visit: impl FnMut(u64) -> bool) -> bool {
        if shape.width == 0 {
            return Scattered(self).all(shape, visit);
        }
        let (width, cells) = (u64::from(shape.width), shape.cell.per_word());
        shape.all_probes(self, |Probe { block, pattern }| {
            (0..width).all(|word| {
                visit((block * width + word) * cells + ((pattern >> (8 * word)) & (cells - 1)))
            })
        })
    }
}

/// A digest's positions in the classic layout.
#[derive(Clone, Copy, Default)]
pub struct Scattered(Digest);

impl Positions for Scattered {
    #[inline(always)]
    fn all(self, shape: &Shape, mut visit: impl FnMut(u64) -> bool) -> bool {
        for index in 0..shape.k {
            if !visit(scale(self.0.draw(index), shape.m)) {
                return false;
            }
        }
        true
    }
}

/// The 2007 extension's positions: one CRC of the key for each.
#[derive(Clone, Copy, Default)]
pub struct Crc32Positions<'a> {
    pub key: &'a [u8],
    pub seed: u64,
}

impl Positions for Crc32Positions<'_> {
    #[inline(always)]
    fn all(self, shape: &Shape, mut visit: impl FnMut(u64) -> bool) -> bool {
        // A 32-bit division is the faster one, and a larger m would change no CRC.
        let m = u32::try_from(shape.m).ok();
        for index in 0..shape.k {
            let crc = bare_crc32(self.key, (self.seed as u32).wrapping_add(index));
            if !visit(m.map_or(crc, |m| crc % m).into()) {
                return false;
            }
        }
        true
    }
}

/// Positions that the caller worked out, as little-endian `u64`s.
#[derive(Clone, Copy, Default)]
pub struct GivenPositions<'a>(pub &'a [u8]);

impl Positions for GivenPositions<'_> {
    fn all(self, shape: &Shape, mut visit: impl FnMut(u64) -> bool) -> bool {
        let mut numbers = self.0.as_chunks().0.iter();
        numbers.all(|&bytes| visit(u64::from_le_bytes(bytes) % shape.m))
    }
}

/// What a key becomes once it is hashed.
pub trait Key<'a>: Copy + Default {
    fn of_bytes(bytes: &'a [u8], hash: Hash, seed: u64) -> Self;

    fn of_digest(_: Digest) -> Self {
        unreachable!("only filters that hash with XXH3 take digests")
    }
}

impl Key<'_> for Digest {
    #[inline(always)]
    fn of_bytes(bytes: &[u8], hash: Hash, seed: u64) -> Self {
        Self::of(bytes, hash, seed)
    }

    #[inline(always)]
    fn of_digest(digest: Digest) -> Self {
        digest
    }
}

impl Key<'_> for Scattered {
    #[inline(always)]
    fn of_bytes(bytes: &[u8], hash: Hash, seed: u64) -> Self {
        Self(Digest::of(bytes, hash, seed))
    }

    #[inline(always)]
    fn of_digest(digest: Digest) -> Self {
        Self(digest)
    }
}

impl<'a> Key<'a> for Crc32Positions<'a> {
    #[inline(always)]
    fn of_bytes(key: &'a [u8], _: Hash, seed: u64) -> Self {
        Self { key, seed }
    }
}

impl<'a> Key<'a> for GivenPositions<'a> {
    fn of_bytes(bytes: &'a [u8], _: Hash, _: u64) -> Self {
        Self(bytes)
    }
}

/// What a batch is made of: keys' bytes, or digests from another thread.
pub trait Input<'a>: Copy {
    fn hashed<K: Key<'a>>(self, hash: Hash, seed: u64) -> K;
}

impl<'a> Input<'a> for &'a [u8] {
    #[inline(always)]
    fn hashed<K: Key<'a>>(self, hash: Hash, seed: u64) -> K {
        K::of_bytes(self, hash, seed)
    }
}

impl<'a> Input<'a> for Digest {
    #[inline(always)]
    fn hashed<K: Key<'a>>(self, _: Hash, _: u64) -> K {
        K::of_digest(self)
    }
}
