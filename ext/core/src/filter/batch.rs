//! The loop that every batch runs.

use std::ops::Deref;

use crate::Result;
use crate::hash::{BatchItem, Hasher};
use crate::kind::PerKey;

/// The keys that callers should pass at a time: their slices and answers stay in the L1 cache.
pub const BATCH: usize = 512;

/// How many keys lie between a prefetch and its use.
const AHEAD: usize = 32;

/// How far a batch got. The keys before `done` were answered, and added if that was asked.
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

/// Hashes and prefetches each key `AHEAD` steps before `answer` gets it, so that the cache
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
    let mut ring = [K::Key::default(); AHEAD];
    for step in 0..keys.len() + AHEAD {
        let due = ring[step % AHEAD];
        if let Some(key) = keys.get(step) {
            let upcoming = key.hashed(hasher);
            kind.prefetch(upcoming);
            ring[step % AHEAD] = upcoming;
        }
        if let Some(done) = step.checked_sub(AHEAD) {
            match answer(&mut kind, due) {
                Ok(Some(answer)) => answers[done] = answer,
                other => {
                    let outcome = other.map(drop);
                    return Progress { done, outcome };
                }
            }
        }
    }
    Progress::all_or_none(keys.len(), Ok(()))
}
