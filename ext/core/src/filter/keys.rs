//! The calls on keys, one at a time and in batches.

use super::compiled::Compiled;
use super::{Filter, Progress};
use crate::Result;
use crate::hash::Digest;
use crate::kind::Repeats;

impl Filter {
    /// `None` where `contains` would fail.
    #[inline(always)]
    pub fn try_contains(&self, key: &[u8]) -> Option<bool> {
        self.calls.contains(key)
    }

    /// `None`, with nothing changed, where `add` would fail or would have to make room.
    #[inline(always)]
    pub fn try_add(&mut self, key: &[u8], repeats: Repeats) -> Option<bool> {
        self.calls.add(key, repeats)
    }

    pub fn contains(&self, key: &[u8]) -> Result<bool> {
        let slowly = || only_answer(|answers| self.contains_each(&[key], answers));
        self.try_contains(key).map_or_else(slowly, Ok)
    }

    /// Returns whether the key was new.
    pub fn add(&mut self, key: &[u8], repeats: Repeats) -> Result<bool> {
        match self.try_add(key, repeats) {
            Some(new) => Ok(new),
            None => only_answer(|answers| self.add_each(&[key], repeats, answers)),
        }
    }

    /// Warms the cache for a key that will soon come by itself.
    pub fn prefetch(&self, key: &[u8]) {
        self.calls.prefetch(key);
    }

    /// Sets each answer to whether its key may be present.
    pub fn contains_each(&self, keys: &[&[u8]], answers: &mut [bool]) -> Progress {
        self.calls.contains_each(keys, answers)
    }

    /// Adds the keys in order, and sets each answer to whether its key was new.
    pub fn add_each(&mut self, keys: &[&[u8]], repeats: Repeats, answers: &mut [bool]) -> Progress {
        self.making_room(keys.len(), |calls, from| {
            calls.add_each(&keys[from..], repeats, &mut answers[from..])
        })
    }

    /// As `add_each`, counting repeats, for keys that this filter's `Hasher` has hashed.
    pub fn add_digests(&mut self, digests: &[Digest], answers: &mut [bool]) -> Progress {
        assert!(self.params.hasher.hash.is_xxh3());
        self.making_room(digests.len(), |calls, from| {
            calls.add_digests(&digests[from..], &mut answers[from..])
        })
    }

    /// At least how often `key` was added and not deleted, up to the counters' maximum.
    pub fn count(&self, key: &[u8]) -> Result<u64> {
        self.calls.kind().count(self.params.hasher.digest(key))
    }

    /// Undoes one add of `key`, unless it is absent. Returns whether it was present.
    pub fn delete(&mut self, key: &[u8]) -> Result<bool> {
        self.calls.kind_mut().delete(self.params.hasher.digest(key))
    }

    /// Runs `add_from` until it has added `count` keys, or the kind has no more room.
    fn making_room(
        &mut self,
        count: usize,
        mut add_from: impl FnMut(&mut Compiled, usize) -> Progress,
    ) -> Progress {
        let mut done = 0;
        let mut add_all = || loop {
            let progress = add_from(&mut self.calls, done);
            done += progress.done;
            if progress.outcome.is_err() || done == count {
                return progress.outcome;
            }
            if !self.calls.kind_mut().make_room()? {
                return Err(self.params.full());
            }
        };
        let outcome = add_all();
        Progress { done, outcome }
    }
}

fn only_answer(batch_of_one: impl FnOnce(&mut [bool]) -> Progress) -> Result<bool> {
    let mut answer = [false];
    batch_of_one(&mut answer).outcome.map(|()| answer[0])
}
