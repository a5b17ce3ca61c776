//! Any kind in any store, behind one type.

mod batch;
mod compiled;
mod delayed;
mod file_backed;
mod keys;
mod lanes;
mod maintenance;
#[cfg(test)]
mod races;
mod rebuild;
mod saving;
mod sets;
mod sole_writer;
mod statistics;
mod stream;
mod transaction;

pub use batch::{BATCH, Keys, Progress};
pub use delayed::Delayed;
pub use file_backed::Current;
pub use lanes::Lane;
pub use saving::{Saving, save_alone};
pub use stream::Dump;
pub use transaction::{Transaction, add_absent};

use self::compiled::{Compiled, Compiler};
use self::file_backed::Backing;
use self::rebuild::Journal;
use crate::config::{Config, Params, ProbeOrder, Span};
use crate::error::{Error, Result};
use crate::kind::{self, Kind, Timeline};
use crate::machine::memory::{append, check_fits};
use crate::machine::{Cpu, Stop};
use crate::store::{Cells, Memory, Store, Table};

pub struct Filter {
    calls: Compiled,
    place: Place,
    /// As it was when `calls` was made, and so without the time since.
    config: Config,
    cpu: Cpu,
    /// Counts the times that tables in memory were dropped, which may shift the indices of others.
    dropped_tables: u64,
}

enum Place {
    Memory,
    /// In memory, while a replacement is filled.
    Journaled(Box<Journal>),
    File(Box<Backing>),
}

impl Filter {
    pub fn empty(config: &Config) -> Result<Self> {
        Self::empty_for(config, Cpu::detect())
    }

    /// As `empty`, with the code for `cpu`.
    pub fn empty_for(config: &Config, cpu: Cpu) -> Result<Self> {
        Ok(Self::in_memory(config.clone(), allocate(config)?, cpu))
    }

    /// A filter of one table with these words.
    pub(crate) fn of_words(config: &Config, words: &[u64]) -> Result<Self> {
        let mut store = Memory::zeroed(words.len())?;
        store.words_to_fill(0..words.len()).copy_from_slice(words);
        store.used = config.kind.cell.count_used(words);
        Ok(Self::in_memory(config.clone(), vec![store], Cpu::detect()))
    }

    fn checked(self) -> Result<Self> {
        self.kind().check().map(|()| self)
    }

    fn in_memory(config: Config, stores: Vec<Memory>, cpu: Cpu) -> Self {
        Self::new(config, stores, cpu, Place::Memory)
    }

    fn new(config: Config, stores: Vec<impl Store>, cpu: Cpu, place: Place) -> Self {
        Self {
            calls: kind::assemble(&config, stores, Compiler(config.params.hasher, cpu)),
            place,
            config,
            cpu,
            dropped_tables: 0,
        }
    }

    /// Takes the tables of `newer`, and keeps its own place and clock.
    fn take_tables(&mut self, mut newer: Self) -> Result<()> {
        newer.keep_time_with(self)?;
        std::mem::swap(&mut self.calls, &mut newer.calls);
        std::mem::swap(&mut self.config, &mut newer.config);
        Ok(())
    }

    pub fn params(&self) -> &Params {
        &self.config.params
    }

    /// Enough for all but storing the filter, and telling which tables are live.
    pub fn config_without_time(&self) -> &Config {
        &self.config
    }

    /// For a copy that may go to another machine.
    pub fn config(&self) -> Config {
        self.config_with_time(false)
    }

    fn config_with_time(&self, with_boot_time: bool) -> Config {
        let mut config = self.config.clone();
        self.timeline()
            .inspect(|it| it.store_in(&mut config, with_boot_time));
        config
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
            self.config.bytes()
        }
    }

    /// The rule for older tables, in the latest period that the filter has seen.
    fn probe_order(&self) -> ProbeOrder {
        ProbeOrder {
            period: self.timeline().map_or(0, Timeline::latest),
            ..self.config.probe_order()
        }
    }

    /// The same keys, in this process's memory.
    pub fn copy(&self, stop: &Stop) -> Result<Self> {
        let pinned = self.pinned(stop)?;
        let original = pinned.as_ref().unwrap_or(self);
        let config = original.config_with_time(true);
        let (mut stores, mut scratch) = (allocate(&config)?, Vec::new());
        for span in config.spans() {
            stop.check()?;
            let (words, store) = (
                original.words(&span, &mut scratch)?,
                &mut stores[span.table],
            );
            store.words_to_fill(span.words).copy_from_slice(words);
            store.used += config.kind.cell.count_used(words);
        }
        Ok(Self::in_memory(config, stores, self.cpu))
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

fn allocate(config: &Config) -> Result<Vec<Memory>> {
    check_fits(config.bytes())?;
    config
        .shapes()
        .map(|it| Memory::zeroed(it.words()))
        .collect()
}
