//! The columns of one file that make its keys.

use std::cmp::Ordering;

use super::csv::{self, Dialect, Fields, Quotes};
use super::doubts;
use super::header::{self, Head, Sample};
use super::key::{Found, KeyWriter, Scratch};
use super::names::{self, folded, listed};
use super::reading::{Column, Reading};
use crate::Result;
use crate::ingest::coding::UTF8_MARK;
use crate::ingest::findings::Findings;
use crate::ingest::{Fault, Outcome};
use crate::machine::memory::append;

pub struct Columns {
    pub dialect: Dialect,
    pub is_table: bool,
    pub header: Option<Vec<u8>>,
    pub preamble: Option<Vec<u8>>,
    /// The first file's line ending. Empty unless this is CSV or TSV.
    pub ending: Vec<u8>,
    names: Vec<Vec<u8>>,
    /// The header's columns in the order of their names, which is the same in every file.
    by_name: Vec<usize>,
    /// From 0. With none, every field is a part of the key.
    picks: Vec<usize>,
    /// The first file's dialect, and where each of its columns is here, if either differs.
    pub conversion: Option<(Dialect, Vec<usize>)>,
}

impl Columns {
    /// As `KeyExtractor::of`.
    pub fn of(
        reading: &Reading,
        sample: Sample,
        first: Option<&Self>,
    ) -> Outcome<Option<(Self, usize, Findings)>> {
        if let (false, Some(delimiter)) = (reading.is_table(), reading.delimiter) {
            let dialect = Dialect {
                delimiter,
                line_end: sample.line_end,
                quotes: Quotes::Plain,
            };
            return Ok(Some((
                Self::by_number(reading, dialect),
                0,
                Findings::default(),
            )));
        }
        let Some(head) = header::find(reading, sample)? else {
            return Ok(None);
        };
        let mut columns = Self::by_number(reading, head.dialect);
        let Some(row) = head.rows.get(head.header) else {
            return Ok(Some((columns, head.stated, Findings::default())));
        };
        let line = &sample.text[row.bytes.clone()];
        let (text, ending) = line.split_at(sample.line_end.strip(line).len());
        columns.ending = match (first, ending) {
            (Some(first), _) => first.ending.clone(),
            (None, []) => vec![sample.line_end.terminator],
            (None, ending) => ending[ending.len().saturating_sub(2)..].to_vec(),
        };
        let mark = if sample.needs_mark { UTF8_MARK } else { &[] };
        let mut preamble = [mark, &sample.text[..head.stated]].concat();
        let (mut start, mut findings) = (head.stated, Findings::default());
        if reading.has_header {
            let taken = columns.take_header(reading, &head, text, first);
            taken.map_err(|cause| Fault::at(row.line, cause))?;
            preamble.extend([text, &columns.ending].concat());
            start = row.bytes.end;
            findings = doubts::about_header(reading, sample, &head, &columns.picks);
        }
        columns.preamble = Some(preamble);
        Ok(Some((columns, start, findings)))
    }

    /// A name is left for `take_header`, unless the file has no rows.
    fn by_number(reading: &Reading, dialect: Dialect) -> Self {
        let pick = |column: &Column| match column {
            Column::Number(number) => number - 1,
            Column::Name(_) => 0,
        };
        Self {
            dialect,
            is_table: reading.is_table(),
            header: None,
            preamble: None,
            ending: Vec::new(),
            names: Vec::new(),
            by_name: Vec::new(),
            picks: reading.key.iter().map(pick).collect(),
            conversion: None,
        }
    }

    fn take_header(
        &mut self,
        reading: &Reading,
        head: &Head,
        text: &[u8],
        first: Option<&Self>,
    ) -> std::result::Result<(), String> {
        self.picks = names::indices(&reading.key, head.names()).map_err(|cause| {
            let mut others = head
                .rows
                .iter()
                .filter(|_| !names::has_names(&reading.key, head.names()));
            match others.find(|row| names::has_names(&reading.key, &row.cells)) {
                Some(row) => format!(
                    "{cause}. If line {} is the header, pass --skip {1}, or skip: {1} in Ruby",
                    row.line,
                    row.line - 1
                ),
                None => cause,
            }
        })?;
        (self.header, self.names) = (Some(text.to_vec()), head.names().to_vec());
        self.by_name = (0..self.names.len()).collect();
        (self.by_name).sort_by_cached_key(|&it| (folded(&self.names[it]), self.names[it].clone()));
        first.map_or(Ok(()), |first| self.fit_under(first, reading))
    }

    /// Works out how to print the records as if they stood under the first file's header.
    fn fit_under(&mut self, first: &Self, reading: &Reading) -> std::result::Result<(), String> {
        let [ours, theirs] =
            [&*self, first].map(|it| it.names.iter().map(|it| folded(it)).collect::<Vec<_>>());
        let has_moved = |at: usize, from: &[Vec<u8>], to: &[Vec<u8>]| {
            from.get(at)
                .is_some_and(|name| to.get(at) != Some(name) && to.contains(name))
        };
        for (column, &at) in reading.key.iter().zip(&self.picks) {
            let is_numbered = *column == Column::Number(at + 1);
            if is_numbered && (has_moved(at, &ours, &theirs) || has_moved(at, &theirs, &ours)) {
                return Err(format!(
                    "the columns are in another order than the first file's, so column {} is ambiguous; give the key by its name",
                    at + 1
                ));
            }
        }
        let pairs = || first.by_name.iter().zip(&self.by_name);
        if ours.len() != theirs.len() || pairs().any(|(&there, &here)| theirs[there] != ours[here])
        {
            let (ours, theirs) = (listed(&self.names), listed(&first.names));
            let cause = format!(
                "the columns are {ours}, so they do not fit under the first file's header of {theirs}"
            );
            return if reading.prints { Err(cause) } else { Ok(()) };
        }
        let mut order = vec![0; ours.len()];
        pairs().for_each(|(&there, &here)| order[there] = here);
        let is_same = order.is_sorted() && self.dialect.delimiter == first.dialect.delimiter;
        self.conversion = (!is_same).then_some((first.dialect, order));
        Ok(())
    }

    /// A short row that is put in another order needs its empty fields.
    fn width_of(&self, row: &csv::Row) -> usize {
        row.width().max(self.names.len())
    }

    /// Where the first file's column is in this one.
    fn index_of(&self, column: usize) -> usize {
        let order = self.conversion.as_ref().and_then(|it| it.1.get(column));
        order.copied().unwrap_or(column)
    }

    #[inline]
    pub fn write_key(
        &self,
        record: &[u8],
        scratch: &mut Scratch,
        out: &mut KeyWriter,
    ) -> Result<Found> {
        if self.is_table && (self.dialect.is_blank(record) || self.is_header(record)) {
            return Ok(Found::Blank);
        }
        scratch.has_wide_row |=
            scratch.checks_width && self.is_wide(record, &mut scratch.fields)?;
        let most = self.picks.iter().max().map_or(usize::MAX, |last| last + 1);
        let row = scratch.fields.split(self.dialect, record, most)?;
        if self.header.is_none() {
            for (has_part, &pick) in scratch.has_part.iter_mut().zip(&self.picks) {
                *has_part |= pick < row.width();
            }
        }
        match self.picks.len() {
            0 => out.write_unless_empty(self.width_of(&row), |it| {
                row.field(self.by_name.get(it).copied().unwrap_or(it))
            }),
            parts => out.write_unless_empty(parts, |it| row.field(self.picks[it])),
        }
    }

    /// Whether to look at the width of each of these records. That costs a quarter of the time, so a
    /// long text is spared it if the delimiters outside its quotes add up.
    pub fn doubts_widths(&self, text: &[u8], records: usize) -> bool {
        let adds_up = || {
            let (mut quotes, mut found) =
                (memchr::memchr_iter(b'"', text), self.delimiters_in(text));
            while let (Some(open), Some(close)) = (quotes.next(), quotes.next()) {
                found -= text[open..close]
                    .iter()
                    .filter(|&&it| it == self.dialect.delimiter)
                    .count();
            }
            found == records * (self.names.len() - 1)
        };
        self.names.len() > 1 && !self.picks.is_empty() && (records < 1000 || !adds_up())
    }

    fn delimiters_in(&self, text: &[u8]) -> usize {
        memchr::memchr_iter(self.dialect.delimiter, text).count()
    }

    /// Whether it has a filled cell beyond the header's, so that its key may be in another column.
    #[inline]
    fn is_wide(&self, record: &[u8], fields: &mut Fields) -> Result<bool> {
        let width = self.names.len();
        if self.delimiters_in(record) < width {
            return Ok(false);
        }
        let row = fields.split(self.dialect, record, usize::MAX)?;
        Ok((width..row.width()).any(|it| !row.field(it).trim_ascii().is_empty()))
    }

    /// How a row's number of fields compares with the header's. `None` if there is nothing to compare.
    pub fn compare_width(&self, record: &[u8]) -> Option<Ordering> {
        let (record, mut fields) = (self.dialect.line_end.strip(record), Fields::default());
        let row = fields.split(self.dialect, record, usize::MAX).ok()?;
        (self.header.is_some() && !self.dialect.is_blank(record))
            .then(|| row.width().cmp(&self.names.len()))
    }

    /// Files that were joined with `cat` have it again. With one column, it could be a value.
    fn is_header(&self, record: &[u8]) -> bool {
        let record = record.strip_prefix(UTF8_MARK).unwrap_or(record);
        self.names.len() > 1 && self.header.as_deref() == Some(record)
    }

    /// Appends the record with the first file's delimiter and order of columns.
    pub fn convert(&self, record: &[u8], fields: &mut Fields, out: &mut Vec<u8>) -> Result<()> {
        let target = self.conversion.as_ref().map_or(self.dialect, |it| it.0);
        let row = fields.split(self.dialect, record, usize::MAX)?;
        (0..self.width_of(&row)).try_for_each(|column| {
            append(out, &[target.delimiter][..column.min(1)])?;
            target.write_field(row.field(self.index_of(column)), out)
        })
    }
}
