//! One array of cells: a shape and a limit, joined to a store.

use super::{Cells, Memory, Store, count_gain};
use crate::Result;
use crate::config::{Config, Limit, TableSpec};
use crate::hash::Digest;
use crate::layout::{Layout, Shape};
use crate::machine::{Cpu, Stop};

pub struct Table<S: ?Sized> {
    pub shape: Shape,
    pub limit: Limit,
    pub period: i64,
    pub store: S,
}

impl<S: Cells + ?Sized> Table<S> {
    #[inline(always)]
    pub fn has_room(&self, past_limit: bool) -> bool {
        !self.store.has_passed(self.limit) || past_limit
    }
}

impl Table<dyn Cells> {
    pub fn has_room_for(&self, other: &Memory, stop: &Stop) -> Result<bool> {
        let fits = |more| self.limit.has_room(&self.shape, self.store.used(), more);
        Ok(fits(other.used) || fits(count_gain(self.shape.cell(), &self.store, other, stop)?))
    }
}

impl<S: Store> Table<S> {
    pub fn each_of(config: &Config, stores: Vec<S>) -> Vec<Self> {
        let table = |(spec, store): (&TableSpec, S)| Self {
            shape: spec.shape,
            limit: config.limit_of(spec),
            period: spec.period,
            store,
        };
        config.tables().iter().zip(stores).map(table).collect()
    }

    #[inline(always)]
    pub fn prefetch(&self, digest: Digest) {
        self.shape.prefetch(&self.store, digest);
    }

    #[inline(always)]
    pub fn contains(&self, cpu: Cpu, digest: Digest) -> bool {
        self.shape.check(cpu, &self.store, digest)
    }

    /// The answer of a full table to an add: not new if it has the key, and otherwise none.
    #[cold]
    #[inline(never)]
    pub fn refuse<L: Layout>(&self, layout: &L, key: L::Key<'_>) -> Option<bool> {
        (layout.check(Cpu::PORTABLE, &self.store, key)).then_some(false)
    }
}
