//! The loop that every batch runs.

use std::ops::Deref;

use crate::Result;
use crate::hash::{BatchItem, Digest, Hasher};
use crate::kind::PerKey;

/// The keys that callers should pass at a time: their slices and answers stay in the L1 cache.
pub const BATCH: usize = 512;

/// How many keys are hashed and prefetched together.
const GROUP: usize = 32;

/// The keys of a batch.
#[derive(Clone, Copy)]
pub enum Keys<'a, 'k> {
    Bytes(&'a [&'k [u8]]),
    /// Keys that were hashed ahead. Their bytes are needed only if the filter has another hasher,
    /// or is being rebuilt.
    Hashed {
        hasher: Hasher,
        digests: &'a [Digest],
        bytes: &'a dyn Fn(usize) -> &'k [u8],
    },
}

/// What the compiled calls take.
#[derive(Clone, Copy)]
pub(super) enum Items<'a, 'k> {
    Bytes(&'a [&'k [u8]]),
    Digests(&'a [Digest]),
}

impl<'k> Keys<'_, 'k> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Bytes(keys) => keys.len(),
            Self::Hashed { digests, .. } => digests.len(),
        }
    }

    pub(super) fn bytes(&self, index: usize) -> &'k [u8] {
        match self {
            Self::Bytes(keys) => keys[index],
            Self::Hashed { bytes, .. } => bytes(index),
        }
    }

    /// Gives `work` at least one of the keys from `start` on, in a form that suits `wanted`.
    #[inline(always)]
    pub(super) fn with_items<R>(
        &self,
        start: usize,
        wanted: Hasher,
        work: impl FnOnce(Items<'_, 'k>) -> R,
    ) -> R {
        match *self {
            Self::Bytes(keys) => work(Items::Bytes(&keys[start..])),
            Self::Hashed {
                hasher, digests, ..
            } if hasher == wanted => work(Items::Digests(&digests[start..])),
            Self::Hashed { bytes, .. } => {
                let keys: Vec<_> = (start..self.len()).take(BATCH).map(bytes).collect();
                work(Items::Bytes(&keys))
            }
        }
    }
}

/// How far a batch got, and why it stopped. The keys before `done` were answered, and added if that was asked.
#[must_use]
pub struct Progress {
    pub done: usize,
    pub outcome: Result<()>,
}

impl Progress {
    pub(super) fn all_or_none(count: usize, outcome: Result<()>) -> Self {
        let done = if outcome.is_ok() { count } else { 0 };
        Self { done, outcome }
    }
}

/// Hashes and prefetches each group of keys before `answer` gets the one before, so that the cache
/// misses overlap. Keys are answered in order, so the answers are those of single calls.
/// It ends early, with no error, at a key that `answer` has no room for.
#[inline(always)]
pub(super) fn run<'a, K: PerKey, Borrow: Deref<Target = K>>(
    mut kind: Borrow,
    hasher: Hasher,
    keys: &[impl BatchItem<'a>],
    answers: &mut [bool],
    answer: impl Fn(&mut Borrow, K::Key<'a>) -> Result<Option<bool>>,
) -> Progress {
    let answers = &mut answers[..keys.len()];
    let mut hashed = [[K::Key::default(); GROUP]; 2];
    for step in 0..=keys.len().div_ceil(GROUP) {
        let upcoming = keys.get(step * GROUP..).unwrap_or_default();
        for (slot, key) in hashed[step % 2].iter_mut().zip(upcoming) {
            *slot = key.hashed(hasher);
            kind.prefetch(*slot);
        }
        let Some(due) = step.checked_sub(1) else {
            continue;
        };
        let slots = answers[due * GROUP..].iter_mut();
        for (at, (slot, &key)) in slots.zip(&hashed[due % 2]).enumerate() {
            match answer(&mut kind, key) {
                Ok(Some(answer)) => *slot = answer,
                other => {
                    let (done, outcome) = (due * GROUP + at, other.map(drop));
                    return Progress { done, outcome };
                }
            }
        }
    }
    Progress::all_or_none(keys.len(), Ok(()))
}
