//! The columns of one file that make its keys.

use super::csv::{self, Dialect, Fields, Quotes};
use super::header::{self, Row, Sample, folded};
use super::{Column, Format, Found, Reading, fault, join, shown};
use crate::Result;
use crate::hash::KeyRules;
use crate::ingest::Outcome;
use crate::ingest::coding::UTF8_MARK;
use crate::machine::memory::append;

pub struct Columns {
    pub dialect: Dialect,
    pub header: Option<Vec<u8>>,
    names: Vec<Vec<u8>>,
    /// The header's columns in the order of their names, which is the same in every file.
    by_name: Vec<usize>,
    /// From 0. With none, every field is a part of the key.
    pub picks: Vec<usize>,
    /// The first file's dialect, and where each of its columns is here, if either differs.
    pub conversion: Option<(Dialect, Vec<usize>)>,
}

impl Columns {
    /// The columns, and where the records start. `None` if more text has to come first.
    pub fn of(
        reading: &Reading,
        sample: Sample,
        first: Option<&Self>,
    ) -> Outcome<Option<(Self, usize)>> {
        let found = match (reading.format, reading.delimiter) {
            (Format::Delimited, Some(delimiter)) => {
                let (terminator, quotes) = (sample.terminator, Quotes::Plain);
                Some((
                    Dialect {
                        delimiter,
                        terminator,
                        quotes,
                    },
                    Row::default(),
                ))
            }
            _ => header::find(reading, sample)?,
        };
        let Some((dialect, row)) = found else {
            return Ok(None);
        };
        let has_header = reading.has_header && !row.names.is_empty();
        let pick = |column| match column {
            &Column::Number(number) if !has_header => Ok(number - 1),
            // The file has no rows.
            _ if !has_header => Ok(0),
            _ => position(column, &row),
        };
        let picks = reading.key.iter().map(pick).collect::<Outcome<_>>()?;
        let names = if has_header { row.names } else { Vec::new() };
        let mut by_name: Vec<_> = (0..names.len()).collect();
        by_name.sort_by_cached_key(|&it| (folded(&names[it]), &names[it]));
        let mut columns = Self {
            dialect,
            header: has_header.then_some(row.text),
            names,
            by_name,
            picks,
            conversion: None,
        };
        if let Some(first) = first.filter(|_| has_header) {
            let fitted = columns.fit_under(first, reading);
            fitted.map_err(|cause| fault(row.line, cause))?;
        }
        Ok(Some((columns, if has_header { row.after } else { 0 })))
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
    fn place_of(&self, column: usize) -> usize {
        let order = self.conversion.as_ref().and_then(|it| it.1.get(column));
        order.copied().unwrap_or(column)
    }

    #[inline]
    pub fn write_key(
        &self,
        record: &[u8],
        rules: KeyRules,
        fields: &mut Fields,
        key: &mut Vec<u8>,
    ) -> Result<Found> {
        if self.dialect.has_quotes() && (self.dialect.is_blank(record) || self.is_header(record)) {
            return Ok(Found::Blank);
        }
        let most = self.picks.iter().max().map_or(usize::MAX, |last| last + 1);
        let row = fields.split(self.dialect, record, most)?;
        match self.picks.len() {
            0 => join(
                self.width_of(&row),
                |it| row.field(self.by_name.get(it).copied().unwrap_or(it)),
                rules,
                key,
            ),
            parts => join(parts, |it| row.field(self.picks[it]), rules, key),
        }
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
            target.write_field(row.field(self.place_of(column)), out)
        })
    }
}

/// An exact name is preferred to one in another case. A number past the last column may be a name.
fn position(column: &Column, header: &Row) -> Outcome<usize> {
    let (names, name) = (&header.names, column.text());
    let matching = |fits: &dyn Fn(&[u8]) -> bool| -> Vec<_> {
        (0..names.len()).filter(|&it| fits(&names[it])).collect()
    };
    let found = match (column, matching(&|it| it == name)) {
        (&Column::Number(number), _) if number <= names.len() => return Ok(number - 1),
        (_, exact) if exact.is_empty() => matching(&|it| folded(it) == folded(&name)),
        (_, exact) => exact,
    };
    let cause = match found[..] {
        [only] => return Ok(only),
        [] => format!(
            "there is no column {}; the columns are {}",
            shown(&name),
            listed(names)
        ),
        [one, other, ..] => format!(
            "columns {} and {} are both called {}; give a number",
            one + 1,
            other + 1,
            shown(&name)
        ),
    };
    Err(fault(header.line, cause))
}

fn listed(names: &[Vec<u8>]) -> String {
    let first: Vec<_> = names.iter().take(50).map(|it| shown(it)).collect();
    first.join(", ")
        + if names.len() > first.len() {
            " and more"
        } else {
            ""
        }
}
