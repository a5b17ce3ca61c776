//! Many keys at once: the same answers as one at a time, with the cache misses overlapped.

use crate::Error;
use crate::cpu::accelerated;
use crate::filter::{Filter, Repeats};
use crate::hash::{Digest, Hash};
use crate::kinds::{Rules, with_rules};

/// The keys that callers should pass at a time: their slices and answers stay in the L1 cache.
pub const BATCH: usize = 512;

/// How many keys lie between a prefetch and its use.
const AHEAD: usize = 32;

/// How far a batch got. The keys before `done` were added and answered, even after an error.
#[must_use]
pub struct Progress {
    pub done: usize,
    pub error: Option<Error>,
}

impl Filter {
    /// Sets each answer to whether its key may be present.
    pub fn contains_each(&self, keys: &[&[u8]], answers: &mut [bool]) {
        if self.params.hash != Hash::Xxh3 {
            let pairs = keys.iter().zip(answers);
            return pairs.for_each(|(key, answer)| *answer = self.contains(key));
        }
        let _ = with_rules!(self.params.kind, R => pipeline::<R, _>(
            self,
            keys,
            answers,
            #[inline(always)]
            |filter, digest| Ok(R::contains(filter, digest))
        ));
    }

    /// Warms the cache for keys that will be added one at a time.
    pub fn prefetch_each(&self, keys: &[&[u8]]) {
        if self.params.hash == Hash::Xxh3 {
            let digests = keys.iter().map(|key| Digest::of(key, self.params.seed));
            with_rules!(self.params.kind, R => digests.for_each(|it| R::prefetch(self, it)));
        }
    }

    /// Adds the keys in order, and sets each answer to whether its key was new.
    pub fn add_each(&mut self, keys: &[&[u8]], repeats: Repeats, answers: &mut [bool]) -> Progress {
        if self.params.hash != Hash::Xxh3 {
            return answer_in_turn(&mut answers[..keys.len()], |at| self.add(keys[at], repeats));
        }
        with_rules!(self.params.kind, R => pipeline::<R, _>(
            self,
            keys,
            answers,
            #[inline(always)]
            |filter, digest| R::add(filter, digest, repeats)
        ))
    }
}

/// Hashes and prefetches each key `AHEAD` steps before `apply` gets it.
fn pipeline<R: Rules, F: std::ops::Deref<Target = Filter>>(
    mut filter: F,
    keys: &[&[u8]],
    answers: &mut [bool],
    apply: impl Fn(&mut F, Digest) -> crate::Result<bool>,
) -> Progress {
    accelerated(
        #[inline(always)]
        move || {
            let seed = filter.params.seed;
            let mut ring = [Digest::default(); AHEAD];
            for (slot, key) in ring.iter_mut().zip(keys) {
                *slot = Digest::of(key, seed);
                R::prefetch(&filter, *slot);
            }
            answer_in_turn(
                &mut answers[..keys.len()],
                #[inline(always)]
                |at| {
                    let digest = ring[at % AHEAD];
                    if let Some(key) = keys.get(at + AHEAD) {
                        let upcoming = Digest::of(key, seed);
                        R::prefetch(&filter, upcoming);
                        ring[at % AHEAD] = upcoming;
                    }
                    apply(&mut filter, digest)
                },
            )
        },
    )
}

#[inline(always)]
fn answer_in_turn(
    answers: &mut [bool],
    mut answer: impl FnMut(usize) -> crate::Result<bool>,
) -> Progress {
    for (done, slot) in answers.iter_mut().enumerate() {
        match answer(done) {
            Ok(answer) => *slot = answer,
            Err(error) => {
                let error = Some(error);
                return Progress { done, error };
            }
        }
    }
    Progress {
        done: answers.len(),
        error: None,
    }
}
