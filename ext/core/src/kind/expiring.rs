//! A filter that forgets. Each of three lasting tables holds one period's keys, so a key lives
//! for the rest of its period and two more. A period that outgrows its table gets a chain of
//! layers, which go when it does.

use std::cmp::Reverse;

use super::chain::{Series, leave_to_grow};
use super::timeline::{self, Timeline};
use super::{Adding, Kind, PerKey, Repeats, UsesKind};
use crate::Result;
use crate::hash::Digest;
use crate::layout::{Cell, Shape};
use crate::machine::{Cpu, Stop, memory};
pub use crate::plan::is_live;
use crate::plan::{
    Blueprint, GENERATIONS, NEVER, OnFull, Plan, Promise, Reshape, Source, TableSpec, span_ranges,
};
use crate::store::{Cells, Store, Table};

pub static BLUEPRINT: Blueprint = Blueprint {
    name: "expiring",
    code: 4,
    cell: Cell::Bit,
    has_window: true,
    lasting: GENERATIONS,
    on_full: &[OnFull::Raise, OnFull::Continue, OnFull::Grow],
    start: |promise| {
        let table = in_period(NEVER, share(promise).table(Cell::Bit)?);
        Ok((vec![table; GENERATIONS], NEVER))
    },
    make_room,
    can_adopt: |_| false,
    put_to_rest: timeline::measure_lead,
    accepts: |plan| {
        let (lasting, layers) = plan.tables().split_at(GENERATIONS);
        let alike = lasting.iter().all(|it| it.shape == lasting[0].shape);
        alike && layers.iter().all(|it| it.notes[1..] == [0, 0]) && timeline::is_sound(plan)
    },
};

/// A whole window's keys may come in one burst, so each table has the full capacity.
fn share(promise: Promise) -> Promise {
    let error_rate = promise.error_rate / GENERATIONS as f64;
    Promise {
        error_rate,
        ..promise
    }
}

fn in_period(period: i64, mut table: TableSpec) -> TableSpec {
    table.notes[0] = period;
    table
}

/// Gives the oldest table to a period that has just begun, or else another layer to the period.
fn make_room(plan: Plan) -> Result<Reshape> {
    let now = plan.period();
    let turn = now.rem_euclid(GENERATIONS as i64) as usize;
    let mut change = Reshape::of(plan).dropping(|layer| !is_live(layer.period(), now));
    let (lasting, layers) = change.plan.tables.split_at_mut(GENERATIONS);
    if lasting[turn].period() != now {
        lasting[turn] = in_period(now, lasting[turn]);
        change.sources[turn] = Source::Emptied(turn);
        return Ok(change.dropping(|layer| layer.period() == now));
    }
    let layers: Vec<_> = layers
        .iter()
        .copied()
        .filter(|it| it.period() == now)
        .collect();
    let layer = Series::beyond(share(leave_to_grow(&change.plan)?)).after(&layers)?;
    Ok(change.adding(in_period(now, layer)))
}

pub struct Expiring<S> {
    timeline: Timeline,
    renews: bool,
    /// Newest first.
    tables: Vec<Table<S>>,
    /// Where each of the plan's tables is in `tables`.
    places: Vec<usize>,
    /// The period whose lasting table has been emptied for it, if that is the newest.
    open_period: Option<i64>,
}

pub fn assemble<S: Store, U: UsesKind>(plan: &Plan, tables: Vec<Table<S>>, user: U) -> U::Output {
    let now = plan.period();
    let mut numbered: Vec<_> = tables.into_iter().enumerate().collect();
    numbered.sort_by_key(|(index, it)| Reverse((it.period <= now, it.period, *index)));
    let mut places = vec![0; numbered.len()];
    for (place, (index, _)) in numbered.iter().enumerate() {
        places[*index] = place;
    }
    let turn = &plan.tables()[now.rem_euclid(GENERATIONS as i64) as usize];
    user.take(Expiring {
        timeline: Timeline::of(plan),
        renews: plan.params.window.is_some_and(|it| it.renews),
        tables: numbered.into_iter().map(|(_, table)| table).collect(),
        places,
        open_period: Some(now).filter(|&now| turn.period() == now),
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
        let settles_it = |table: &Table<S>| !renews || table.period == newest.period;
        for table in live(older, now) {
            if !settles_it(table) {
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
        Some(&self.tables[*self.places.get(index)?])
    }

    fn table_mut(&mut self, index: usize) -> &mut Table<dyn Cells> {
        &mut self.tables[self.places[index]]
    }

    fn is_live(&self, table: usize) -> bool {
        is_live(
            self.tables[self.places[table]].period,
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
