//! Picks a record's key.

mod columns;
mod csv;
mod header;
mod json;

pub use header::Sample;

use self::columns::Columns;
use self::csv::{Dialect, Fields};
use super::coding::UTF8_MARK;
use super::{Fault, Outcome};
use crate::Result;
use crate::hash::{KeyRules, write_parts};
use crate::machine::memory::append;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Lines,
    /// Fields with a delimiter between them, and no quoting.
    Delimited,
    Csv,
    Tsv,
    JsonLines,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    Name(Vec<u8>),
    /// From 1.
    Number(usize),
}

impl Column {
    fn text(&self) -> Vec<u8> {
        match self {
            Self::Name(name) => name.clone(),
            Self::Number(number) => number.to_string().into(),
        }
    }
}

/// What the caller says of its input.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// Records end in this byte, and every other byte is kept. Without it they are lines of text,
    /// which end in LF or CRLF, or in CR in a file that has no LF.
    pub terminator: Option<u8>,
    pub format: Format,
    /// CSV's is found if it is not given.
    pub delimiter: Option<u8>,
    pub has_header: bool,
    /// With none, all of a record is its key.
    pub key: Vec<Column>,
    /// Records will be printed under one header, so every file needs the same columns.
    pub prints: bool,
}

impl Reading {
    /// The key extractor for a file, and where its records start. `None` if more text has to come
    /// first.
    pub(super) fn extractor(
        &self,
        sample: Sample,
        first: Option<&KeyExtractor>,
    ) -> Outcome<Option<(KeyExtractor, usize)>> {
        let extractor = match self.format {
            Format::Lines => KeyExtractor::Whole,
            Format::JsonLines => KeyExtractor::Json(self.key.iter().map(Column::text).collect()),
            _ => {
                let first = first.and_then(KeyExtractor::columns);
                let found = Columns::of(self, sample, first)?;
                return Ok(found.map(|(it, start)| (KeyExtractor::Columns(Box::new(it)), start)));
            }
        };
        Ok(Some((extractor, 0)))
    }
}

#[derive(Default)]
pub enum KeyExtractor {
    #[default]
    Whole,
    Columns(Box<Columns>),
    /// The path of each part.
    Json(Vec<Vec<u8>>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Key,
    /// The key is missing, null or empty, so the record is a duplicate of no other.
    NoKey,
    /// It is no record, and is never printed.
    Blank,
}

/// Memory that is used again for each record.
#[derive(Default)]
pub struct Scratch {
    fields: Fields,
    values: Vec<Vec<u8>>,
}

impl KeyExtractor {
    fn columns(&self) -> Option<&Columns> {
        match self {
            Self::Columns(columns) => Some(columns),
            _ => None,
        }
    }

    pub fn header(&self) -> Option<&[u8]> {
        self.columns()?.header.as_deref()
    }

    /// The dialect, if quotes can hide a line's end.
    pub fn quoting(&self) -> Option<Dialect> {
        self.columns()
            .map(|it| it.dialect)
            .filter(Dialect::has_quotes)
    }

    /// Appends the record's key, if it has one. A fault's line counts from the record's first.
    #[inline]
    pub fn write_key(
        &self,
        record: &[u8],
        rules: KeyRules,
        scratch: &mut Scratch,
        key: &mut Vec<u8>,
    ) -> Outcome<Found> {
        let record = match self {
            // Files that were joined with `cat` have a mark each.
            Self::Json(_) => record.strip_prefix(UTF8_MARK).unwrap_or(record),
            _ => record,
        };
        Ok(match self {
            Self::Columns(columns) => columns.write_key(record, rules, &mut scratch.fields, key)?,
            Self::Json(_) if record.trim_ascii_start().is_empty() => Found::Blank,
            Self::Json(paths) if !paths.is_empty() => {
                json::read(record, paths, &mut scratch.values)?;
                join(paths.len(), |part| &scratch.values[part], rules, key)?
            }
            _ => rules.write(record, key).map(|()| Found::Key)?,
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

/// Appends the key of these parts, unless all are empty.
#[inline]
fn join<'a>(
    count: usize,
    part: impl Fn(usize) -> &'a [u8],
    rules: KeyRules,
    key: &mut Vec<u8>,
) -> Result<Found> {
    if (0..count).all(|index| rules.trimmed(part(index)).is_empty()) {
        return Ok(Found::NoKey);
    }
    write_parts(count, key, |index, key| rules.write(part(index), key)).map(|()| Found::Key)
}

fn fault(line: u64, cause: impl Into<String>) -> Fault {
    let cause = cause.into();
    Fault::Input { line, cause }
}

/// A name for a message, cut short if it is long.
fn shown(name: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&name[..name.len().min(60)]))
}
