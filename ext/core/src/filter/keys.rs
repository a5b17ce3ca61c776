//! The calls on keys, one at a time and in batches.

use super::compiled::Compiled;
use super::rebuild::take_key;
use super::{BATCH, Backing, Filter, Place, Progress};
use crate::error::{Error, Result, require};
use crate::hash::{Digest, Hasher};
use crate::kind::{Adding, Repeats};

/// Keys that were hashed ahead. Their bytes are still needed if the filter is rebuilt meanwhile.
pub struct Hashed<'a, 'k> {
    pub hasher: Hasher,
    pub digests: &'a [Digest],
    pub key: &'a dyn Fn(usize) -> &'k [u8],
}

impl Filter {
    /// `None` where `contains` would fail, or would have to look at a newer shape.
    #[inline(always)]
    pub fn try_contains(&self, key: &[u8]) -> Option<bool> {
        self.calls.contains(key)
    }

    /// `None` for anything unusual, and `add` can then take over.
    #[inline(always)]
    pub fn try_add(&mut self, key: &[u8], repeats: Repeats) -> Option<bool> {
        match self.place {
            Place::Memory => self.calls.add(key, repeats.into()),
            _ => self.try_add_elsewhere(key, repeats),
        }
    }

    #[inline(never)]
    fn try_add_elsewhere(&mut self, key: &[u8], repeats: Repeats) -> Option<bool> {
        if self.is_rebuilding() || self.check_lease().is_err() {
            return None;
        }
        let new = self.calls.add(key, repeats.into())?;
        self.check_intact().ok().map(|()| new)
    }

    pub fn contains(&self, key: &[u8]) -> Result<bool> {
        let mut answer = [false];
        match self.try_contains(key) {
            Some(found) => Ok(found),
            None => (self.contains_each(&[key], &mut answer).outcome).map(|()| answer[0]),
        }
    }

    /// Returns whether the key was new.
    pub fn add(&mut self, key: &[u8], repeats: Repeats) -> Result<bool> {
        self.check_lease()?;
        let new = self.add_as(key, repeats.into())?;
        Ok(self
            .backing_mut()
            .is_some_and(|it| take_key(&mut it.unreported, key))
            || new)
    }

    /// Warms the cache for a key that will soon come by itself.
    pub fn prefetch(&self, key: &[u8]) {
        self.calls.prefetch(key);
    }

    /// Sets each answer to whether its key may be present.
    pub fn contains_each(&self, keys: &[&[u8]], answers: &mut [bool]) -> Progress {
        let outcome = self.ask_current(|filter| filter.calls.contains_each(keys, answers).outcome);
        Progress::all_or_none(keys.len(), outcome)
    }

    pub fn contains_hashed(&self, keys: &Hashed, answers: &mut [bool]) -> Progress {
        let outcome = self.ask_current(|filter| match filter.params().hasher == keys.hasher {
            true => filter.calls.contains_digests(keys.digests, answers).outcome,
            false => (0..keys.digests.len()).step_by(BATCH).try_for_each(|from| {
                (filter
                    .calls
                    .contains_each(&keys.bytes(from), &mut answers[from..]))
                .outcome
            }),
        });
        Progress::all_or_none(keys.digests.len(), outcome)
    }

    /// Adds the keys in order, and sets each answer to whether its key was new.
    pub fn add_each(&mut self, keys: &[&[u8]], repeats: Repeats, answers: &mut [bool]) -> Progress {
        let answers = &mut answers[..keys.len()];
        self.add_batch(
            &|at| keys[at],
            repeats,
            answers,
            |_, calls, from, answers| calls.add_each(&keys[from..], repeats.into(), answers),
        )
    }

    pub fn add_hashed(
        &mut self,
        keys: &Hashed,
        repeats: Repeats,
        answers: &mut [bool],
    ) -> Progress {
        let (answers, how) = (&mut answers[..keys.digests.len()], repeats.into());
        self.add_batch(
            keys.key,
            repeats,
            answers,
            |hasher, calls, from, answers| match hasher == keys.hasher {
                true => calls.add_digests(&keys.digests[from..], how, answers),
                false => calls.add_each(&keys.bytes(from), how, answers),
            },
        )
    }

    /// `None` for anything unusual, and `count` can then take over.
    #[inline(always)]
    pub fn try_count(&self, key: &[u8]) -> Option<u8> {
        self.calls.count(key).ok().map(|count| count as u8)
    }

    /// `None` for anything unusual, and `delete` can then take over.
    #[inline(always)]
    pub fn try_delete(&mut self, key: &[u8]) -> Option<bool> {
        let is_usual = !self.is_rebuilding() && self.check_lease().is_ok();
        let present = is_usual.then(|| self.calls.delete(key))?;
        present.ok().filter(|_| self.check_intact().is_ok())
    }

    /// At least how often `key` was added and not deleted, up to the counters' maximum.
    pub fn count(&self, key: &[u8]) -> Result<u64> {
        self.ask_current(|filter| filter.calls.count(key))
    }

    /// Undoes one add of `key`, unless it is absent. Returns whether it was present.
    /// A replacement that is being filled keeps the key.
    pub fn delete(&mut self, key: &[u8]) -> Result<bool> {
        self.check_lease()?;
        self.follow()?;
        require(!self.is_replaced()?, Error::Unready)?;
        let present = self.calls.delete(key)?;
        self.check_intact().map(|()| present)
    }

    #[inline(always)]
    fn ask_current<R>(&self, mut ask: impl FnMut(&Self) -> Result<R>) -> Result<R> {
        loop {
            match ask(&*self.current()?) {
                Err(Error::Unready) => {}
                outcome => return outcome,
            }
        }
    }

    /// `add_from` adds the keys from an index on, as far as the present tables take them.
    fn add_batch<'k>(
        &mut self,
        key: &dyn Fn(usize) -> &'k [u8],
        repeats: Repeats,
        answers: &mut [bool],
        mut add_from: impl FnMut(Hasher, &mut Compiled, usize, &mut [bool]) -> Progress,
    ) -> Progress {
        let mut done = 0;
        let mut add_all = || {
            while done < answers.len() {
                let is_unreported = |it: &Backing| it.unreported.iter().any(|it| it == key(done));
                if !self.is_rebuilding() && !self.backing().is_some_and(is_unreported) {
                    self.check_lease()?;
                    let hasher = self.params().hasher;
                    let added = add_from(hasher, &mut self.calls, done, &mut answers[done..]).done;
                    if added > 0 {
                        self.check_intact()?;
                        done += added;
                        continue;
                    }
                }
                answers[done] = self.add(key(done), repeats)?;
                done += 1;
            }
            Ok(())
        };
        let outcome = add_all();
        Progress { done, outcome }
    }

    pub(super) fn add_as(&mut self, key: &[u8], how: Adding) -> Result<bool> {
        if let Place::Journaled(journal) = &mut self.place {
            journal.reserve(key)?;
        }
        loop {
            let outcome = match self.is_mapped() && self.is_rebuilding() {
                true => self.add_to_both(key, how),
                false => self.add_here(key, how),
            };
            if let (Ok(new), Place::Journaled(journal)) = (outcome, &mut self.place) {
                // A key that is called new is counted, even if it seems present in the replacement.
                journal.push(key, if new { Repeats::Count } else { how.repeats });
            }
            if outcome != Err(Error::Unready) || !self.follow()? {
                return outcome;
            }
        }
    }

    /// Adds a key to the present tables, and makes room if that needs no waiting.
    pub(super) fn add_here(&mut self, key: &[u8], how: Adding) -> Result<bool> {
        let mut answer = [false];
        loop {
            let Progress { done, outcome } = self.calls.add_each(&[key], how, &mut answer);
            if done == 1 {
                return self.check_intact().map(|()| answer[0]);
            }
            outcome.and_then(|()| self.find_room())?;
        }
    }
}

impl<'k> Hashed<'_, 'k> {
    /// A batch of the keys from an index on.
    fn bytes(&self, from: usize) -> Vec<&'k [u8]> {
        (from..self.digests.len())
            .take(BATCH)
            .map(self.key)
            .collect()
    }
}
