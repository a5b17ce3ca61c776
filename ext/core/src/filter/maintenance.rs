//! Changing a filter's shape, in memory or in its file.
//!
//! In memory an add makes its own room. In a file that may wait for the disk or for the lock, so
//! the add stops with `NeedsRoom`, and its caller runs `maintain` where waiting does no harm.

use super::Filter;
use crate::Retry;
use crate::config::{Config, Feature, Migration, OnFull, Source};
use crate::error::{Error, Result, require};
use crate::file::{ReplacementFile, migration};
use crate::format::Rebuild;
use crate::layout::Shape;
use crate::machine::locks::MigrationLock;
use crate::machine::{Stop, memory};
use crate::store::Memory;

impl Filter {
    /// Removes the cause of a call's retry. It may wait for the disk.
    pub fn maintain(&mut self, reason: Retry, stop: &Stop) -> Result<()> {
        self.prepare_for_write(stop)?;
        let needs_room = reason == Retry::NeedsRoom;
        if let Some(replacement) = self.backing_mut().and_then(|it| it.replacement.as_mut()) {
            replacement.tick();
            replacement.prepare_for_write(stop)?;
            // Either of the two may have lacked room. If both did, the add stops once more.
            if needs_room && replacement.make_room()? {
                return Ok(());
            }
        }
        needs_room.then(|| self.make_room()).transpose().map(drop)
    }

    /// Returns whether it lacked room and now has some. A full filter is left for the next add to report.
    fn make_room(&mut self) -> Result<bool> {
        if self.calls.has_room() {
            return Ok(false);
        }
        let made = self.migrate_if(|filter| {
            let is_due = !filter.calls.has_room();
            is_due.then(|| filter.migration_for_room()).transpose()
        });
        match made {
            Err(Error::Full { .. }) => Ok(false),
            made => made.map(|()| true),
        }
    }

    /// Lets a file be written: checks it, lifts its seal, and mends what a dead process left.
    pub fn prepare_for_write(&mut self, stop: &Stop) -> Result<()> {
        self.config.kind.require(Feature::Add)?;
        self.refresh(stop)?;
        if !self.is_mapped() {
            return Ok(());
        }
        let writer = self.writer().ok_or(Error::ReadOnly)?;
        writer.keep_lock()?;
        self.follow()?;
        writer.prepare(&self.backing().expect("the place stays").view, stop)?;
        self.follow()?;
        let lacks_boot_time = self.timeline().is_some_and(|it| it.lacks_boot_time());
        if self.is_changing() || lacks_boot_time || self.has_lost_rebuilder()? {
            let lock = self.lock()?;
            let over = self.is_rebuilding() && ReplacementFile::remove_if_abandoned(&self.path()?)?;
            let rebuild = if over {
                Rebuild::None
            } else {
                self.rebuild_state()
            };
            self.publish(&lock, &Migration::of(self.config_with_time(true)), rebuild)?;
        }
        Ok(())
    }

    fn is_changing(&self) -> bool {
        self.backing()
            .is_some_and(|it| it.view.header.state.changing)
    }

    pub fn set_on_full(&mut self, on_full: OnFull, stop: &Stop) -> Result<()> {
        self.prepare_for_write(stop)?;
        self.migrate(|filter| Migration::of(filter.config_with_time(true)).with_on_full(on_full))
    }

    /// If it stops, the filter has its old shape, and some or all of its keys are gone.
    pub fn clear(&mut self, stop: &Stop) -> Result<()> {
        self.prepare_for_write(stop)?;
        self.calls.barrier();
        for index in 0..self.config.kind.base_tables {
            let table = self.calls.kind_mut().table_mut(index);
            table.store.clear(&table.shape)?;
        }
        self.migrate(|filter| {
            if let Some(timeline) = filter.timeline_mut() {
                timeline.restart();
            }
            Ok(Migration::of(filter.config_with_time(true)).cleared())
        })
    }

    /// The migration that lets a new key in now, or the error of a full filter.
    pub(crate) fn migration_for_room(&self) -> Result<Migration> {
        let mut config = self.config_with_time(true);
        let period = std::mem::replace(&mut config.period, self.config.period);
        config.make_room_in(period)
    }

    /// For an add that has found no room.
    pub(super) fn find_room(&mut self) -> Result<()> {
        let migration = self.migration_for_room()?;
        require(!self.is_mapped(), Retry::NeedsRoom)?;
        self.migrate_memory(migration)
    }

    /// `decide` sees the latest shape, and no other process changes that until this is done.
    pub(super) fn migrate(
        &mut self,
        decide: impl FnOnce(&mut Self) -> Result<Migration>,
    ) -> Result<()> {
        self.migrate_if(|filter| decide(filter).map(Some))
    }

    fn migrate_if(
        &mut self,
        decide: impl FnOnce(&mut Self) -> Result<Option<Migration>>,
    ) -> Result<()> {
        let lock = self.is_mapped().then(|| self.lock()).transpose()?;
        match (decide(self)?, lock) {
            (None, _) => Ok(()),
            (Some(change), None) => self.migrate_memory(change),
            (Some(change), Some(lock)) => self.publish(&lock, &change, self.rebuild_state()),
        }
    }

    pub(super) fn lock(&mut self) -> Result<MigrationLock> {
        let lock = self.backing().ok_or(Error::ReadOnly)?.view.file.lock()?;
        self.follow()?;
        require(!self.is_replaced()?, Retry::Stale).map(|()| lock)
    }

    pub(super) fn publish(
        &mut self,
        lock: &MigrationLock,
        change: &Migration,
        rebuild: Rebuild,
    ) -> Result<()> {
        // A dead process's key must not start its life in a later period.
        self.calls.barrier();
        let view = &self.backing().ok_or(Error::ReadOnly)?.view;
        migration::apply(view, lock, change, rebuild)?;
        self.follow().map(drop)
    }

    fn migrate_memory(&mut self, change: Migration) -> Result<()> {
        if change.new_tables() > 0 {
            memory::check_fits(change.config.bytes())?;
        }
        let kept = change.sources.len() - change.new_tables();
        let Migration { config, sources } = change;
        self.dropped_tables += u64::from(kept < self.config.tables().len());
        let stores = self.stores_for(&config, &sources)?;
        self.take_tables(Self::in_memory(config, stores, self.cpu))
    }

    fn stores_for(&mut self, config: &Config, sources: &[Source]) -> Result<Vec<Memory>> {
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
        config.shapes().zip(sources).map(store).collect()
    }
}
