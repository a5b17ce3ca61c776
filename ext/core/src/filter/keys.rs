//! The calls on keys, one at a time and in batches.

use super::batch::Items;
use super::rebuild::take_key;
use super::{Backing, Filter, Keys, Place, Progress};
use crate::config::Feature;
use crate::error::{Error, Result, require};
use crate::kind::Adding;
use crate::{Op, Retry};

impl Filter {
    /// `None` where `contains` would fail, or would have to look at a newer shape.
    #[inline(always)]
    pub fn try_contains(&self, key: &[u8]) -> Option<bool> {
        self.calls.contains(key)
    }

    /// `None` for anything unusual, and `add` can then take over.
    #[inline(always)]
    pub fn try_add(&mut self, key: &[u8], op: Op) -> Option<bool> {
        match self.place {
            Place::Memory => self.calls.add(key, op.into()),
            _ => self.try_add_elsewhere(key, op),
        }
    }

    #[inline(never)]
    fn try_add_elsewhere(&mut self, key: &[u8], op: Op) -> Option<bool> {
        if self.is_rebuilding() || self.check_lease().is_err() {
            return None;
        }
        let new = self.calls.add(key, op.into())?;
        self.check_intact().ok().map(|()| new)
    }

    pub fn contains(&self, key: &[u8]) -> Result<bool> {
        let mut answer = [false];
        match self.try_contains(key) {
            Some(found) => Ok(found),
            None => {
                (self.contains_each(Keys::Bytes(&[key]), &mut answer).outcome).map(|()| answer[0])
            }
        }
    }

    /// Returns whether the key was new.
    pub fn add(&mut self, key: &[u8], op: Op) -> Result<bool> {
        self.config.kind.require(Feature::Add)?;
        self.check_lease()?;
        let new = self.add_as(key, op.into())?;
        Ok(self
            .backing_mut()
            .is_some_and(|it| take_key(&mut it.unreported, key))
            || new)
    }

    /// Whether adding the key would need a migration, or else fail.
    pub(crate) fn needs_room(&self, key: &[u8]) -> bool {
        self.calls.needs_room(key)
    }

    /// Warms the cache for a key that will soon come by itself.
    pub fn prefetch(&self, key: &[u8]) {
        self.calls.prefetch(key);
    }

    /// Sets each answer to whether its key may be present.
    pub fn contains_each(&self, keys: Keys, answers: &mut [bool]) -> Progress {
        let outcome = self.query_current(|filter| {
            let mut done = 0;
            loop {
                let progress = keys.with_items(done, filter.params().hasher, |items| {
                    filter.calls.contains_each(items, &mut answers[done..])
                });
                done += progress.done;
                if progress.outcome.is_err() || done == keys.len() {
                    return progress.outcome;
                }
            }
        });
        Progress::all_or_none(keys.len(), outcome)
    }

    /// Adds the keys in order, and sets each answer to whether its key was new.
    pub fn add_each(&mut self, keys: Keys, op: Op, answers: &mut [bool]) -> Progress {
        let mut done = 0;
        while done < keys.len() {
            match self.add_some(keys, done, op, &mut answers[done..]) {
                Ok(added) => done += added,
                Err(error) => {
                    let outcome = Err(error);
                    return Progress { done, outcome };
                }
            }
        }
        Progress::all_or_none(done, Ok(()))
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
        self.query_current(|filter| filter.calls.count(key))
    }

    /// Undoes one add of `key`, unless it is absent. Returns whether it was present.
    /// A replacement that is being filled keeps the key.
    pub fn delete(&mut self, key: &[u8]) -> Result<bool> {
        self.check_lease()?;
        self.follow()?;
        require(!self.is_replaced()?, Retry::Stale)?;
        let present = self.calls.delete(key)?;
        self.check_intact().map(|()| present)
    }

    #[inline(always)]
    fn query_current<R>(&self, mut query: impl FnMut(&Self) -> Result<R>) -> Result<R> {
        loop {
            match query(&*self.current()?) {
                Err(Error::Retry(Retry::Stale)) => {}
                outcome => return outcome,
            }
        }
    }

    /// Adds the keys from `start` on as far as the present tables take them, or else that one key
    /// by the general path. Returns how many it added.
    fn add_some(
        &mut self,
        keys: Keys,
        start: usize,
        op: Op,
        answers: &mut [bool],
    ) -> Result<usize> {
        let is_unreported = |it: &Backing| it.unreported.iter().any(|it| it == keys.bytes(start));
        if !self.is_rebuilding() && !self.backing().is_some_and(is_unreported) {
            self.check_lease()?;
            let added = keys.with_items(start, self.params().hasher, |items| {
                self.calls.add_each(items, op.into(), answers).done
            });
            if added > 0 {
                return self.check_intact().map(|()| added);
            }
        }
        answers[0] = self.add(keys.bytes(start), op)?;
        Ok(1)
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
                journal.push(key, how.only_if_new && !new);
            }
            if outcome != Err(Error::Retry(Retry::Stale)) || !self.follow()? {
                return outcome;
            }
        }
    }

    /// Adds a key to the present tables, and makes room if that needs no waiting.
    pub(super) fn add_here(&mut self, key: &[u8], how: Adding) -> Result<bool> {
        let mut answer = [false];
        loop {
            let Progress { done, outcome } =
                self.calls.add_each(Items::Bytes(&[key]), how, &mut answer);
            if done == 1 {
                return self.check_intact().map(|()| answer[0]);
            }
            outcome.and_then(|()| self.find_room())?;
        }
    }
}
