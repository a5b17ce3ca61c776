//! A filter that grows (Almeida et al., 2007): layers of doubling size, whose error rates
//! form a geometric series that sums to the promised one. New keys go to the newest layer.

use super::{Kind, PerKey, Repeats, UsesKind, is_sized_and_plain};
use crate::Result;
use crate::hash::Digest;
use crate::layout::{Cell, sizing};
use crate::machine::Cpu;
use crate::plan::{Blueprint, Limit, Plan, Promise, TableSpec};
use crate::store::{Cells, Growable, Table};

/// Each layer's rate over that of the one before. Near 1, the first layers are large;
/// far from it, the later ones are.
const TIGHTENING: f64 = 0.85;

/// Growth goes on from at least this many keys, as every layer costs each key a probe.
const LEAST_BASE: u64 = 512;

/// A filter outgrows any machine long before this.
const MAX_LAYERS: usize = 64;

pub static BLUEPRINT: Blueprint = Blueprint {
    name: "scalable",
    code: 2,
    cell: Cell::Bit,
    has_window: false,
    combines: false,
    start: |promise| Ok((vec![layer(promise, 0)?], 0)),
    accepts: |plan| is_sized_and_plain(plan) && plan.tables.len() <= MAX_LAYERS,
};

fn layer(promise: Promise, index: usize) -> Result<TableSpec> {
    let capacity = match index {
        0 => promise.capacity,
        _ => (promise.capacity.max(LEAST_BASE)).saturating_mul(2_u64.saturating_pow(index as u32)),
    };
    let rate = promise.error_rate * (1.0 - TIGHTENING) * TIGHTENING.powi(index as i32);
    let shape = sizing::shape_for(Cell::Bit, capacity, rate)?;
    let limit = Limit::for_rate(&shape, rate * sizing::AIM);
    Ok(TableSpec::new(shape, limit))
}

pub struct Scalable<S> {
    promise: Promise,
    /// Oldest first, and never empty.
    layers: Vec<Table<S>>,
}

pub fn assemble<S: Growable, U: UsesKind>(plan: &Plan, stores: Vec<S>, user: U) -> U::Output {
    user.take(Scalable {
        promise: plan.params.promise.expect("the blueprint asks for one"),
        layers: Table::each_of(&plan.tables, stores),
    })
}

#[inline(always)]
fn any_contains(layers: &[Table<impl Growable>], cpu: Cpu, digest: Digest) -> bool {
    // The newer layers hold most of the keys.
    for layer in layers.iter().rev() {
        if layer.contains(cpu, digest) {
            return true;
        }
    }
    false
}

impl<S: Growable> PerKey for Scalable<S> {
    type Key<'a> = Digest;

    #[inline(always)]
    fn prefetch(&self, digest: Digest) {
        if let Some((newest, older)) = self.layers.split_last() {
            newest.prefetch(digest);
            for layer in older {
                layer.spec.shape.prefetch_first(&layer.store, digest);
            }
        }
    }

    #[inline(always)]
    fn contains(&self, cpu: Cpu, digest: Digest) -> bool {
        any_contains(&self.layers, cpu, digest)
    }

    #[inline(always)]
    fn add(&mut self, cpu: Cpu, digest: Digest, _: Repeats) -> Result<Option<bool>> {
        let newest = self.layers.len() - 1;
        if any_contains(&self.layers[..newest], cpu, digest) {
            return Ok(Some(false));
        }
        self.layers[newest].add(cpu, digest)
    }

    #[inline(always)]
    fn check_intact(&self) -> Result<()> {
        self.layers[0].store.check_intact()
    }
}

impl<S: Growable> Kind for Scalable<S> {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>> {
        Some(self.layers.get(index)?)
    }

    fn clear(&mut self) -> Result<()> {
        self.layers.truncate(1);
        let Table { spec, store } = &mut self.layers[0];
        store.clear(&spec.shape)
    }

    fn make_room(&mut self) -> Result<bool> {
        let spec = layer(self.promise, self.layers.len())?;
        let held = self.layers.iter().map(|it| it.spec.shape.bytes()).sum();
        let store = self.layers[0].store.add_table(&spec.shape, held)?;
        self.layers.push(Table { spec, store });
        Ok(true)
    }
}
