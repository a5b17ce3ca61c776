//! Picks a record's key.

mod columns;
mod csv;
mod doubts;
mod header;
mod json;
mod key;
mod names;
mod reading;

pub use csv::{Dialect, NEVER_CLOSED, Quotes, Unended};
pub use header::Sample;
pub use key::{Found, KeyWriter, Scratch};
pub use reading::{Column, Format, Reading};

use std::cmp::Ordering;

use self::columns::Columns;
use super::Outcome;
use super::coding::UTF8_MARK;
use super::findings::Findings;
use crate::Result;
use crate::machine::memory::append;

#[derive(Default)]
pub enum KeyExtractor {
    #[default]
    Whole,
    Columns(Box<Columns>),
    /// The path of each part.
    Json(Vec<Vec<u8>>),
}

impl KeyExtractor {
    /// The one for a file, where its records start, and what to say of the rows before that. `None`
    /// if more text has to come first.
    pub fn of(
        reading: &Reading,
        sample: Sample,
        first: Option<&Self>,
    ) -> Outcome<Option<(Self, usize, Findings)>> {
        let extractor = match reading.format {
            Format::Lines => Self::Whole,
            Format::JsonLines => Self::Json(reading.key.iter().map(Column::text).collect()),
            _ => {
                let found = Columns::of(reading, sample, first.and_then(Self::columns))?;
                return Ok(
                    found.map(|(it, start, said)| (Self::Columns(Box::new(it)), start, said))
                );
            }
        };
        Ok(Some((extractor, 0, Findings::default())))
    }

    fn columns(&self) -> Option<&Columns> {
        match self {
            Self::Columns(columns) => Some(columns),
            _ => None,
        }
    }

    pub fn has_header(&self) -> bool {
        self.columns().is_some_and(|it| it.header.is_some())
    }

    /// What is printed before the records of the first file: its mark, its `sep=` and its header.
    /// `None` unless this is CSV or TSV with a row.
    pub fn preamble(&self) -> Option<&[u8]> {
        self.columns()?.preamble.as_deref()
    }

    /// What is printed after each record of CSV or TSV: the first file's line ending.
    pub fn ending(&self) -> Option<&[u8]> {
        Some(&self.columns()?.ending[..]).filter(|it| !it.is_empty())
    }

    /// That of CSV or TSV, in which a terminator need not end a record.
    pub fn dialect(&self) -> Option<Dialect> {
        self.columns().filter(|it| it.is_table).map(|it| it.dialect)
    }

    pub fn doubts_widths(&self, text: &[u8], records: usize) -> bool {
        (self.columns()).is_some_and(|it| it.doubts_widths(text, records))
    }

    pub fn compare_width(&self, record: &[u8]) -> Option<Ordering> {
        self.columns()?.compare_width(record)
    }

    /// Appends the record's key, if it has one. A fault's line counts from the record's first.
    #[inline]
    pub fn write_key(
        &self,
        record: &[u8],
        scratch: &mut Scratch,
        out: &mut KeyWriter,
    ) -> Outcome<Found> {
        let record = match self {
            // Files that were joined with `cat` have a mark each.
            Self::Json(_) => record.strip_prefix(UTF8_MARK).unwrap_or(record),
            _ => record,
        };
        Ok(match self {
            Self::Columns(columns) => columns.write_key(record, scratch, out)?,
            Self::Json(_) if record.trim_ascii_start().is_empty() => Found::Blank,
            Self::Json(paths) if !paths.is_empty() => {
                json::read(record, paths, &mut scratch.values, &mut scratch.has_part)?;
                out.write_unless_empty(paths.len(), |part| &scratch.values[part])?
            }
            _ => out.write(1, |_| record)?,
        })
    }

    /// Whether records are printed as they came.
    pub fn keeps_text(&self) -> bool {
        self.columns().is_none_or(|it| it.conversion.is_none())
    }

    /// Appends the record as it is to be printed.
    pub fn write_record(
        &self,
        record: &[u8],
        scratch: &mut Scratch,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match self.columns().filter(|_| !self.keeps_text()) {
            Some(columns) => columns.convert(record, &mut scratch.fields, out),
            None => append(out, record),
        }
    }
}
