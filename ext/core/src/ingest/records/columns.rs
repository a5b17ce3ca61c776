//! The columns of one file that make its keys.

use super::csv::{self, Dialect, Fields, Quotes};
use super::header::{self, Row, Sample, folded};
use super::{Column, Format, Found, Reading, fault, join, shown};
use crate::Result;
use crate::hash::KeyRules;
use crate::ingest::Outcome;
use crate::ingest::cutter::UTF8_MARK;
use crate::machine::memory::append;

pub struct Columns {
    pub dialect: Dialect,
    pub header: Option<Vec<u8>>,
    names: Vec<Vec<u8>>,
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
        let conversion = match first.filter(|_| has_header) {
            Some(first) => first.conversion_from(dialect, &row, reading.prints)?,
            None => None,
        };
        let (header, names) = (has_header.then_some(row.text), row.names);
        let columns = Self {
            dialect,
            header,
            names,
            picks,
            conversion,
        };
        Ok(Some((columns, if has_header { row.after } else { 0 })))
    }

    /// How to print the records under another header as if they stood under this one.
    fn conversion_from(
        &self,
        dialect: Dialect,
        header: &Row,
        needed: bool,
    ) -> Outcome<Option<(Dialect, Vec<usize>)>> {
        let [ours, theirs] = [&self.names, &header.names].map(|names| {
            let mut sorted: Vec<_> = names.iter().map(|it| folded(it)).zip(0..).collect();
            sorted.sort();
            sorted
        });
        if !ours
            .iter()
            .map(|it| &it.0)
            .eq(theirs.iter().map(|it| &it.0))
        {
            let (theirs, ours) = (listed(&header.names), listed(&self.names));
            let cause = format!(
                "the columns are {theirs}, so they do not fit under the first file's header of {ours}"
            );
            return if needed {
                Err(fault(header.line, cause))
            } else {
                Ok(None)
            };
        }
        let mut order = vec![0; ours.len()];
        for (ours, theirs) in ours.iter().zip(&theirs) {
            order[ours.1] = theirs.1;
        }
        let is_same = order.is_sorted() && dialect.delimiter == self.dialect.delimiter;
        Ok((!is_same).then_some((self.dialect, order)))
    }

    /// A short row that is put in another order needs its empty fields.
    fn width_of(&self, row: &csv::Row) -> usize {
        let least = self.conversion.as_ref().map_or(0, |it| it.1.len());
        row.width().max(least)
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
                |it| row.field(self.place_of(it)),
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
