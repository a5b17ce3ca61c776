//! Any kind in any store, behind one type.

mod batch;
mod compiled;
mod delayed;
mod keys;
mod lanes;
mod linked;
mod rebuild;
mod saving;
mod sets;
mod stream;
mod upkeep;

pub use batch::{BATCH, Progress};
pub use delayed::Delayed;
pub use keys::Hashed;
pub use lanes::Lane;
pub use linked::Current;
pub use saving::{Saving, save_alone};
pub use stream::Dump;

use self::compiled::{Compiled, Compiler};
use self::linked::Link;
use self::rebuild::Journal;
use crate::error::{Error, Result};
use crate::kind::{self, Kind, Timeline};
use crate::machine::memory::{append, check_fits};
use crate::machine::{Cpu, Stop};
use crate::plan::{Params, Plan, Span};
use crate::store::{Cells, Memory, Store, Table};

pub struct Filter {
    calls: Compiled,
    place: Place,
    /// As it was when `calls` was made, and so without the time since.
    plan: Plan,
    cpu: Cpu,
    /// Changes when a table in memory gives up its number.
    epoch: u64,
}

enum Place {
    Memory,
    /// In memory, while a successor is filled.
    Journaled(Box<Journal>),
    File(Box<Link>),
}

impl Filter {
    pub fn empty(plan: &Plan) -> Result<Self> {
        Self::empty_for(plan, Cpu::detect())
    }

    /// As `empty`, with the code for `cpu`.
    pub fn empty_for(plan: &Plan, cpu: Cpu) -> Result<Self> {
        Ok(Self::in_memory(plan.clone(), allocate(plan)?, cpu))
    }

    fn in_memory(plan: Plan, stores: Vec<Memory>, cpu: Cpu) -> Self {
        Self::new(plan, stores, cpu, Place::Memory)
    }

    fn new(plan: Plan, stores: Vec<impl Store>, cpu: Cpu, place: Place) -> Self {
        Self {
            calls: kind::assemble(&plan, stores, Compiler(plan.params.hasher, cpu)),
            place,
            plan,
            cpu,
            epoch: 0,
        }
    }

    /// Takes the tables of `newer`, and keeps its own place and clock.
    fn take_tables(&mut self, mut newer: Self) -> Result<()> {
        newer.keep_time_with(self)?;
        std::mem::swap(&mut self.calls, &mut newer.calls);
        std::mem::swap(&mut self.plan, &mut newer.plan);
        Ok(())
    }

    pub fn params(&self) -> &Params {
        &self.plan.params
    }

    /// The plan without the time: enough for all but storing the filter and telling what is live.
    pub fn outline(&self) -> &Plan {
        &self.plan
    }

    /// For a copy that may go to another machine.
    pub fn plan(&self) -> Plan {
        self.plan_with_time(false)
    }

    fn plan_with_time(&self, anchored: bool) -> Plan {
        let mut plan = self.plan.clone();
        self.timeline()
            .inspect(|it| it.write_notes(&mut plan, anchored));
        plan
    }

    pub fn timeline(&self) -> Option<&Timeline> {
        self.kind().timeline()
    }

    pub fn timeline_mut(&mut self) -> Option<&mut Timeline> {
        self.calls.kind_mut().timeline_mut()
    }

    /// Reads the default clock, if the filter follows that.
    pub fn tick(&self) {
        self.timeline().inspect(|timeline| timeline.tick());
    }

    fn keep_time_with(&mut self, other: &Self) -> Result<()> {
        let both = self.timeline_mut().zip(other.timeline());
        both.map_or(Ok(()), |(ours, theirs)| ours.keep_time_with(theirs))
    }

    fn tick_with(&self, other: &Self) {
        let both = self.timeline().zip(other.timeline());
        both.inspect(|(ours, theirs)| ours.tick_with(theirs));
    }

    /// The memory that the cells take in this process alone, so none for a mapped file.
    pub fn private_bytes(&self) -> u64 {
        if self.is_mapped() {
            0
        } else {
            self.plan.bytes()
        }
    }

    /// The cells in use in each table. An expired table has none.
    pub fn used(&self) -> Result<Vec<u64>> {
        let used = |(index, table): (usize, &Table<dyn Cells>)| match self.kind().is_live(index) {
            true => table.store.used(),
            false => 0,
        };
        let used = self.tables().enumerate().map(used).collect();
        self.check_intact().map(|()| used)
    }

    /// Whether `approximate_count` reads every cell, as tables that share keys make it do.
    pub fn counts_by_scanning(&self) -> bool {
        self.timeline().is_some()
    }

    /// The distinct keys. Infinite once the cells cannot tell.
    pub fn approximate_count(&self, stop: &Stop) -> Result<f64> {
        let count = self.kind().approximate_count(stop)? - self.plan.phantoms();
        self.check_intact().map(|()| count.max(0.0))
    }

    /// The same keys, in this process's memory.
    pub fn copy(&self, stop: &Stop) -> Result<Self> {
        let pinned = self.pinned(stop)?;
        let original = pinned.as_ref().unwrap_or(self);
        let plan = original.plan_with_time(true);
        let (mut stores, mut scratch) = (allocate(&plan)?, Vec::new());
        for span in plan.spans() {
            stop.check()?;
            let (words, store) = (
                original.words(&span, &mut scratch)?,
                &mut stores[span.table],
            );
            store.words_to_fill(span.words).copy_from_slice(words);
            store.used += plan.kind.cell.count_used(words);
        }
        Ok(Self::in_memory(plan, stores, self.cpu))
    }

    pub fn bytes(&self, span: &Span) -> Result<Vec<u8>> {
        let (mut bytes, mut scratch) = (Vec::new(), Vec::new());
        let words = self.words(span, &mut scratch)?;
        append(&mut bytes, bytemuck::cast_slice(words)).map(|()| bytes)
    }

    pub(crate) fn words<'a>(&'a self, span: &Span, scratch: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        let table = self.kind().table(span.table);
        let table = table.filter(|it| span.words.end <= it.shape.words());
        let gone = Error::Unsupported("the filter was rebuilt while its bits were being read");
        table
            .ok_or(gone)?
            .store
            .snapshot(span.words.clone(), scratch)
    }

    fn kind(&self) -> &dyn Kind {
        self.calls.kind()
    }

    fn tables(&self) -> impl Iterator<Item = &Table<dyn Cells>> {
        (0..).map_while(|index| self.kind().table(index))
    }
}

fn allocate(plan: &Plan) -> Result<Vec<Memory>> {
    check_fits(plan.bytes())?;
    plan.shapes().map(|it| Memory::zeroed(it.words())).collect()
}
