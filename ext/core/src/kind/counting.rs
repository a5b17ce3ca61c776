//! A filter that can delete: one table of counters.

use super::{Adding, Kind, PerKey, UsesKind};
use crate::Result;
use crate::config::{Config, Feature, KindDescriptor, OnFull};
use crate::hash::Digest;
use crate::layout::Cell;
use crate::machine::Cpu;
use crate::store::{Cells, Store, Table};

pub static DESCRIPTOR: KindDescriptor = KindDescriptor {
    name: "counting",
    code: 3,
    cell: Cell::Counter,
    accepts: |config| config.params.target.is_some() && (KindDescriptor::READ_ONLY.accepts)(config),
    features: Feature::ALL,
    on_full: &[OnFull::Raise, OnFull::Continue],
    first_tables: |target| Ok(vec![target.table(Cell::Counter)?]),
    make_room: |config| {
        Err((config.params).full("delete keys, or rebuild it with a larger capacity"))
    },
    ..KindDescriptor::READ_ONLY
};

pub struct Counting<S> {
    table: Table<S>,
}

pub fn assemble<S: Store, U: UsesKind>(
    _: &Config,
    mut tables: Vec<Table<S>>,
    user: U,
) -> U::Output {
    let table = tables.remove(0);
    user.take(Counting { table })
}

impl<S: Store> PerKey for Counting<S> {
    type Key<'a> = Digest;
    type Store = S;

    #[inline(always)]
    fn store(&self) -> &S {
        &self.table.store
    }

    #[inline(always)]
    fn prefetch(&self, digest: Digest) {
        self.table.prefetch(digest);
    }

    #[inline(always)]
    fn contains(&self, cpu: Cpu, digest: Digest) -> bool {
        self.table.shape.least_counter(cpu, self.store(), digest) > 0
    }

    #[inline(always)]
    fn add(&mut self, cpu: Cpu, digest: Digest, how: Adding) -> Option<bool> {
        let full = !self.has_room(how.past_limit);
        if full || how.only_if_new {
            match self.contains(cpu, digest) {
                true if how.only_if_new => return Some(false),
                false if full => return None,
                _ => {}
            }
        }
        Some(self.table.store.increment(cpu, &self.table.shape, digest))
    }

    #[inline(always)]
    fn adds_present_keys(&self, how: Adding) -> bool {
        !how.only_if_new
    }

    #[inline(always)]
    fn has_room(&self, past_limit: bool) -> bool {
        self.table.has_room(past_limit)
    }

    #[inline(always)]
    fn insert(&mut self, cpu: Cpu, digest: Digest) {
        self.table.store.increment(cpu, &self.table.shape, digest);
    }

    fn retract(&mut self, cpu: Cpu, digest: Digest) {
        self.table.store.decrement(cpu, &self.table.shape, digest);
    }

    #[inline(always)]
    fn count(&self, cpu: Cpu, digest: Digest) -> Result<u64> {
        Ok(self.table.shape.least_counter(cpu, self.store(), digest))
    }

    #[inline(always)]
    fn delete(&mut self, cpu: Cpu, digest: Digest) -> Result<bool> {
        Ok(self.table.store.decrement(cpu, &self.table.shape, digest))
    }
}

impl<S: Store> Kind for Counting<S> {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>> {
        (index == 0).then_some(&self.table)
    }

    fn table_mut(&mut self, _: usize) -> &mut Table<dyn Cells> {
        &mut self.table
    }
}
