//! Filling a successor while the filter stays in use. Keys that are added meanwhile reach both.

use std::mem;
use std::path::PathBuf;

use super::{Filter, Place};
use crate::error::{Error, Result, require};
use crate::file::{Opened, Successor};
use crate::format::Rebuild;
use crate::kind::{Adding, Repeats};
use crate::machine::{Stop, disk, memory};
use crate::plan::{OnFull, Reshape};

/// A look at whether the rebuilder lives costs about as much as twenty adds.
const ADDS_PER_LOOK: u32 = 1024;

/// The keys that a filter in memory has yet to pass on to its successor.
#[derive(Default)]
pub(super) struct Journal {
    bytes: Vec<u8>,
    /// Where each key ends.
    keys: Vec<(usize, Repeats)>,
    passed: usize,
}

impl Journal {
    pub fn reserve(&mut self, key: &[u8]) -> Result<()> {
        memory::reserve(&mut self.bytes, key.len())?;
        memory::reserve(&mut self.keys, 1)
    }

    pub fn push(&mut self, key: &[u8], repeats: Repeats) {
        self.bytes.extend(key);
        self.keys.push((self.bytes.len(), repeats));
    }
}

impl Filter {
    #[inline(always)]
    pub fn is_rebuilding(&self) -> bool {
        matches!(self.place, Place::Journaled(_)) || self.rebuild_state() != Rebuild::None
    }

    #[inline(always)]
    pub(super) fn rebuild_state(&self) -> Rebuild {
        self.link()
            .map_or(Rebuild::None, |link| link.view.header.state.rebuild)
    }

    /// Where the successor of a file that is open for writing has to go.
    pub fn path(&self) -> Result<PathBuf> {
        let origin = self.origin().filter(|origin| origin.writable);
        origin.map(|it| it.path.clone()).ok_or(Error::ReadOnly)
    }

    /// From here on, each add reaches the successor too. For a file, that has to exist.
    pub fn begin_rebuild(&mut self, stop: &Stop) -> Result<()> {
        if !self.is_mapped() {
            self.place = Place::Journaled(Box::default());
            return Ok(());
        }
        self.get_ready(stop)?;
        let turn = self.take_turn()?;
        self.check_only_name()?;
        // A dead rebuilder may have left the state as it is wanted, and everyone must see a change.
        for rebuild in [Rebuild::None, Rebuild::Filling] {
            self.publish(&turn, &Reshape::of(self.plan_with_time(true)), rebuild)?;
        }
        Ok(())
    }

    /// For a file, the successor has to be gone.
    pub fn abandon_rebuild(&mut self, stop: &Stop) -> Result<()> {
        if !self.is_mapped() {
            self.place = Place::Memory;
        }
        self.get_ready(stop)
    }

    /// Gives a successor in memory the keys that it has not had yet.
    pub fn pass_keys_to(&mut self, fresh: &mut Self) -> Result<()> {
        fresh.tick_with(self);
        let Place::Journaled(journal) = &mut self.place else {
            return Ok(());
        };
        while let Some(&(end, repeats)) = journal.keys.get(journal.passed) {
            let start = journal
                .passed
                .checked_sub(1)
                .map_or(0, |at| journal.keys[at].0);
            fresh.make_room_if_allowed()?;
            fresh.insist(&journal.bytes[start..end], repeats)?;
            journal.passed += 1;
        }
        journal.bytes.clear();
        journal.keys.clear();
        journal.passed = 0;
        Ok(())
    }

    /// Becomes `fresh`, and returns the filter that it was. `before` is its `on_full` at the start.
    pub fn finish_rebuild_in_memory(&mut self, mut fresh: Self, before: OnFull) -> Result<Self> {
        let choice = self.choice_since(before);
        choice.map_or(Ok(()), |it| fresh.set_on_full(it, &Stop::default()))?;
        self.pass_keys_to(&mut fresh)?;
        fresh.check_not_overfull()?;
        self.make_way_for(fresh)
    }

    /// The rename is the moment of the switch. A state that tells everyone to watch for it comes
    /// first, so if this stops at any point, all processes are on one file: the old or the new.
    pub fn finish_rebuild(
        &mut self,
        successor: &Successor,
        before: OnFull,
        stop: &Stop,
    ) -> Result<()> {
        self.get_ready(stop)?;
        let turn = self.take_turn()?;
        self.check_only_name()?;
        let unseen = "a process that shares the filter cannot see into its folder, and so gave up \
                      the rebuild; share the whole folder with it";
        require(self.is_rebuilding(), Error::Unsupported(unseen))?;
        let choice = self.choice_since(before);
        if let Some(next) = self.next()? {
            next.follow()?;
            choice.map_or(Ok(()), |it| next.set_on_full(it, stop))?;
            next.check_not_overfull()?;
        }
        self.publish(
            &turn,
            &Reshape::of(self.plan_with_time(true)),
            Rebuild::Switching,
        )?;
        successor.replace()?;
        drop(turn);
        disk::sync_folder_of(successor.path())
    }

    /// The `on_full` that someone has chosen during the rebuild.
    fn choice_since(&self, before: OnFull) -> Option<OnFull> {
        Some(self.params().on_full()).filter(|&now| now != before)
    }

    /// Those who use the file by another name would stay behind.
    fn check_only_name(&self) -> Result<()> {
        let file = &self.link().ok_or(Error::ReadOnly)?.view.file;
        require(file.has_its_path()?, Error::Unlinked)?;
        let linked = "a filter's file cannot be rebuilt while it has other hard links; remove them";
        require(file.names()? == 1, Error::Unsupported(linked))
    }

    pub(super) fn has_lost_rebuilder(&self) -> Result<bool> {
        let Some(link) = self.link().filter(|_| self.is_rebuilding()) else {
            return Ok(false);
        };
        if Successor::is_being_filled(&self.path()?)? {
            return Ok(false);
        }
        // The file may have been switched a moment ago, or be rebuilt under a name that it has got since.
        let has_path = link.view.file.has_its_path()?;
        let has_news = link.view.is_outdated() || link.view.is_replaced()?;
        require(
            has_path,
            if has_news {
                Error::Unready
            } else {
                Error::Gone
            },
        )
        .map(|()| true)
    }

    /// The successor goes first, and the old file decides. After the switch, only a caller that has
    /// won in the successor goes on to the old file. So a key has one winner across the switch.
    pub(super) fn add_to_both(&mut self, key: &[u8], how: Adding) -> Result<bool> {
        self.check_rebuild_goes_on()?;
        if !how.past_limit && !self.kind().has_room() {
            match self.find_room() {
                Err(Error::Full { .. }) if self.contains(key)? => {}
                outcome => outcome?,
            }
        }
        if let Some(next) = self.next()? {
            next.follow()?;
            next.make_room_if_allowed()?;
        }
        let in_next = self.add_to_next(key, how.repeats)?;
        if in_next != Some(true) && self.is_replaced()? {
            return in_next.ok_or(Error::Unready);
        }
        let won = loop {
            match self.add_here(key, insisting(how.repeats)) {
                Err(Error::Unready) if self.follow()? => {}
                outcome => break outcome?,
            }
        };
        let has_reached_next = self.link().is_some_and(|link| link.next.is_some());
        let won = self.confirm(key, won)?;
        match has_reached_next && self.link().is_some_and(|link| link.next.is_some()) {
            true => Ok(won),
            false => self.pass_on_late(key, how.repeats, won),
        }
    }

    /// For a key that went into the file just as a rebuild began.
    pub(super) fn pass_on_late(&mut self, key: &[u8], repeats: Repeats, won: bool) -> Result<bool> {
        if !self.is_rebuilding() {
            return Ok(won);
        }
        let in_next = self.add_to_next(key, repeats)?;
        match self.is_replaced()? {
            true => in_next.map(|new| won && new).ok_or(Error::Unready),
            false => Ok(won),
        }
    }

    /// Tells whether the key was new there, or `None` if the successor is gone.
    fn add_to_next(&mut self, key: &[u8], repeats: Repeats) -> Result<Option<bool>> {
        let new = self
            .next()?
            .map(|next| next.insist(key, repeats))
            .transpose()?;
        self.follow()?;
        Ok(new.filter(|_| self.link().is_some_and(|link| link.next.is_some())))
    }

    fn check_rebuild_goes_on(&mut self) -> Result<()> {
        let link = self.link_mut().expect("only a file has a state");
        link.view.check_writable()?;
        require(!link.view.is_replaced()?, Error::Unready)?;
        let left = mem::replace(&mut link.adds_until_look, 0);
        require(left > 0 || !self.has_lost_rebuilder()?, Error::Unready)?;
        let link = self.link_mut().expect("the place stays");
        link.adds_until_look = left.checked_sub(1).unwrap_or(ADDS_PER_LOOK);
        Ok(())
    }

    /// The successor's filter, or `None` if its file is gone.
    fn next(&mut self) -> Result<Option<&mut Self>> {
        while let Some(link) = self
            .link()
            .filter(|it| it.next.is_none() && self.is_rebuilding())
        {
            let origin = link.view.file.origin.clone();
            let opened = match Opened::successor(&origin.next_path(), origin, &Stop::default()) {
                Err(Error::Gone | Error::Busy) => None,
                outcome => Some(outcome?),
            };
            // Only the state can tell that the file was this rebuild's, and not a later one's.
            if self.follow()? {
                continue;
            }
            let Some(opened) = opened.filter(|_| self.is_replaced() == Ok(false)) else {
                return Ok(None);
            };
            let next = self.heir(opened)?;
            self.link_mut().expect("the place stays").next = Some(next);
        }
        self.link()
            .and_then(|link| link.next.as_ref())
            .inspect(|next| next.tick_with(self));
        Ok(self.link_mut().and_then(|link| link.next.as_mut()))
    }

    /// A full successor takes others' keys all the same, and it is the rebuild that fails.
    fn make_room_if_allowed(&mut self) -> Result<()> {
        match self.kind().has_room() {
            true => Ok(()),
            false => (self.find_room()).or_else(|it| require(matches!(it, Error::Full { .. }), it)),
        }
    }

    fn insist(&mut self, key: &[u8], repeats: Repeats) -> Result<bool> {
        self.add_as(key, insisting(repeats))
    }

    fn check_not_overfull(&self) -> Result<()> {
        let (plan, used) = (self.plan(), self.used()?);
        let way_out =
            "keys that were added meanwhile did not fit, so rebuild it with a larger capacity";
        require(!plan.is_overfull(&used), plan.params.full(way_out))
    }
}

fn insisting(repeats: Repeats) -> Adding {
    let past_limit = true;
    Adding {
        repeats,
        past_limit,
    }
}
