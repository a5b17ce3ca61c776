//! What a filter's cells say of themselves, against what its header says of them.

use super::count::{FLUSHED, has_flag};
use super::{Header, PAGE_WORDS, ReadAt, word_at};
use crate::config::{Span, span_ranges};
use crate::error::{Error, Result, require};

/// Takes in the cells span by span, in order. It counts what passes, so its header is right
/// even if the filter changes between spans.
#[derive(Default)]
pub struct Verifier {
    checksum: crc32fast::Hasher,
    tables: Vec<TableStats>,
}

#[derive(Default)]
struct TableStats {
    used: u64,
    zeros_in_page: usize,
    has_empty_page: bool,
}

/// Where a verifier puts the cells that it reads.
pub trait SpanBuffer {
    fn for_span(&mut self, header: &Header, span: &Span) -> Result<&mut [u64]>;
}

impl Verifier {
    /// Reads and checks all that follows the start of `header`. `len` is that of the whole
    /// source, if it is known.
    pub fn read<E: From<Error>>(
        header: &mut Header,
        len: Option<u64>,
        read_at: &mut impl ReadAt<E>,
        buffer: &mut impl SpanBuffer,
    ) -> std::result::Result<Self, E> {
        let (mut verifier, mut slots_read, mut end) = (Self::default(), 0, 0);
        loop {
            len.map_or(Ok(()), |len| header.check_file_len(len))?;
            let expected = header.file_len();
            let mut read = |at: u64, into: &mut [u8]| -> std::result::Result<u64, E> {
                let actual = at + read_at(at, into)? as u64;
                require(
                    actual == at + into.len() as u64,
                    Error::WrongLength { expected, actual },
                )?;
                Ok(actual)
            };
            for slot in header.slots[slots_read..].iter().filter(|it| !it.vacant) {
                let table = verifier.tables.len();
                for words in span_ranges(slot.spec.shape.words()) {
                    let at = slot.cells_at + words.start as u64 * 8;
                    let span = Span { table, words };
                    let words = buffer.for_span(header, &span)?;
                    end = read(at, bytemuck::cast_slice_mut(words))?;
                    verifier.take(header, &span, words);
                }
            }
            // A stream has to get past a vacant table, or the claim slots.
            if end < expected {
                end = read(expected - 1, &mut [0])?;
            }
            slots_read = header.slots.len();
            if !header.read_appended(read_at)? {
                verifier.check(header)?;
                return Ok(verifier);
            }
        }
    }

    pub fn take(&mut self, header: &Header, span: &Span, words: &[u64]) {
        let slot = header.tables().nth(span.table).expect("it has this table");
        self.tables.resize_with(span.table + 1, TableStats::default);
        let stats = &mut self.tables[span.table];
        stats.used += header.kind.cell.count_used(words);
        stats.look_for_empty_page(slot.cells_at as usize / 8 + span.words.start, words);
        self.checksum.update(bytemuck::cast_slice(words));
    }

    /// The cells in use in each table.
    pub fn used(&self) -> impl Iterator<Item = u64> {
        self.tables.iter().map(|stats| stats.used)
    }

    pub fn write_counts(&self, header: &mut Header) {
        for (slot, used) in header.tables_mut().zip(self.used()) {
            slot.used = used;
        }
    }

    /// The header that seals these cells.
    pub fn sealed(&self, header: &Header) -> Header {
        let (mut header, mut checksum) = (header.clone(), self.checksum.clone());
        for slot in (0..header.slots.len()).filter(|_| header.version > 1) {
            checksum.update(&header.record(slot)[word_at::PERIOD * 8..word_at::USED * 8]);
        }
        self.write_counts(&mut header);
        header.seal(checksum.finalize());
        header
    }

    /// A sealed header must match the cells exactly. Of an unsealed file, a crash can lose all that
    /// was not flushed, so only a page that a flush has filled must not be empty.
    fn check(&self, stored: &Header) -> Result<()> {
        if stored.state.sealed {
            let wrong = Error::Damaged("the bits fail their checksum");
            return require(*stored == self.sealed(stored), wrong);
        }
        let order = stored.config().probe_order();
        let tables = stored.tables().zip(&self.tables);
        for (slot, found) in tables.filter(|(slot, _)| order.is_live(slot.spec.period)) {
            let is_flushed = stored.control.is_some() && has_flag(slot.used, FLUSHED);
            let empty = Error::Damaged("a page of its bits is empty, so keys would test absent");
            require(!(is_flushed && found.has_empty_page), empty)?;
        }
        Ok(())
    }
}

impl TableStats {
    fn look_for_empty_page(&mut self, mut word_in_file: usize, mut words: &[u64]) {
        while !words.is_empty() && !self.has_empty_page {
            let to_page_end = PAGE_WORDS - word_in_file % PAGE_WORDS;
            let (page, rest) = words.split_at(to_page_end.min(words.len()));
            if to_page_end == PAGE_WORDS {
                self.zeros_in_page = 0;
            }
            if page.iter().all(|&word| word == 0) {
                self.zeros_in_page += page.len();
            }
            self.has_empty_page = self.zeros_in_page == PAGE_WORDS;
            (word_in_file, words) = (word_in_file + page.len(), rest);
        }
    }
}
