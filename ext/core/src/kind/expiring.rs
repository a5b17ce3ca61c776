//! A filter that forgets. Each of three tables holds one period's keys, so a key lives for the
//! rest of its period and two more.
//!
//! Each table's first note is its period. The first table's other notes are the timeline's.

use super::timeline::{NEVER, TimeNotes, Timeline};
use super::{Kind, PerKey, Repeats, UsesKind};
use crate::Result;
use crate::hash::Digest;
use crate::layout::Cell;
use crate::machine::{Cpu, Stop, memory};
use crate::plan::{Blueprint, Plan, Promise, TableSpec, span_ranges};
use crate::store::{Cells, Store, Table};

const GENERATIONS: usize = 3;

pub static BLUEPRINT: Blueprint = Blueprint {
    name: "expiring",
    code: 4,
    cell: Cell::Bit,
    has_window: true,
    combines: false,
    start: |promise| Ok((generations(promise)?, NEVER)),
    accepts: |plan| {
        let alike = plan.shapes().all(|shape| *shape == plan.tables[0].shape);
        let sized = plan.params.promise.is_some();
        sized && alike && plan.tables.len() == GENERATIONS && time_notes(plan).lead.is_finite()
    },
};

/// A whole window's keys may come in one burst, so each table has the full capacity.
fn generations(promise: Promise) -> Result<Vec<TableSpec>> {
    let share = Promise {
        error_rate: promise.error_rate / GENERATIONS as f64,
        ..promise
    };
    let table = TableSpec {
        notes: [NEVER, 0, 0],
        ..share.table(Cell::Bit)?
    };
    Ok(vec![table; GENERATIONS])
}

fn time_notes(plan: &Plan) -> TimeNotes {
    let [_, lead, looks_deceive] = plan.tables[0].notes;
    TimeNotes {
        latest: plan.note,
        lead: bytemuck::cast(lead),
        looks_deceive: looks_deceive != 0,
    }
}

struct Generation<S> {
    period: i64,
    table: Table<S>,
}

impl<S> Generation<S> {
    #[inline(always)]
    fn is_live(&self, now: i64) -> bool {
        now.abs_diff(self.period) < GENERATIONS as u64
    }
}

pub struct Expiring<S> {
    timeline: Timeline,
    generations: Vec<Generation<S>>,
}

pub fn assemble<S: Store, U: UsesKind>(plan: &Plan, stores: Vec<S>, user: U) -> U::Output {
    let window = plan.params.window.expect("the blueprint asks for one");
    let generation = |table: Table<S>| Generation {
        period: table.spec.notes[0],
        table,
    };
    let tables = Table::each_of(&plan.tables, stores);
    user.take(Expiring {
        timeline: Timeline::new(window, time_notes(plan)),
        generations: tables.into_iter().map(generation).collect(),
    })
}

impl<S: Store> Expiring<S> {
    #[inline(always)]
    fn live_tables(&self) -> impl Iterator<Item = &Table<S>> {
        let now = self.timeline.latest();
        let live = self.generations.iter().filter(move |it| it.is_live(now));
        live.map(|generation| &generation.table)
    }

    #[inline(always)]
    fn generation_for(&mut self, period: i64) -> &mut Generation<S> {
        &mut self.generations[period.rem_euclid(GENERATIONS as i64) as usize]
    }
}

impl<S: Store> PerKey for Expiring<S> {
    type Key<'a> = Digest;

    #[inline(always)]
    fn prefetch(&self, digest: Digest) {
        for table in self.live_tables() {
            table.prefetch(digest);
        }
    }

    #[inline(always)]
    fn contains(&self, cpu: Cpu, digest: Digest) -> bool {
        for table in self.live_tables() {
            if table.contains(cpu, digest) {
                return true;
            }
        }
        false
    }

    /// A key that is present goes into the current table too, which renews its life.
    #[inline(always)]
    fn add(&mut self, cpu: Cpu, digest: Digest, _: Repeats) -> Result<Option<bool>> {
        let now = self.timeline.latest();
        let current = self.generation_for(now);
        if current.period != now {
            return Ok(None);
        }
        let Some(mut new) = current.table.add(cpu, digest)? else {
            return Ok(None);
        };
        for generation in &self.generations {
            if generation.period != now && generation.is_live(now) {
                new &= !generation.table.contains(cpu, digest);
            }
        }
        Ok(Some(new))
    }

    #[inline(always)]
    fn check_intact(&self) -> Result<()> {
        self.generations[0].table.store.check_intact()
    }
}

impl<S: Store> Kind for Expiring<S> {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>> {
        Some(&self.generations.get(index)?.table)
    }

    fn clear(&mut self) -> Result<()> {
        for Generation { period, table } in &mut self.generations {
            table.store.clear(&table.spec.shape)?;
            *period = NEVER;
        }
        self.timeline.restart();
        Ok(())
    }

    /// Gives the oldest table to a period that has just begun.
    fn make_room(&mut self) -> Result<bool> {
        let now = self.timeline.latest();
        let Generation { period, table } = self.generation_for(now);
        let stale = *period != now;
        if stale {
            table.store.clear(&table.spec.shape)?;
            *period = now;
        }
        Ok(stale)
    }

    fn write_notes(&self, plan: &mut Plan) {
        for (table, generation) in plan.tables.iter_mut().zip(&self.generations) {
            table.notes = [generation.period, 0, 0];
        }
        let notes = self.timeline.notes();
        plan.note = notes.latest;
        plan.tables[0].notes[1] = bytemuck::cast(notes.lead);
        plan.tables[0].notes[2] = notes.looks_deceive.into();
    }

    fn live_period(&self, table: usize) -> Option<i64> {
        let generation = &self.generations[table];
        (generation.is_live(self.timeline.latest())).then_some(generation.period)
    }

    /// A renewed key has the same bits in several tables, and counts once.
    fn approximate_count(&self, stop: &Stop) -> Result<f64> {
        let shape = &self.generations[0].table.spec.shape;
        let (mut used, mut union, mut scratch) = (0, Vec::new(), Vec::new());
        for range in span_ranges(shape.words()) {
            stop.check()?;
            union.clear();
            memory::lengthen(&mut union, range.len())?;
            for table in self.live_tables() {
                let words = table.store.snapshot(range.clone(), &mut scratch)?;
                union
                    .iter_mut()
                    .zip(words)
                    .for_each(|(all, one)| *all |= one);
            }
            used += Cell::Bit.count_used(&union);
        }
        Ok(shape.keys_behind(used))
    }

    fn timeline(&self) -> Option<&Timeline> {
        Some(&self.timeline)
    }

    fn timeline_mut(&mut self) -> Option<&mut Timeline> {
        Some(&mut self.timeline)
    }
}
