//! Finds the delimiter and the header of a CSV file in its first rows.

use std::cmp::Reverse;

use super::csv::{Dialect, Fields, Quotes};
use super::{Column, Format, Reading, fault, shown};
use crate::Result;
use crate::hash::KeyRules;
use crate::ingest::Outcome;
use crate::ingest::cutter::count_lines;

const SAMPLED_ROWS: usize = 32;
const SAMPLED_BYTES: usize = 4 << 20;

/// Excel has 16,384. Later ones can still be picked by number.
const MOST_NAMES: usize = 1 << 16;

/// The start of a file.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub text: &'a [u8],
    pub terminator: u8,
    pub is_all: bool,
    /// The source is a pipe whose writer has paused.
    pub is_all_for_now: bool,
}

/// A row that is not blank.
#[derive(Default)]
pub struct Row {
    pub text: Vec<u8>,
    pub line: u64,
    /// Where the next row starts.
    pub after: usize,
    pub names: Vec<Vec<u8>>,
    filled: usize,
}

/// The first rows, as one delimiter splits them.
pub struct Table {
    pub dialect: Dialect,
    rows: Vec<Row>,
    /// The commonest number of fields, and how many rows have it.
    width: usize,
    agreeing: usize,
}

/// A name as it is compared: in any letter case, and with any spaces around it.
pub fn folded(name: &[u8]) -> Vec<u8> {
    let (ignore_case, trim, mut key) = (true, true, Vec::new());
    let written = KeyRules { ignore_case, trim }.write(name, &mut key);
    written.map_or(Vec::new(), |()| key)
}

/// The table that suits a file best, and its header or first row. `None` if more has to come.
pub fn find(reading: &Reading, sample: Sample) -> Outcome<Option<(Dialect, Row)>> {
    let delimiters = match (reading.delimiter, reading.format) {
        (Some(delimiter), _) => vec![delimiter],
        (None, Format::Tsv) => b"\t,;".to_vec(),
        (None, _) => b",;\t|".to_vec(),
    };
    let read = |&delimiter: &u8| Table::read(delimiter, sample);
    let mut tables: Vec<_> = delimiters.iter().map(read).collect::<Result<_>>()?;
    // A TSV file with any tab in it has no other delimiter.
    let has_tabs =
        reading.format == Format::Tsv && tables[0].rows.iter().any(|it| it.names.len() > 1);
    tables.truncate(if has_tabs { 1 } else { delimiters.len() });
    let merit = |it: &Table| {
        (
            it.named_row(reading).is_some(),
            it.width > 1,
            it.agreeing,
            it.width,
        )
    };
    tables.sort_by_cached_key(|it| Reverse(merit(it)));

    let best = &tables[0];
    let is_long = sample.text.len() > SAMPLED_BYTES && !best.rows.is_empty();
    let has_enough = sample.is_all || is_long || best.rows.len() == SAMPLED_ROWS;
    let named = best.named_row(reading);
    let is_clear = match named {
        Some(row) => best.rows[row].filled > 1 || sample.is_all_for_now,
        None if !reading.has_header => sample.is_all_for_now && !best.rows.is_empty(),
        None => sample.is_all_for_now && best.agreeing > 1 && best.width > 1,
    };
    if !has_enough && !is_clear {
        return Ok(None);
    }
    if let Some(other) = tables
        .get(1)
        .filter(|it| it.width > 1 && merit(it) == merit(best))
    {
        let [one, other] = [best, other].map(|it| shown(&[it.dialect.delimiter]));
        let cause = format!(
            "the delimiter could be {one} or {other}; say which with --delimiter, or delimiter: in Ruby"
        );
        return Err(fault(best.rows[0].line, cause));
    }
    let is_header = |&row: &usize| !reading.has_header || !best.is_title(row);
    let row = named.or_else(|| (0..best.rows.len()).find(is_header));
    let Table { dialect, rows, .. } = tables.swap_remove(0);
    let row = rows.into_iter().nth(row.unwrap_or(0));
    Ok(Some((dialect, row.unwrap_or_default())))
}

impl Table {
    fn read(delimiter: u8, sample: Sample) -> Result<Self> {
        // A title's quotes need not be in order.
        let mut dialect = Dialect {
            delimiter,
            terminator: sample.terminator,
            quotes: Quotes::WhereValid,
        };
        let (mut rows, mut fields, mut after, mut line) = (Vec::new(), Fields::default(), 0, 1);
        while rows.len() < SAMPLED_ROWS && after < sample.text.len() {
            let rest = &sample.text[after..];
            let Ok(Some(end)) = dialect.record_end(rest, sample.is_all) else {
                break;
            };
            let text = rest[..end].strip_suffix(b"\r").unwrap_or(&rest[..end]);
            after = sample.text.len().min(after + end + 1);
            let row = fields.split(dialect, text, MOST_NAMES)?;
            let names: Vec<_> = (0..row.width())
                .map(|it| row.field(it).trim_ascii().to_vec())
                .collect();
            let filled = names.iter().filter(|it| !it.is_empty()).count();
            if filled > 0 {
                let text = text.to_vec();
                rows.push(Row {
                    text,
                    line,
                    after,
                    names,
                    filled,
                });
            }
            line += 1 + count_lines(sample.terminator, text);
        }
        let sharing = |width| rows.iter().filter(|it| it.names.len() == width).count();
        let widths = rows
            .iter()
            .map(|it| (sharing(it.names.len()), it.names.len()));
        let (agreeing, width) = widths.max().unwrap_or_default();
        if delimiter != b'\t' {
            dialect.quotes = Quotes::Strict;
        }
        Ok(Self {
            dialect,
            rows,
            width,
            agreeing,
        })
    }

    /// Whether a row has too few cells to be the header of the rows below it. A spreadsheet pads
    /// a title with empty cells.
    fn is_title(&self, index: usize) -> bool {
        let row = &self.rows[index];
        let fullest = self.rows[index..]
            .iter()
            .map(|it| it.filled)
            .max()
            .unwrap_or(0);
        // The column of an index often has no name.
        let is_sparse = row.filled * 2 <= fullest && !(fullest == 2 && row.names[0].is_empty());
        self.width > 1 && (is_sparse || row.names.len() < self.width && row.filled < fullest)
    }

    /// The row that has every name of the key, with nothing but titles above it.
    fn named_row(&self, reading: &Reading) -> Option<usize> {
        let names = reading
            .key
            .iter()
            .filter(|it| matches!(it, Column::Name(_)));
        let names: Vec<_> = names.map(|it| folded(&it.text())).collect();
        let has_names = |row: &Row| {
            let has = |name: &Vec<u8>| row.names.iter().any(|it| folded(it) == *name);
            !names.is_empty() && names.iter().all(has)
        };
        let may_be_header = |&index: &usize| {
            let is_above = |it: usize| self.is_title(it) || self.rows[it].filled == 1;
            has_names(&self.rows[index]) && (0..index).all(is_above)
        };
        // A title may be the name of a column too, and a value may be in a file of one column.
        let mut rows = (0..self.rows.len()).filter(may_be_header);
        let wide = rows.clone().find(|&it| self.rows[it].filled > 1);
        wide.or_else(|| rows.next())
    }
}
