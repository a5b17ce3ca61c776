//! Growth (Almeida et al., 2007): layers of doubling size, whose error rates form a geometric
//! series that stays within a budget. New keys go to the newest layer.

use super::{Adding, Kind, PerKey};
use crate::Result;
use crate::config::{Config, FULL_RATE, Limit, OnFull, TableSpec, Target};
use crate::hash::Digest;
use crate::layout::{Cell, sizing};
use crate::machine::Cpu;
use crate::store::{Cells, Store, Table};

/// Each layer's rate over that of the one before. Near 1, the first layers are large;
/// far from it, the later ones are.
const TIGHTENING: f64 = 0.85;

/// Growth goes on from at least this many keys, as every layer costs each key a probe.
const LEAST_BASE: u64 = 512;

/// A filter outgrows any machine long before this.
pub const MAX_LAYERS: usize = 64;

/// Layers whose rates sum to less than those of `target`, from number `first` of the series on.
pub struct Series {
    target: Target,
    first: usize,
}

impl Series {
    /// For a filter that is nothing but layers.
    pub fn whole(target: Target) -> Self {
        Self { target, first: 0 }
    }

    /// For the layers on top of a full table of `target`, which keep the whole under twice its rate.
    pub fn beyond(target: Target) -> Self {
        let target = target.share((1.99 - FULL_RATE) / TIGHTENING);
        Self { target, first: 1 }
    }

    /// A union may have brought in layers of a shape that was there, and they use up the budget too.
    pub fn after(&self, layers: &[TableSpec]) -> Result<TableSpec> {
        let is_first_of_shape =
            |at: &usize| layers[..*at].iter().all(|it| it.shape != layers[*at].shape);
        let index = self.first + (0..layers.len()).filter(is_first_of_shape).count();
        let capacity = match (index, self.target.capacity) {
            (0, capacity) => capacity,
            (_, capacity) => {
                (capacity.max(LEAST_BASE)).saturating_mul(2_u64.saturating_pow(index as u32))
            }
        };
        let planned = self.target.error_rate * (1.0 - TIGHTENING) * TIGHTENING.powi(index as i32);
        let rate = (self.rate_left_by(layers) * (1.0 - TIGHTENING)).clamp(planned / 1e4, planned);
        let shape = sizing::shape_for(Cell::Bit, capacity, rate)?;
        let limit = Limit::for_rate(&shape, rate * sizing::AIM);
        Ok(TableSpec::new(shape, limit))
    }

    /// Whether there would still be enough of the budget to grow on.
    pub fn can_afford(&self, layers: &[TableSpec]) -> bool {
        layers.len() < MAX_LAYERS && self.rate_left_by(layers) > self.rate_left_by(&[]) / 1000.0
    }

    fn rate_left_by(&self, layers: &[TableSpec]) -> f64 {
        let budget = self.target.error_rate * TIGHTENING.powi(self.first as i32);
        let most = |it: &TableSpec| it.limit.0.saturating_add(it.shape.k().into());
        (layers.iter()).fold(budget, |left, it| left - it.shape.rate_with(most(it)))
    }
}

/// The target of a filter that may grow, or the error of one that may not.
pub fn leave_to_grow(config: &Config) -> Result<Target> {
    let way_out = "set on_full = :grow, or rebuild it with a larger capacity";
    let target = config.params.target.filter(|it| it.on_full == OnFull::Grow);
    target.ok_or(config.params.full(way_out))
}

pub struct Chain<S> {
    /// Oldest first, and never empty.
    pub(super) layers: Vec<Table<S>>,
}

#[inline(always)]
fn any_contains(layers: &[Table<impl Store>], cpu: Cpu, digest: Digest) -> bool {
    // The newer layers hold most of the keys.
    for layer in layers.iter().rev() {
        if layer.contains(cpu, digest) {
            return true;
        }
    }
    false
}

impl<S: Store> PerKey for Chain<S> {
    type Key<'a> = Digest;
    type Store = S;

    #[inline(always)]
    fn store(&self) -> &S {
        &self.layers[0].store
    }

    #[inline(always)]
    fn prefetch(&self, digest: Digest) {
        if let Some((newest, older)) = self.layers.split_last() {
            newest.prefetch(digest);
            for layer in older {
                layer.shape.prefetch_first(&layer.store, digest);
            }
        }
    }

    #[inline(always)]
    fn contains(&self, cpu: Cpu, digest: Digest) -> bool {
        any_contains(&self.layers, cpu, digest)
    }

    #[inline(always)]
    fn add(&mut self, cpu: Cpu, digest: Digest, how: Adding) -> Option<bool> {
        let (newest, older) = self.layers.split_last_mut()?;
        if any_contains(older, cpu, digest) {
            return Some(false);
        }
        if !newest.has_room(how.past_limit) {
            return newest.refuse(&newest.shape, digest);
        }
        Some(newest.store.mark(cpu, &newest.shape, digest))
    }

    #[inline(always)]
    fn has_room(&self, past_limit: bool) -> bool {
        self.layers.last().is_some_and(|it| it.has_room(past_limit))
    }

    #[inline(always)]
    fn insert(&mut self, cpu: Cpu, digest: Digest) {
        if let Some(newest) = self.layers.last_mut() {
            newest.store.mark(cpu, &newest.shape, digest);
        }
    }
}

impl<S: Store> Kind for Chain<S> {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>> {
        Some(self.layers.get(index)?)
    }

    fn table_mut(&mut self, index: usize) -> &mut Table<dyn Cells> {
        &mut self.layers[index]
    }

    fn layers(&mut self) -> Vec<&mut Table<dyn Cells>> {
        self.layers.iter_mut().map(|it| it as _).collect()
    }
}
