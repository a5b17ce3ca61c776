//! One array of cells: a shape and a limit, joined to a store.

use super::Store;
use crate::Result;
use crate::hash::Digest;
use crate::layout::Layout;
use crate::machine::Cpu;
use crate::plan::{Limit, TableSpec};

pub struct Table<S: ?Sized> {
    pub spec: TableSpec,
    pub store: S,
}

impl<S: Store> Table<S> {
    pub fn each_of(specs: &[TableSpec], stores: Vec<S>) -> Vec<Self> {
        let table = |(&spec, store)| Self { spec, store };
        specs.iter().zip(stores).map(table).collect()
    }

    #[inline(always)]
    pub fn prefetch(&self, digest: Digest) {
        self.spec.shape.prefetch(&self.store, digest);
    }

    #[inline(always)]
    pub fn contains(&self, cpu: Cpu, digest: Digest) -> bool {
        self.spec.shape.check(cpu, &self.store, digest)
    }

    /// Tells whether the key was new. `None` if it is new and the table is full.
    #[inline(always)]
    pub fn add(&mut self, cpu: Cpu, digest: Digest) -> Result<Option<bool>> {
        let TableSpec { shape, limit, .. } = &self.spec;
        add(&mut self.store, *limit, cpu, shape, digest)
    }

    /// As `add`, with a layout that was chosen for the table's shape and hash.
    #[inline(always)]
    pub fn add_by<L: Layout>(
        &mut self,
        cpu: Cpu,
        layout: &L,
        key: L::Key<'_>,
    ) -> Result<Option<bool>> {
        add(&mut self.store, self.spec.limit, cpu, layout, key)
    }
}

#[inline(always)]
fn add<L: Layout>(
    store: &mut impl Store,
    limit: Limit,
    cpu: Cpu,
    layout: &L,
    key: L::Key<'_>,
) -> Result<Option<bool>> {
    store.check_writable()?;
    if store.has_passed(limit) {
        return Ok(add_when_full(store, layout, key));
    }
    Ok(Some(store.mark(cpu, layout, key)))
}

#[cold]
#[inline(never)]
fn add_when_full<L: Layout>(store: &impl Store, layout: &L, key: L::Key<'_>) -> Option<bool> {
    layout.check(Cpu::PORTABLE, store, key).then_some(false)
}
