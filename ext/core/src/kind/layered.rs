//! A filter of several tables of bits, which follows [`ProbeOrder`].

use super::{Adding, Kind, PerKey, Timeline};
use crate::config::{Config, ProbeOrder};
use crate::hash::Digest;
use crate::machine::Cpu;
use crate::store::{Cells, Store, Table};

/// Without `EXPIRES`, no look at the time is compiled in.
pub struct Layered<S, const EXPIRES: bool> {
    /// Newest first.
    tables: Vec<Table<S>>,
    /// Where each of the config's tables is in `tables`.
    positions: Vec<usize>,
    timeline: Option<Timeline>,
    renews: bool,
    /// The period in which the first table is the target, if there is one.
    target_period: Option<i64>,
}

impl<S: Store, const EXPIRES: bool> Layered<S, EXPIRES> {
    pub fn new(config: &Config, tables: Vec<Table<S>>) -> Self {
        let mut positions = vec![0; tables.len()];
        for (position, index) in config.newest_first().into_iter().enumerate() {
            positions[index] = position;
        }
        let mut sorted: Vec<_> = positions.iter().zip(tables).collect();
        sorted.sort_by_key(|&(&position, _)| position);
        Self {
            tables: sorted.into_iter().map(|(_, table)| table).collect(),
            positions,
            timeline: EXPIRES.then(|| Timeline::of(config)),
            renews: config.probe_order().renews,
            target_period: config.target_table().map(|_| config.period),
        }
    }

    #[inline(always)]
    fn order(&self) -> ProbeOrder {
        match &self.timeline {
            Some(timeline) if EXPIRES => ProbeOrder {
                period: timeline.latest(),
                renews: self.renews,
            },
            _ => ProbeOrder::TIMELESS,
        }
    }

    #[inline(always)]
    fn live(tables: &[Table<S>], order: ProbeOrder) -> impl Iterator<Item = &Table<S>> {
        (tables.iter()).filter(move |table| !EXPIRES || order.is_live(table.period))
    }

    /// Whether new keys can go into the first table. A key that cannot be refused makes do with
    /// that one for as long as it is live.
    #[inline(always)]
    fn has_target(&self, past_limit: bool) -> bool {
        let order = self.order();
        !EXPIRES
            || self.target_period == Some(order.period)
            || (past_limit && order.is_live(self.tables[0].period))
    }
}

#[inline(always)]
fn any_contains<'a, S: Store>(
    tables: impl Iterator<Item = &'a Table<S>>,
    cpu: Cpu,
    digest: Digest,
) -> bool {
    // `Iterator::any` would not be compiled for the caller's processor.
    for table in tables {
        if table.contains(cpu, digest) {
            return true;
        }
    }
    false
}

impl<S: Store, const EXPIRES: bool> PerKey for Layered<S, EXPIRES> {
    type Key<'a> = Digest;
    type Store = S;

    #[inline(always)]
    fn store(&self) -> &S {
        &self.tables[0].store
    }

    #[inline(always)]
    fn prefetch(&self, digest: Digest) {
        let mut tables = Self::live(&self.tables, self.order());
        if let Some(newest) = tables.next() {
            newest.prefetch(digest);
        }
        for table in tables {
            match EXPIRES {
                // Keys that are renewed are often in several tables.
                true => table.prefetch(digest),
                false => table.shape.prefetch_first(&table.store, digest),
            }
        }
    }

    #[inline(always)]
    fn contains(&self, cpu: Cpu, digest: Digest) -> bool {
        any_contains(Self::live(&self.tables, self.order()), cpu, digest)
    }

    #[inline(always)]
    fn add(&mut self, cpu: Cpu, digest: Digest, how: Adding) -> Option<bool> {
        self.has_target(how.past_limit).then_some(())?;
        let order = self.order();
        let (target, older) = self.tables.split_first_mut()?;
        let period = target.period;
        let stops = |it: &&Table<S>| ProbeOrder { period, ..order }.stops_if_found(it.period);
        if any_contains(Self::live(older, order).filter(stops), cpu, digest) {
            return Some(false);
        }
        if !target.has_room(how.past_limit) {
            return target.refuse(&target.shape, digest);
        }
        // A read is much cheaper than an atomic write that changes nothing.
        let is_in_target = S::SHARED && target.contains(cpu, digest);
        if is_in_target || !target.store.mark(cpu, &target.shape, digest) {
            return Some(false);
        }
        let renewed_from = Self::live(older, order).filter(|it| !stops(it));
        Some(!any_contains(renewed_from, cpu, digest))
    }

    #[inline(always)]
    fn adds_present_keys(&self, _: Adding) -> bool {
        self.order().renews
    }

    #[inline(always)]
    fn has_room(&self, past_limit: bool) -> bool {
        self.has_target(past_limit) && self.tables[0].has_room(past_limit)
    }

    fn needs_room(&self, cpu: Cpu, digest: Digest) -> bool {
        let order = self.order();
        let stopping = Self::live(&self.tables, order).filter(|it| order.stops_if_found(it.period));
        !self.has_room(false) && !any_contains(stopping, cpu, digest)
    }

    #[inline(always)]
    fn insert(&mut self, cpu: Cpu, digest: Digest) {
        let target = &mut self.tables[0];
        target.store.mark(cpu, &target.shape, digest);
    }
}

impl<S: Store, const EXPIRES: bool> Kind for Layered<S, EXPIRES> {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>> {
        Some(&self.tables[*self.positions.get(index)?])
    }

    fn table_mut(&mut self, index: usize) -> &mut Table<dyn Cells> {
        &mut self.tables[self.positions[index]]
    }

    fn tables_for_lanes(&mut self) -> Vec<&mut Table<dyn Cells>> {
        let timeless = self.tables.iter_mut().filter(|_| !EXPIRES);
        timeless.map(|table| table as _).collect()
    }

    fn timeline(&self) -> Option<&Timeline> {
        self.timeline.as_ref()
    }

    fn timeline_mut(&mut self) -> Option<&mut Timeline> {
        self.timeline.as_mut()
    }
}
