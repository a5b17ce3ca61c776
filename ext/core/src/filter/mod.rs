//! Any kind in any store, behind one type.

mod batch;
mod compiled;
mod keys;
mod sets;
mod stream;

pub use batch::{BATCH, Progress};
pub use stream::{Dump, read};

use self::compiled::{Compiled, Compiler};
use crate::error::{Error, Result, require};
use crate::kind::{self, Timeline, fixed};
use crate::machine::memory::{append, check_fits};
use crate::machine::{Cpu, Stop};
use crate::plan::{Blueprint, Params, Plan, Span};
use crate::store::{Cells, Mapped, Memory, Table};

pub struct Filter {
    calls: Compiled,
    blueprint: &'static Blueprint,
    params: Params,
    mapped: Option<Mapped>,
}

impl Filter {
    pub fn empty(plan: &Plan) -> Result<Self> {
        Self::empty_for(plan, Cpu::detect())
    }

    /// As `empty`, with the code for `cpu`.
    pub fn empty_for(plan: &Plan, cpu: Cpu) -> Result<Self> {
        Ok(Self::in_memory(plan, allocate(plan)?, cpu))
    }

    fn in_memory(plan: &Plan, mut stores: Vec<Memory>, cpu: Cpu) -> Self {
        stores[0].note = plan.note;
        let calls = kind::assemble(plan, stores, Compiler(plan.params.hasher, cpu));
        Self::new(plan, calls, None)
    }

    /// A file has room for one table of bits.
    pub(crate) fn check_mappable(plan: &Plan) -> Result<()> {
        require(
            *plan.kind == fixed::BLUEPRINT,
            Error::Incompatible(
                "a scalable, counting or expiring filter cannot be shared; use load, not open",
            ),
        )
    }

    pub(crate) fn in_file(plan: &Plan, store: Mapped) -> Self {
        let compiler = Compiler(plan.params.hasher, Cpu::detect());
        let calls = fixed::assemble(plan, vec![store.clone()], compiler);
        Self::new(plan, calls, Some(store))
    }

    fn new(plan: &Plan, calls: Compiled, mapped: Option<Mapped>) -> Self {
        Self {
            calls,
            blueprint: plan.kind,
            params: plan.params,
            mapped,
        }
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    pub fn plan(&self) -> Plan {
        let mut plan = Plan {
            kind: self.blueprint,
            params: self.params,
            tables: self.tables().map(|table| table.spec).collect(),
            note: 0,
        };
        self.calls.kind().write_notes(&mut plan);
        plan
    }

    pub fn mapped(&self) -> Option<&Mapped> {
        self.mapped.as_ref()
    }

    pub fn timeline(&self) -> Option<&Timeline> {
        self.calls.kind().timeline()
    }

    /// Reads the default clock, if the filter follows that.
    pub fn tick(&self) {
        self.timeline().inspect(|timeline| timeline.tick());
    }

    pub fn timeline_mut(&mut self) -> Option<&mut Timeline> {
        self.calls.kind_mut().timeline_mut()
    }

    /// The memory that the cells take in this process alone, so none for a mapped file.
    pub fn private_bytes(&self) -> u64 {
        let private = self.tables().filter_map(|table| table.store.as_memory());
        private
            .map(|memory| size_of_val(memory.words()) as u64)
            .sum()
    }

    /// The cells in use in each table. An expired table has none.
    pub fn used(&self) -> Result<Vec<u64>> {
        let is_live = |index| self.calls.kind().live_period(index).is_some();
        let tables = self.tables().enumerate();
        let used = tables.map(|(index, table)| u64::from(is_live(index)) * table.store.used());
        let used = used.collect();
        self.check_intact().map(|()| used)
    }

    /// Whether `approximate_count` reads every cell, as tables that share keys make it do.
    pub fn counts_by_scanning(&self) -> bool {
        self.timeline().is_some()
    }

    /// The distinct keys. Infinite once the cells cannot tell.
    pub fn approximate_count(&self, stop: &Stop) -> Result<f64> {
        let count = self.calls.kind().approximate_count(stop)?;
        self.check_intact().map(|()| count)
    }

    pub fn clear(&mut self) -> Result<()> {
        self.calls.kind_mut().clear()
    }

    /// The same keys, in this process's memory.
    pub fn copy(&self, stop: &Stop) -> Result<Self> {
        let plan = self.plan();
        let (mut stores, mut scratch) = (allocate(&plan)?, Vec::new());
        for span in plan.spans() {
            stop.check()?;
            let (words, store) = (self.words(&span, &mut scratch)?, &mut stores[span.table]);
            store.words_mut()[span.words].copy_from_slice(words);
            store.used += plan.kind.cell.count_used(words);
        }
        Ok(Self::in_memory(&plan, stores, Cpu::detect()))
    }

    pub fn bytes(&self, span: &Span) -> Result<Vec<u8>> {
        let (mut bytes, mut scratch) = (Vec::new(), Vec::new());
        append(
            &mut bytes,
            bytemuck::cast_slice(self.words(span, &mut scratch)?),
        )?;
        Ok(bytes)
    }

    /// The words of a span of an earlier plan, which a `clear` may have outdated.
    fn words<'a>(&'a self, span: &Span, scratch: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        let table = self.calls.kind().table(span.table);
        let table = table.filter(|it| span.words.end <= it.spec.shape.words());
        let store = &table.ok_or(Error::ClearedMeanwhile)?.store;
        store.snapshot(span.words.clone(), scratch)
    }

    fn tables(&self) -> impl Iterator<Item = &Table<dyn Cells>> {
        (0..).map_while(|index| self.calls.kind().table(index))
    }

    fn check_intact(&self) -> Result<()> {
        self.mapped().map_or(Ok(()), |it| it.file.check_intact())
    }
}

fn allocate(plan: &Plan) -> Result<Vec<Memory>> {
    check_fits(plan.bytes())?;
    plan.shapes().map(|it| Memory::zeroed(it.words())).collect()
}
