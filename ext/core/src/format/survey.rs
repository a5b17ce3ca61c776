//! What a filter's cells say of themselves, against what its header says of them.

use super::{Header, ReadAt, word_at};
use crate::error::{Error, Result, require};
use crate::plan::{Span, span_ranges};

/// The unit in which disks lose data.
const PAGE_WORDS: usize = 512;

/// With this many cells in use in the average page, chance leaves no page empty.
const DENSE_PAGE: u64 = 256;

/// Takes in the cells span by span, in order. It counts what passes, so its header is right
/// even if the filter changes between spans.
#[derive(Default)]
pub struct Survey {
    checksum: crc32fast::Hasher,
    tables: Vec<Finding>,
}

#[derive(Default)]
struct Finding {
    used: u64,
    zeros_in_a_row: usize,
    has_empty_page: bool,
}

/// Where a survey puts the cells that it reads.
pub trait Room {
    fn for_span(&mut self, header: &Header, span: &Span) -> Result<&mut [u64]>;
}

impl Survey {
    /// Reads and checks all that follows the start of `header`. `len` is that of the whole
    /// source, if it is known.
    pub fn read<E: From<Error>>(
        header: &mut Header,
        len: Option<u64>,
        read_at: &mut impl ReadAt<E>,
        room: &mut impl Room,
    ) -> std::result::Result<Self, E> {
        let mut survey = Self::default();
        let mut slot = 0;
        while slot < header.slots.len() || header.read_appended(read_at)? {
            len.map_or(Ok(()), |len| header.check_file_len(len))?;
            let (place, table) = (header.slots[slot], survey.tables.len());
            let mut read = |at: u64, into: &mut [u8]| -> std::result::Result<(), E> {
                match read_at(at, into)? {
                    filled if filled == into.len() => Ok(()),
                    filled => {
                        let (expected, actual) = (header.file_len(), at + filled as u64);
                        Err(Error::WrongLength { expected, actual }.into())
                    }
                }
            };
            if place.vacant {
                // A stream has to get past it.
                read(place.cells().end - 1, &mut [0])?;
            }
            for words in span_ranges(place.spec.shape.words() * usize::from(!place.vacant)) {
                let (at, span) = (
                    place.cells_at + words.start as u64 * 8,
                    Span { table, words },
                );
                let words = room.for_span(header, &span)?;
                read(at, bytemuck::cast_slice_mut(words))?;
                survey.take(header, &span, words);
            }
            slot += 1;
        }
        survey.check(header)?;
        Ok(survey)
    }

    pub fn take(&mut self, header: &Header, span: &Span, words: &[u64]) {
        let slot = header.tables().nth(span.table).expect("it has this table");
        self.tables.resize_with(span.table + 1, Finding::default);
        let finding = &mut self.tables[span.table];
        finding.used += header.kind.cell.count_used(words);
        finding.look_for_empty_page(slot.cells_at as usize / 8 + span.words.start, words);
        self.checksum.update(bytemuck::cast_slice(words));
    }

    /// The cells in use in each table.
    pub fn used(&self) -> impl Iterator<Item = u64> {
        self.tables.iter().map(|finding| finding.used)
    }

    /// The header that seals these cells.
    pub fn sealed(&self, header: &Header) -> Header {
        let (mut header, mut checksum) = (header.clone(), self.checksum.clone());
        for slot in (0..header.slots.len()).filter(|_| header.version > 1) {
            checksum.update(&header.record(slot)[word_at::NOTES * 8..word_at::USED * 8]);
        }
        for (slot, used) in header.tables_mut().zip(self.used()) {
            slot.used = used;
        }
        (header.state.sealed, header.state.stamp) = (true, checksum.finalize());
        header
    }

    /// A sealed header must match the cells exactly. An unsealed one has only its counts, which
    /// a writer's death or a crash can leave off. But cells that it counted cannot be missing
    /// from a whole page.
    fn check(&self, stored: &Header) -> Result<()> {
        if stored.state.sealed {
            let wrong = Error::Damaged("the bits fail their checksum");
            return require(*stored == self.sealed(stored), wrong);
        }
        for (slot, found) in stored.tables().zip(&self.tables) {
            let shape = slot.spec.shape;
            // A count above m is marked as not to be trusted.
            let missing = found.used < slot.used && slot.used <= shape.m();
            let dense = slot.used / shape.bytes().div_ceil(4096) >= DENSE_PAGE;
            let empty = Error::Damaged("a page of its bits is empty, so keys would test absent");
            require(!(missing && dense && found.has_empty_page), empty)?;
        }
        Ok(())
    }
}

impl Finding {
    fn look_for_empty_page(&mut self, mut word_in_file: usize, mut words: &[u64]) {
        while !words.is_empty() && !self.has_empty_page {
            let to_page_end = PAGE_WORDS - word_in_file % PAGE_WORDS;
            let (page, rest) = words.split_at(to_page_end.min(words.len()));
            self.zeros_in_a_row = match page.iter().all(|&word| word == 0) {
                true => self.zeros_in_a_row + page.len(),
                false => 0,
            };
            self.has_empty_page = self.zeros_in_a_row >= PAGE_WORDS;
            (word_in_file, words) = (word_in_file + page.len(), rest);
        }
    }
}
