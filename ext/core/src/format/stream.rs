//! Writing and reading a whole filter a span at a time, with no second copy in memory.

use super::header::Header;
use crate::filter::Filter;
use crate::plan::Plan;
use crate::storage::{as_bytes, as_bytes_mut};
use crate::sweep::{Span, count_used};
use crate::{Error, Result};

/// Takes in the contents span by span, and ends with the header that seals them. It counts
/// what passes, so the header is right even if the filter changes between spans.
pub struct Writer {
    header: Header,
    checksum: crc32fast::Hasher,
}

impl Writer {
    pub fn new(plan: Plan) -> Self {
        Self {
            header: Header::unsealed(plan),
            checksum: crc32fast::Hasher::new(),
        }
    }

    /// Appends the bytes of `span` to `out`. The plan's spans must come in order.
    pub fn write(&mut self, filter: &Filter, span: &Span, out: &mut Vec<u8>) -> Result<()> {
        let mut scratch = Vec::new();
        let words = filter.words(span, &mut scratch)?;
        out.extend_from_slice(as_bytes(words));
        self.take(span, words);
        Ok(())
    }

    pub(super) fn take(&mut self, span: &Span, words: &[u64]) {
        let cell = self.header.plan.tables[span.table].shape.cell;
        self.header.used[span.table] += count_used(cell, words);
        self.checksum.update(as_bytes(words));
    }

    pub fn finish(mut self) -> Header {
        self.header.seal = Some(self.checksum.finalize());
        self.header
    }
}

impl Header {
    /// Checked before anything is allocated, so a header cannot claim more than is there.
    pub(super) fn check_len(&self, actual: u64) -> Result<()> {
        let expected = self.file_len();
        (actual == expected)
            .then_some(())
            .ok_or(Error::WrongLength { expected, actual })
    }

    /// Compares a stored header with the one that its contents lead to.
    pub(super) fn check_contents(&self, found: &Self) -> Result<()> {
        (self.seal.is_none() || self == found)
            .then_some(())
            .ok_or(Error::ContentChecksum)
    }
}

/// Reads a filter from a source of `len` bytes. `fill` fills its buffer with the next ones.
pub fn read<E: From<Error>>(
    len: u64,
    mut fill: impl FnMut(&mut [u8]) -> std::result::Result<(), E>,
) -> std::result::Result<Filter, E> {
    let header = Header::read(len, &mut fill)?;
    header.check_len(len)?;
    let mut filter = Filter::empty(&header.plan)?;
    let mut writer = Writer::new(header.plan.clone());
    for span in header.plan.spans() {
        let (_, private) = filter.tables[span.table].private_mut()?;
        let words = &mut private.words_mut()[span.words.clone()];
        fill(as_bytes_mut(words))?;
        writer.take(&span, words);
    }
    let found = writer.finish();
    header.check_contents(&found)?;
    for (table, &used) in filter.tables.iter_mut().zip(&found.used) {
        table.private_mut()?.1.used = used;
    }
    Ok(filter)
}
