//! A filter that can delete: one table of counters.

use super::{Kind, PerKey, Repeats, UsesKind, is_sized_and_plain};
use crate::Result;
use crate::hash::Digest;
use crate::layout::Cell;
use crate::machine::Cpu;
use crate::plan::{Blueprint, Plan};
use crate::store::{Cells, Counters, Table};

pub static BLUEPRINT: Blueprint = Blueprint {
    name: "counting",
    code: 3,
    cell: Cell::Counter,
    has_window: false,
    combines: false,
    start: |promise| Ok((vec![promise.table(Cell::Counter)?], 0)),
    accepts: |plan| is_sized_and_plain(plan) && plan.tables.len() == 1,
};

pub struct Counting<S> {
    table: Table<S>,
}

pub fn assemble<S: Counters, U: UsesKind>(plan: &Plan, stores: Vec<S>, user: U) -> U::Output {
    let table = Table::each_of(&plan.tables, stores).remove(0);
    user.take(Counting { table })
}

impl<S: Counters> Counting<S> {
    #[inline(always)]
    fn least_counter(&self, digest: Digest) -> u64 {
        let Table { spec, store } = &self.table;
        spec.shape.least_counter(store, digest)
    }
}

impl<S: Counters> PerKey for Counting<S> {
    type Key<'a> = Digest;

    #[inline(always)]
    fn prefetch(&self, digest: Digest) {
        self.table.prefetch(digest);
    }

    #[inline(always)]
    fn contains(&self, _: Cpu, digest: Digest) -> bool {
        self.least_counter(digest) > 0
    }

    #[inline(always)]
    fn add(&mut self, cpu: Cpu, digest: Digest, repeats: Repeats) -> Result<Option<bool>> {
        self.table.store.check_writable()?;
        let full = self.table.store.has_passed(self.table.spec.limit);
        if full || repeats == Repeats::Ignore {
            match self.contains(cpu, digest) {
                true if repeats == Repeats::Ignore => return Ok(Some(false)),
                false if full => return Ok(None),
                _ => {}
            }
        }
        let Table { spec, store } = &mut self.table;
        Ok(Some(store.raise(cpu, &spec.shape, digest)))
    }

    #[inline(always)]
    fn check_intact(&self) -> Result<()> {
        self.table.store.check_intact()
    }
}

impl<S: Counters> Kind for Counting<S> {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>> {
        (index == 0).then_some(&self.table)
    }

    fn clear(&mut self) -> Result<()> {
        self.table.store.clear(&self.table.spec.shape)
    }

    fn count(&self, digest: Digest) -> Result<u64> {
        let count = self.least_counter(digest);
        self.check_intact().map(|()| count)
    }

    fn delete(&mut self, digest: Digest) -> Result<bool> {
        self.table.store.check_writable()?;
        let present = self.count(digest)? > 0;
        if present {
            self.table.store.lower(&self.table.spec.shape, digest);
        }
        Ok(present)
    }
}
