//! A filter that forgets. Each of three base tables holds one period's keys, so a key lives
//! for the rest of its period and two more. A period that outgrows its table gets a chain of
//! layers, which go when it does.

use std::cmp::Reverse;

use super::chain::{Series, leave_to_grow};
use super::timeline::{self, Timeline};
use super::{Adding, Kind, PerKey, Repeats, UsesKind};
use crate::Result;
use crate::config::{
    Config, GENERATIONS, KindDescriptor, Migration, NEVER, OnFull, Source, TableSpec, Target,
    is_live, span_ranges,
};
use crate::hash::Digest;
use crate::layout::{Cell, Shape};
use crate::machine::{Cpu, Stop, memory};
use crate::store::{Cells, Store, Table};

pub static DESCRIPTOR: KindDescriptor = KindDescriptor {
    name: "expiring",
    code: 4,
    cell: Cell::Bit,
    has_window: true,
    base_tables: GENERATIONS,
    on_full: &[OnFull::Raise, OnFull::Continue, OnFull::Grow],
    start: |target| {
        let table = in_period(NEVER, share(target).table(Cell::Bit)?);
        Ok((vec![table; GENERATIONS], NEVER))
    },
    make_room,
    can_adopt: |_| false,
    put_to_rest: timeline::measure_clock_offset,
    accepts: |config| {
        let (base_tables, layers) = config.tables().split_at(GENERATIONS);
        let alike = base_tables
            .iter()
            .all(|it| it.shape == base_tables[0].shape);
        alike && layers.iter().all(|it| it.notes[1..] == [0, 0]) && timeline::is_sound(config)
    },
};

/// A whole window's keys may come in one burst, so each table has the full capacity.
fn share(target: Target) -> Target {
    let error_rate = target.error_rate / GENERATIONS as f64;
    Target {
        error_rate,
        ..target
    }
}

fn in_period(period: i64, mut table: TableSpec) -> TableSpec {
    table.notes[0] = period;
    table
}

/// Gives the oldest table to a period that has just begun, or else another layer to the period.
fn make_room(config: Config) -> Result<Migration> {
    let now = config.period();
    let current = now.rem_euclid(GENERATIONS as i64) as usize;
    let mut change = Migration::of(config).dropping(|layer| !is_live(layer.period(), now));
    let (base_tables, layers) = change.config.tables.split_at_mut(GENERATIONS);
    if base_tables[current].period() != now {
        base_tables[current] = in_period(now, base_tables[current]);
        change.sources[current] = Source::Emptied(current);
        return Ok(change.dropping(|layer| layer.period() == now));
    }
    let layers: Vec<_> = layers
        .iter()
        .copied()
        .filter(|it| it.period() == now)
        .collect();
    let layer = Series::beyond(share(leave_to_grow(&change.config)?)).after(&layers)?;
    Ok(change.adding(in_period(now, layer)))
}

pub struct Expiring<S> {
    timeline: Timeline,
    renews: bool,
    /// Newest first.
    tables: Vec<Table<S>>,
    /// Where each of the config's tables is in `tables`.
    positions: Vec<usize>,
    /// The period whose base table has been emptied for it, if that is the newest.
    open_period: Option<i64>,
}

pub fn assemble<S: Store, U: UsesKind>(
    config: &Config,
    tables: Vec<Table<S>>,
    user: U,
) -> U::Output {
    let now = config.period();
    let mut numbered: Vec<_> = tables.into_iter().enumerate().collect();
    numbered.sort_by_key(|(index, it)| Reverse((it.period <= now, it.period, *index)));
    let mut positions = vec![0; numbered.len()];
    for (position, (index, _)) in numbered.iter().enumerate() {
        positions[*index] = position;
    }
    let current = &config.tables()[now.rem_euclid(GENERATIONS as i64) as usize];
    user.take(Expiring {
        timeline: Timeline::of(config),
        renews: config.params.window.is_some_and(|it| it.renews),
        tables: numbered.into_iter().map(|(_, table)| table).collect(),
        positions,
        open_period: Some(now).filter(|&now| current.period() == now),
    })
}

#[inline(always)]
fn live<S>(tables: &[Table<S>], now: i64) -> impl Iterator<Item = &Table<S>> {
    tables.iter().filter(move |it| is_live(it.period, now))
}

impl<S: Store> PerKey for Expiring<S> {
    type Key<'a> = Digest;
    type Store = S;

    #[inline(always)]
    fn store(&self) -> &S {
        &self.tables[0].store
    }

    #[inline(always)]
    fn prefetch(&self, digest: Digest) {
        for table in live(&self.tables, self.timeline.latest()) {
            table.prefetch(digest);
        }
    }

    #[inline(always)]
    fn contains(&self, cpu: Cpu, digest: Digest) -> bool {
        for table in live(&self.tables, self.timeline.latest()) {
            if table.contains(cpu, digest) {
                return true;
            }
        }
        false
    }

    /// A key from an earlier period goes into the newest table too, if that is to renew it.
    #[inline(always)]
    fn add(&mut self, cpu: Cpu, digest: Digest, how: Adding) -> Option<bool> {
        self.is_open(how.past_limit).then_some(())?;
        let (now, renews) = (self.timeline.latest(), self.renews);
        let (newest, older) = self.tables.split_first_mut()?;
        let stops_if_found = |table: &Table<S>| !renews || table.period == newest.period;
        for table in live(older, now) {
            if !stops_if_found(table) {
                break;
            } else if table.contains(cpu, digest) {
                return Some(false);
            }
        }
        if !newest.has_room(how.past_limit) {
            return newest.refuse(&newest.shape, digest);
        }
        // A look is much cheaper than an atomic write that changes nothing.
        let is_there = S::SHARED && newest.contains(cpu, digest);
        if is_there || !newest.store.mark(cpu, &newest.shape, digest) {
            return Some(false);
        }
        for table in live(older, now).filter(|_| renews) {
            if table.contains(cpu, digest) {
                return Some(false);
            }
        }
        Some(true)
    }

    #[inline(always)]
    fn adds_present_keys(&self, _: Repeats) -> bool {
        self.renews
    }

    #[inline(always)]
    fn has_room(&self, past_limit: bool) -> bool {
        self.is_open(past_limit) && self.tables[0].has_room(past_limit)
    }

    fn needs_room(&self, cpu: Cpu, digest: Digest) -> bool {
        let now = self.timeline.latest();
        let mut final_tables =
            live(&self.tables, now).filter(|it| !self.renews || it.period == now);
        !self.has_room(false) && !final_tables.any(|it| it.contains(cpu, digest))
    }

    #[inline(always)]
    fn insert(&mut self, cpu: Cpu, digest: Digest) {
        let newest = &mut self.tables[0];
        newest.store.mark(cpu, &newest.shape, digest);
    }
}

impl<S: Store> Expiring<S> {
    /// Whether the newest table is the present period's. A key that cannot be refused makes do
    /// with one that is still live.
    #[inline(always)]
    fn is_open(&self, past_limit: bool) -> bool {
        let now = self.timeline.latest();
        self.open_period == Some(now) || (past_limit && is_live(self.tables[0].period, now))
    }

    /// The keys in the live tables of one shape. One that is in several has the same bits in each.
    fn count_keys_in(&self, shape: &Shape, stop: &Stop) -> Result<f64> {
        let (mut used, mut union, mut scratch) = (0, Vec::new(), Vec::new());
        for range in span_ranges(shape.words()) {
            stop.check()?;
            union.clear();
            memory::lengthen(&mut union, range.len())?;
            for table in live(&self.tables, self.timeline.latest()).filter(|it| it.shape == *shape)
            {
                let words = table.store.snapshot(range.clone(), &mut scratch)?;
                (union.iter_mut().zip(words)).for_each(|(all, one)| *all |= one);
            }
            used += Cell::Bit.count_used(&union);
        }
        Ok(shape.keys_behind(used))
    }
}

impl<S: Store> Kind for Expiring<S> {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>> {
        Some(&self.tables[*self.positions.get(index)?])
    }

    fn table_mut(&mut self, index: usize) -> &mut Table<dyn Cells> {
        &mut self.tables[self.positions[index]]
    }

    fn is_live(&self, table: usize) -> bool {
        is_live(
            self.tables[self.positions[table]].period,
            self.timeline.latest(),
        )
    }

    fn approximate_count(&self, stop: &Stop) -> Result<f64> {
        let mut shapes: Vec<_> = self.tables.iter().map(|table| table.shape).collect();
        shapes.sort_by_key(Shape::m);
        shapes.dedup();
        shapes.iter().map(|it| self.count_keys_in(it, stop)).sum()
    }

    fn timeline(&self) -> Option<&Timeline> {
        Some(&self.timeline)
    }

    fn timeline_mut(&mut self) -> Option<&mut Timeline> {
        Some(&mut self.timeline)
    }
}
