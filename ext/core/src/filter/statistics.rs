//! What a filter's cells say of its keys.

use super::Filter;
use crate::Result;
use crate::config::span_ranges;
use crate::layout::{Cell, Shape};
use crate::machine::{Stop, memory};

impl Filter {
    /// The cells in use in each table. An expired table has none.
    pub fn used(&self) -> Result<Vec<u64>> {
        let order = self.probe_order();
        let used = self
            .tables()
            .map(|table| match order.is_live(table.period) {
                true => table.store.used(),
                false => 0,
            });
        let used = used.collect();
        self.check_intact().map(|()| used)
    }

    /// Whether `approximate_count` reads every cell, as it must if a key can be in several tables.
    pub fn counts_by_scanning(&self) -> bool {
        self.config.kind.has_window
    }

    /// The distinct keys. Infinite once the cells cannot tell.
    pub fn approximate_count(&self, stop: &Stop) -> Result<f64> {
        if !self.counts_by_scanning() {
            return Ok(self.config.approximate_count(&self.used()?));
        }
        let mut shapes: Vec<_> = self.config.shapes().collect();
        shapes.sort_by_key(|shape| shape.m());
        shapes.dedup();
        shapes.iter().map(|it| self.count_keys_in(it, stop)).sum()
    }

    /// The keys in the live tables of one shape. A key that is in several has the same bits in each.
    fn count_keys_in(&self, shape: &Shape, stop: &Stop) -> Result<f64> {
        let order = self.probe_order();
        let (mut used, mut union, mut scratch) = (0, Vec::new(), Vec::new());
        for range in span_ranges(shape.words()) {
            stop.check()?;
            union.clear();
            memory::lengthen(&mut union, range.len())?;
            for table in (self.tables()).filter(|it| order.is_live(it.period) && it.shape == *shape)
            {
                let words = table.store.snapshot(range.clone(), &mut scratch)?;
                (union.iter_mut().zip(words)).for_each(|(all, one)| *all |= one);
            }
            used += Cell::Bit.count_used(&union);
        }
        self.check_intact().map(|()| shape.keys_behind(used))
    }
}
