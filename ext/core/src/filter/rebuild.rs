//! Filling a replacement while the filter stays in use. Keys that are added meanwhile reach both.

use std::mem;
use std::path::PathBuf;

use super::{Filter, Place};
use crate::Retry;
use crate::config::{Feature, Migration, OnFull};
use crate::error::{Error, Result, require};
use crate::file::{Opened, ReplacementFile};
use crate::format::Rebuild;
use crate::kind::Adding;
use crate::layout::Cell;
use crate::machine::{Stop, disk, memory};

/// The keys that a filter in memory has yet to pass on to its replacement.
#[derive(Default)]
pub(super) struct Journal {
    bytes: Vec<u8>,
    /// Where each key ends, and whether it is to be added only if it is new.
    keys: Vec<(usize, bool)>,
    passed: usize,
}

impl Journal {
    pub fn reserve(&mut self, key: &[u8]) -> Result<()> {
        memory::reserve(&mut self.bytes, key.len())?;
        memory::reserve(&mut self.keys, 1)
    }

    pub fn push(&mut self, key: &[u8], only_if_new: bool) {
        self.bytes.extend(key);
        self.keys.push((self.bytes.len(), only_if_new));
    }
}

impl Filter {
    #[inline(always)]
    pub fn is_rebuilding(&self) -> bool {
        matches!(self.place, Place::Journaled(_)) || self.rebuild_state() != Rebuild::None
    }

    #[inline(always)]
    pub(super) fn rebuild_state(&self) -> Rebuild {
        self.backing()
            .map_or(Rebuild::None, |backing| backing.view.header.state.rebuild)
    }

    /// Where the replacement of a file that is open for writing has to go.
    pub fn path(&self) -> Result<PathBuf> {
        let origin = self.origin().filter(|origin| origin.writable);
        origin.map(|it| it.path.clone()).ok_or(Error::ReadOnly)
    }

    /// From here on, each add reaches the replacement too. For a file, that has to exist.
    pub fn begin_rebuild(&mut self, stop: &Stop) -> Result<()> {
        self.config.kind.require(Feature::Add)?;
        if !self.is_mapped() {
            self.place = Place::Journaled(Box::default());
            return Ok(());
        }
        self.prepare_for_write(stop)?;
        let lock = self.lock()?;
        self.check_only_name()?;
        self.publish(
            &lock,
            &Migration::of(self.config_with_time(true)),
            Rebuild::Filling,
        )?;
        // Each key is now either whole in this file, where the block can see it, or goes to both.
        self.calls.barrier();
        Ok(())
    }

    /// For a file, the replacement has to be gone.
    pub fn abandon_rebuild(&mut self, stop: &Stop) -> Result<()> {
        if !self.is_mapped() {
            self.place = Place::Memory;
        }
        self.prepare_for_write(stop)
    }

    /// Gives a replacement in memory the keys that it has not had yet.
    pub fn pass_keys_to(&mut self, replacement: &mut Self) -> Result<()> {
        replacement.tick_with(self);
        let Place::Journaled(journal) = &mut self.place else {
            return Ok(());
        };
        while let Some(&(end, only_if_new)) = journal.keys.get(journal.passed) {
            let start = journal
                .passed
                .checked_sub(1)
                .map_or(0, |at| journal.keys[at].0);
            replacement.take_passed_key(&journal.bytes[start..end], only_if_new)?;
            journal.passed += 1;
        }
        journal.bytes.clear();
        journal.keys.clear();
        journal.passed = 0;
        Ok(())
    }

    /// Becomes `replacement`, and returns the filter that it was. `before` is its `on_full` at the
    /// start.
    pub fn finish_rebuild_in_memory(
        &mut self,
        mut replacement: Self,
        before: OnFull,
    ) -> Result<Self> {
        let choice = self.choice_since(before);
        choice.map_or(Ok(()), |it| replacement.set_on_full(it, &Stop::default()))?;
        self.pass_keys_to(&mut replacement)?;
        replacement.check_not_overfull()?;
        self.replace_with(replacement)
    }

    /// The rename is the moment of the switch. A state that tells everyone to watch for it comes
    /// first, so if this stops at any point, all processes are on one file: the old or the new.
    pub fn finish_rebuild(
        &mut self,
        replacement_file: &ReplacementFile,
        before: OnFull,
        stop: &Stop,
    ) -> Result<()> {
        self.prepare_for_write(stop)?;
        let lock = self.lock()?;
        self.check_only_name()?;
        let unseen = "a process that shares the filter cannot see into its folder, and so gave up \
                      the rebuild; share the whole folder with it";
        require(self.is_rebuilding(), Error::Unsupported(unseen))?;
        let choice = self.choice_since(before);
        replacement_file.check_in_place()?;
        let replacement = self.replacement()?;
        replacement.follow()?;
        choice.map_or(Ok(()), |it| replacement.set_on_full(it, stop))?;
        replacement.check_not_overfull()?;
        let unchanged = Migration::of(self.config_with_time(true));
        self.publish(&lock, &unchanged, Rebuild::Switching)?;
        replacement_file.replace()?;
        drop(lock);
        disk::sync_folder_of(replacement_file.path())
    }

    /// The `on_full` that someone has chosen during the rebuild.
    fn choice_since(&self, before: OnFull) -> Option<OnFull> {
        Some(self.params().on_full()).filter(|&now| now != before)
    }

    /// Those who use the file by another name would stay behind.
    fn check_only_name(&self) -> Result<()> {
        let file = &self.backing().ok_or(Error::ReadOnly)?.view.file;
        require(file.has_its_path()?, Error::Unlinked)?;
        let has_links =
            "a filter's file cannot be rebuilt while it has other hard links; remove them";
        require(file.names()? == 1, Error::Unsupported(has_links))
    }

    pub(super) fn has_lost_rebuilder(&self) -> Result<bool> {
        let Some(backing) = self.backing().filter(|_| self.is_rebuilding()) else {
            return Ok(false);
        };
        if ReplacementFile::is_being_filled(&self.path()?)? {
            return Ok(false);
        }
        // The file may have been switched a moment ago, or be rebuilt under a name that it has got
        // since.
        let has_path = backing.view.file.has_its_path()?;
        let has_news = backing.view.is_outdated() || backing.view.is_replaced()?;
        require(
            has_path,
            if has_news {
                Error::Retry(Retry::Stale)
            } else {
                Error::Gone
            },
        )
        .map(|()| true)
    }

    /// The replacement goes first, and the old file decides. After the switch, only a caller that has
    /// won in the replacement goes on to the old file. So a key has one winner across the switch.
    ///
    /// Whoever may win the key counts it in the replacement, and takes that back if it does not.
    pub(super) fn add_to_both(&mut self, key: &[u8], how: Adding) -> Result<bool> {
        self.check_rebuild_goes_on()?;
        let is_absent = !self.calls.contains(key).ok_or(Error::Retry(Retry::Stale))?;
        if !how.past_limit && self.calls.needs_room(key) {
            self.find_room()?;
        }
        let replacement = self.replacement()?;
        replacement.follow()?;
        let only_if_new = how.only_if_new && !is_absent;
        let won_replacement = replacement.take_passed_key(key, only_if_new)?;
        let backing = self.backing_mut().expect("the place stays");
        let is_first = take_key(&mut backing.undecided, key) || won_replacement;
        let outcome = self.decide(key, how.only_if_new, is_first);
        let is_counted = match outcome {
            Ok(won) => won || !how.only_if_new || !is_absent,
            Err(_) => only_if_new && !won_replacement,
        };
        if let Some(replacement) = self
            .backing_mut()
            .and_then(|it| it.replacement.as_mut())
            .filter(|_| !is_counted)
        {
            replacement.calls.retract(key);
        }
        outcome
    }

    /// Adds a key that is in the replacement to the old file, even if that has been replaced.
    fn decide(&mut self, key: &[u8], only_if_new: bool, is_first: bool) -> Result<bool> {
        if !is_first && self.is_replaced()? {
            // If that rebuild was given up, the add starts again.
            self.follow()?;
            return self.check_has_replacement().map(|()| false);
        }
        loop {
            match self.add_here(key, forced(only_if_new)) {
                Err(Error::Retry(Retry::Stale)) if self.follow()? => {
                    self.check_has_replacement()?
                }
                // The next try will find the key in the replacement. Counters forget it instead.
                Err(Error::Retry(Retry::Stale))
                    if is_first && self.config.kind.cell == Cell::Bit =>
                {
                    self.backing_mut()
                        .expect("the place stays")
                        .undecided
                        .push(key.into());
                    return Err(Error::Retry(Retry::Stale));
                }
                outcome => return outcome,
            }
        }
    }

    /// For a file that has been replaced, and so changes no more. Returns the keys that are won.
    pub(super) fn decide_waiting_keys(&mut self) -> Result<Vec<Vec<u8>>> {
        if self.backing().is_some_and(|it| !it.undecided.is_empty()) {
            self.follow()?;
        }
        let backing = self.backing_mut().expect("only a file is replaced");
        let (mut waiting, mut won) = (
            mem::take(&mut backing.undecided),
            mem::take(&mut backing.unreported),
        );
        waiting.retain(|key| self.add_here(key, forced(true)) == Ok(true));
        won.append(&mut waiting);
        Ok(won)
    }

    fn check_has_replacement(&self) -> Result<()> {
        require(
            self.backing().is_some_and(|it| it.replacement.is_some()),
            Retry::Stale,
        )
    }

    fn check_rebuild_goes_on(&self) -> Result<()> {
        let backing = self.backing().expect("only a file has a state");
        backing.view.check_writable()?;
        require(!backing.view.is_replaced()?, Retry::Stale)?;
        backing
            .builder
            .renew(|| require(!self.has_lost_rebuilder()?, Retry::Stale))
    }

    /// The replacement's filter. It is `Stale` if that is gone, or if the state has changed.
    fn replacement(&mut self) -> Result<&mut Self> {
        let backing = self.backing().expect("only a file has a state");
        if backing.replacement.is_none() {
            let origin = backing.view.file.origin.clone();
            let opened =
                match Opened::replacement(&origin.replacement_path(), origin, &Stop::default()) {
                    Err(Error::Gone | Error::Retry(Retry::Busy)) => {
                        return Err(Error::Retry(Retry::Stale));
                    }
                    outcome => outcome?,
                };
            let replacement = self.reopened(opened)?;
            // Only the state can tell that the file was this rebuild's, and not a later one's.
            require(!backing.view.is_outdated(), Retry::Stale)?;
            self.backing_mut().expect("the place stays").replacement = Some(replacement);
        }
        (self.backing().and_then(|it| it.replacement.as_ref()))
            .inspect(|replacement| replacement.tick_with(self));
        self.backing_mut()
            .and_then(|it| it.replacement.as_mut())
            .ok_or(Error::Retry(Retry::Stale))
    }

    /// A full replacement still takes other writers' keys. The rebuild fails for that, and not their adds.
    fn take_passed_key(&mut self, key: &[u8], only_if_new: bool) -> Result<bool> {
        if self.calls.needs_room(key) {
            (self.find_room()).or_else(|it| require(matches!(it, Error::Full { .. }), it))?;
        }
        self.add_as(key, forced(only_if_new))
    }

    fn check_not_overfull(&self) -> Result<()> {
        let (config, used) = (self.config(), self.used()?);
        let way_out =
            "keys that were added meanwhile did not fit, so rebuild it with a larger capacity";
        require(!config.is_overfull(&used), config.params.full(way_out))
    }
}

/// Returns whether the key was among them.
pub(super) fn take_key(keys: &mut Vec<Vec<u8>>, key: &[u8]) -> bool {
    let found = keys.iter().position(|it| it == key);
    found.map(|at| keys.swap_remove(at)).is_some()
}

fn forced(only_if_new: bool) -> Adding {
    let past_limit = true;
    Adding {
        only_if_new,
        past_limit,
    }
}
