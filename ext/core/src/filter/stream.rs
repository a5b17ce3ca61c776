//! Writing and reading a whole filter a span at a time, with no second copy in memory.

use std::path::Path;

use super::Filter;
use crate::Retry;
use crate::config::Span;
use crate::error::{Error, Result, require};
use crate::file::contents;
use crate::format::{Header, SpanBuffer, Verifier, forwards};
use crate::kind;
use crate::machine::{Cpu, Stop, disk, memory};
use crate::store::Memory;

/// A filter on its way out. The filter may change between steps: the header describes the bytes
/// that were taken, and they hold every key that was there at the start.
pub struct Dump {
    /// The header to put first, until `sealed` can take its place.
    pub unsealed: Header,
    spans: Box<dyn Iterator<Item = Span> + Send + Sync>,
    verifier: Verifier,
    scratch: Vec<u64>,
    /// A file's tables as they were at the start.
    pinned: Option<Filter>,
    dropped_tables: u64,
}

impl Dump {
    pub fn of(filter: &Filter, stop: &Stop) -> Result<Self> {
        let pinned = filter.pinned(stop)?;
        let config = pinned.as_ref().unwrap_or(filter).config();
        Ok(Self {
            spans: Box::new(config.spans()),
            verifier: Verifier::default(),
            unsealed: Header::unsealed(config),
            scratch: Vec::new(),
            pinned,
            dropped_tables: filter.dropped_tables,
        })
    }

    /// Appends cells to `out` until it has `len` bytes, or there are no more. It is `Stale` if
    /// the filter has lost tables since the start, and then a new dump has to begin.
    pub fn take(&mut self, filter: &Filter, out: &mut Vec<u8>, len: usize) -> Result<()> {
        require(
            self.pinned.is_some() || filter.dropped_tables == self.dropped_tables,
            Retry::Stale,
        )?;
        let filter = self.pinned.as_ref().unwrap_or(filter);
        while out.len() < len
            && let Some(span) = self.spans.next()
        {
            let words = filter.words(&span, &mut self.scratch)?;
            memory::append(out, bytemuck::cast_slice(words))?;
            self.verifier.take(&self.unsealed, &span, words);
        }
        Ok(())
    }

    pub fn sealed(&self) -> Header {
        self.verifier.sealed(&self.unsealed)
    }
}

/// The tables that have been read so far.
#[derive(Default)]
struct Tables(Vec<Memory>);

impl SpanBuffer for Tables {
    fn for_span(&mut self, header: &Header, span: &Span) -> Result<&mut [u64]> {
        if span.table == self.0.len() {
            let config = header.config();
            memory::check_fits(config.bytes())?;
            (self.0).push(Memory::zeroed(config.tables()[span.table].shape.words())?);
        }
        Ok(self.0[span.table].words_to_fill(span.words.clone()))
    }
}

impl Filter {
    pub fn load(path: &Path, stop: &Stop) -> Result<Self> {
        let (header, verifier, tables) = contents::read(&disk::open(path, false)?, stop)?;
        Self::loaded(&header, &verifier, tables)
    }

    /// Reads a stream of `len` bytes, or else just as much as one filter takes. `fill` fills its
    /// buffer with the next bytes and returns their number, which is short only at the end.
    pub fn read<E: From<Error>>(
        len: Option<u64>,
        fill: impl FnMut(&mut [u8]) -> std::result::Result<usize, E>,
    ) -> std::result::Result<Self, E> {
        let (mut read_at, mut tables) = (forwards(fill), Tables::default());
        let mut header = Header::read_start(kind::ALL, &mut read_at)?;
        let verifier = Verifier::read(&mut header, len, &mut read_at, &mut tables)?;
        Ok(Self::loaded(&header, &verifier, tables)?)
    }

    fn loaded(header: &Header, verifier: &Verifier, Tables(mut stores): Tables) -> Result<Self> {
        (stores.iter_mut().zip(verifier.used())).for_each(|(store, used)| store.used = used);
        Self::in_memory(header.config(), stores, Cpu::detect()).checked()
    }
}
