//! The slots through which processes agree on who adds a new key. `kind/shared.rs` has the steps.
//!
//! A key's digest picks its slot. A slot holds either a pending claim, which is a digest and is odd,
//! or a version, which is even and does not come back.

use crate::format::CLAIM_SLOTS;
use crate::hash::Digest;
use crate::machine::clock;

const _: () = assert!(CLAIM_SLOTS == 1 << u8::BITS);

#[derive(Clone, Copy, PartialEq)]
pub struct SlotValue(pub u128);

impl SlotValue {
    #[inline(always)]
    pub fn slot_of(digest: Digest) -> u8 {
        digest.low as u8
    }

    /// For a caller that cannot know which version a claim replaced.
    pub fn unique_version() -> Self {
        Self(u128::from(clock::nonce()) << 1)
    }

    /// The claim that follows this version. The slot gives the digest's low byte, so that byte is
    /// free to tell two claims of one key apart.
    #[inline(always)]
    pub fn claim(self, digest: Digest) -> Self {
        let low = digest.low & !0xff | u64::from(self.0 as u8 | 1);
        Self(u128::from(digest.high) << 64 | u128::from(low))
    }

    #[inline(always)]
    pub fn next_version(self) -> Self {
        Self(self.0.wrapping_add(2))
    }

    #[inline(always)]
    pub fn is_pending(self) -> bool {
        self.0 & 1 == 1
    }

    /// Of a pending claim that was found in `slot`.
    pub fn digest(self, slot: u8) -> Digest {
        Digest {
            low: self.0 as u64 & !0xff | u64::from(slot),
            high: (self.0 >> 64) as u64,
        }
    }
}
