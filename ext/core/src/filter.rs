//! A filter of any kind, and its calls for one key.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::Result;
use crate::cpu::accelerated;
use crate::hash::{Digest, Hash};
use crate::kinds::{Rules, with_rules};
use crate::params::{Kind, Params};
use crate::plan::Plan;
use crate::shape::{Crc32Positions, GivenPositions};
use crate::storage::Storage;
use crate::table::Table;

pub struct Filter {
    pub(crate) params: Params,
    /// Never empty.
    pub(crate) tables: Vec<Table>,
    /// Atomic because queries, which may run in parallel, also move time forward.
    pub(crate) latest_period: AtomicI64,
}

/// What adding a key that is present does. Only a counting filter can tell the difference.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeats {
    Count,
    Ignore,
}

impl Filter {
    pub fn empty(plan: &Plan) -> Result<Self> {
        let tables = plan.tables.iter().map(|&spec| Table::empty(spec));
        Ok(Self::from_tables(plan, tables.collect::<Result<_>>()?))
    }

    pub(crate) fn from_tables(plan: &Plan, tables: Vec<Table>) -> Self {
        Self {
            params: plan.params,
            tables,
            latest_period: plan.latest_period.into(),
        }
    }

    #[inline(always)]
    pub fn params(&self) -> &Params {
        &self.params
    }

    pub fn plan(&self) -> Plan {
        Plan {
            params: self.params,
            tables: self.tables.iter().map(|table| table.spec).collect(),
            latest_period: self.latest_period.load(Relaxed),
        }
    }

    /// Changes when a scalable filter grows.
    #[inline(always)]
    pub fn table_count(&self) -> usize {
        self.tables.len()
    }

    /// The memory that the cells take in this process alone, so none for a mapped file.
    pub fn private_bytes(&self) -> u64 {
        let bytes = |table: &Table| match table.storage {
            Storage::Private(_) => table.spec.shape.bytes(),
            Storage::Shared(_) => 0,
        };
        self.tables.iter().map(bytes).sum()
    }

    #[inline(always)]
    pub fn contains(&self, key: &[u8]) -> bool {
        let seed = self.params.seed;
        match self.params.hash {
            Hash::Xxh3 => with_rules!(self.params.kind, R => accelerated(
                #[inline(always)]
                || R::contains(self, Digest::of(key, seed))
            )),
            Hash::Crc32 => accelerated(|| self.tables[0].contains(Crc32Positions { key, seed })),
            Hash::Given => accelerated(|| self.tables[0].contains(GivenPositions(key))),
        }
    }

    /// Returns whether the key was new.
    #[inline(always)]
    pub fn add(&mut self, key: &[u8], repeats: Repeats) -> Result<bool> {
        let seed = self.params.seed;
        match self.params.hash {
            Hash::Xxh3 => with_rules!(self.params.kind, R => accelerated(
                #[inline(always)]
                || R::add(self, Digest::of(key, seed), repeats)
            )),
            Hash::Crc32 => accelerated(|| self.insert_into(0, Crc32Positions { key, seed })),
            Hash::Given => accelerated(|| self.insert_into(0, GivenPositions(key))),
        }
    }

    #[inline(always)]
    pub(crate) fn insert_into(
        &mut self,
        table: usize,
        key: impl crate::shape::Positions,
    ) -> Result<bool> {
        self.tables[table].insert(key, || self.params.full())
    }

    pub fn clear(&mut self) -> Result<()> {
        if self.params.kind == Kind::Scalable {
            self.tables.truncate(1);
        }
        self.tables.iter_mut().try_for_each(Table::clear)
    }
}
