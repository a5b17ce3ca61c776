//! Changing a filter's shape, in memory or in its file.
//!
//! In memory an add makes its own room. In a file that may wait for the disk or for the lock, so
//! the add is `Unready`, and its caller runs `upkeep` where waiting does no harm.

use super::Filter;
use crate::error::{Error, Result, require};
use crate::file::{Successor, reshaping};
use crate::format::Rebuild;
use crate::layout::Shape;
use crate::machine::locks::MigrationLock;
use crate::machine::{Stop, memory};
use crate::plan::{OnFull, Plan, Reshape, Source};
use crate::store::Memory;

impl Filter {
    /// Does whatever a call that was `Unready` needs.
    pub fn upkeep(&mut self, stop: &Stop) -> Result<()> {
        self.get_ready(stop)?;
        if let Some(next) = self.link_mut().and_then(|link| link.next.as_mut()) {
            next.tick();
            next.upkeep(stop)?;
        }
        if self.link().is_some_and(|it| it.wants_room) {
            self.make_room()?;
            // Only now, or a caller that retries after a failure would never hear of the next one.
            self.link_mut().expect("the place stays").wants_room = false;
        }
        Ok(())
    }

    fn make_room(&mut self) -> Result<()> {
        if self.calls.has_room() {
            return Ok(());
        }
        let made = self.reshape_if(|filter| {
            let is_due = !filter.calls.has_room();
            is_due
                .then(|| filter.plan_with_time(true).make_room())
                .transpose()
        });
        // The next add says so, if its key is new.
        made.or_else(|error| require(matches!(error, Error::Full { .. }), error))
    }

    /// Lets a file be written: checks it, lifts its seal, and mends what a dead process left.
    pub fn get_ready(&mut self, stop: &Stop) -> Result<()> {
        self.catch_up(stop)?;
        if !self.is_mapped() {
            return Ok(());
        }
        let writer = self.writer().ok_or(Error::ReadOnly)?;
        writer.keep_lock()?;
        self.follow()?;
        writer.prepare(&self.link().expect("the place stays").view, stop)?;
        self.follow()?;
        let lacks_anchor = self.timeline().is_some_and(|it| it.lacks_anchor());
        if self.is_changing() || lacks_anchor || self.has_lost_rebuilder()? {
            let lock = self.lock()?;
            let over = self.is_rebuilding() && Successor::clear_away(&self.path()?)?;
            let rebuild = if over {
                Rebuild::None
            } else {
                self.rebuild_state()
            };
            self.publish(&lock, &Reshape::of(self.plan_with_time(true)), rebuild)?;
        }
        Ok(())
    }

    fn is_changing(&self) -> bool {
        self.link().is_some_and(|it| it.view.header.state.changing)
    }

    pub fn set_on_full(&mut self, on_full: OnFull, stop: &Stop) -> Result<()> {
        self.get_ready(stop)?;
        self.reshape(|filter| Reshape::of(filter.plan_with_time(true)).with_on_full(on_full))
    }

    /// If it stops, the filter has its old shape, and some or all of its keys are gone.
    pub fn clear(&mut self, stop: &Stop) -> Result<()> {
        self.get_ready(stop)?;
        self.calls.barrier();
        for index in 0..self.plan.kind.lasting {
            let table = self.calls.kind_mut().table_mut(index);
            table.store.clear(&table.shape)?;
        }
        self.reshape(|filter| {
            if let Some(timeline) = filter.timeline_mut() {
                timeline.restart();
            }
            Ok(Reshape::of(filter.plan_with_time(true)).cleared())
        })
    }

    /// For an add that has found no room.
    pub(super) fn find_room(&mut self) -> Result<()> {
        let change = self.plan_with_time(true).make_room()?;
        let Some(link) = self.link_mut() else {
            return self.reshape_memory(change);
        };
        link.wants_room = true;
        Err(Error::Unready)
    }

    /// `decide` sees the latest shape, and no other process changes that until this is done.
    pub(super) fn reshape(
        &mut self,
        decide: impl FnOnce(&mut Self) -> Result<Reshape>,
    ) -> Result<()> {
        self.reshape_if(|filter| decide(filter).map(Some))
    }

    fn reshape_if(
        &mut self,
        decide: impl FnOnce(&mut Self) -> Result<Option<Reshape>>,
    ) -> Result<()> {
        let lock = self.is_mapped().then(|| self.lock()).transpose()?;
        match (decide(self)?, lock) {
            (None, _) => Ok(()),
            (Some(change), None) => self.reshape_memory(change),
            (Some(change), Some(lock)) => self.publish(&lock, &change, self.rebuild_state()),
        }
    }

    pub(super) fn lock(&mut self) -> Result<MigrationLock> {
        let lock = self.link().ok_or(Error::ReadOnly)?.view.file.lock()?;
        self.follow()?;
        require(!self.is_replaced()?, Error::Unready).map(|()| lock)
    }

    pub(super) fn publish(
        &mut self,
        lock: &MigrationLock,
        change: &Reshape,
        rebuild: Rebuild,
    ) -> Result<()> {
        // A dead process's key must not start its life in a later period.
        self.calls.barrier();
        let view = &self.link().ok_or(Error::ReadOnly)?.view;
        reshaping::apply(view, lock, change, rebuild)?;
        self.follow().map(drop)
    }

    fn reshape_memory(&mut self, change: Reshape) -> Result<()> {
        if change.new_tables() > 0 {
            memory::check_fits(change.plan.bytes())?;
        }
        let kept = change.sources.len() - change.new_tables();
        let Reshape { plan, sources } = change;
        self.epoch += u64::from(kept < self.plan.tables().len());
        let stores = self.stores_for(&plan, &sources)?;
        self.take_tables(Self::in_memory(plan, stores, self.cpu))
    }

    fn stores_for(&mut self, plan: &Plan, sources: &[Source]) -> Result<Vec<Memory>> {
        let store = |(shape, source): (&Shape, &Source)| {
            let (Source::Kept(index) | Source::Emptied(index)) = *source else {
                return Memory::zeroed(shape.words());
            };
            let store = &mut self.calls.kind_mut().table_mut(index).store;
            if matches!(source, Source::Emptied(_)) {
                store.clear(shape)?;
            }
            // SAFETY: the caller drops either these or the old tables, and uses neither before that.
            Ok(unsafe { store.as_memory().expect("it is in memory").alias() })
        };
        plan.shapes().zip(sources).map(store).collect()
    }
}
