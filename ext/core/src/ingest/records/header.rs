//! Finds the delimiter and the header of a CSV file in its first rows.
//!
//! Nothing is decided while more text could change it, so it does not matter how the bytes arrive.

use std::cmp::Reverse;
use std::ops::Range;

use super::csv::{Dialect, Fields, Quotes};
use super::{Column, Format, Reading, fault, shown};
use crate::Result;
use crate::hash::KeyRules;
use crate::ingest::Outcome;
use crate::ingest::ends::count_lines;

const MAY_BE_TITLE: &str = "this row may be a title or the header; give the key by its name, \
    or remove the title";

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
}

/// A row that is not blank.
#[derive(Clone, Default)]
pub struct Row {
    pub text: Vec<u8>,
    pub line: u64,
    start: usize,
    /// Where the next row starts.
    pub after: usize,
    pub names: Vec<Vec<u8>>,
    filled: usize,
}

/// The first rows, as one delimiter splits them.
struct Candidate {
    dialect: Dialect,
    rows: Vec<Row>,
    /// More text would add no row.
    is_complete: bool,
}

/// A name as it is compared: in any letter case, and with any spaces around it.
pub fn folded(name: &[u8]) -> Vec<u8> {
    let (ignore_case, trim, mut key) = (true, true, Vec::new());
    let written = KeyRules { ignore_case, trim }.write(name, &mut key);
    written.map_or(Vec::new(), |()| key)
}

/// A file's dialect, and its header or first row. `None` if more has to come.
pub fn find(reading: &Reading, sample: Sample) -> Outcome<Option<(Dialect, Row)>> {
    let (stated, start) = stated_delimiter(sample);
    let delimiters = match (reading.delimiter.or(stated), reading.format) {
        (Some(delimiter), _) => vec![delimiter],
        (None, Format::Tsv) => b"\t,;".to_vec(),
        (None, _) => b",;\t|".to_vec(),
    };
    let candidates = read_candidates(&delimiters, sample, start)?;
    let has_come = |row: usize| {
        candidates
            .iter()
            .all(|it| it.is_complete || row < it.rows.len())
    };
    let names = reading
        .key
        .iter()
        .filter(|it| matches!(it, Column::Name(_)));
    let names: Vec<_> = names.map(|it| folded(&it.text())).collect();
    let heading = |row: usize| -> Vec<_> {
        candidates
            .iter()
            .filter(|it| it.may_be_header(row, &names))
            .collect()
    };
    let is_lone = |row: usize| heading(row).iter().all(|it| it.rows[row].filled < 2);

    let Some(mut row) = (0..SAMPLED_ROWS).find(|&it| !heading(it).is_empty()) else {
        // The caller lists this row's names in its error.
        let wide = |it: usize| {
            candidates
                .iter()
                .find_map(|all| all.rows.get(it).filter(|it| it.filled > 1))
        };
        let row = (0..SAMPLED_ROWS)
            .find_map(wide)
            .or(candidates[0].rows.first());
        let found = (candidates[0].dialect, row.cloned().unwrap_or_default());
        return Ok(has_come(SAMPLED_ROWS).then_some(found));
    };
    let needs_next = reading.has_header && (names.is_empty() || is_lone(row));
    if !has_come(row + usize::from(needs_next)) {
        return Ok(None);
    }
    // A title may be the name of a column too.
    row += usize::from(!names.is_empty() && is_lone(row) && !is_lone(row + 1));

    let mut fitting = heading(row);
    let is_wide = |it: &Candidate| it.rows[row].names.len() > 1;
    let is_narrow = !fitting.iter().any(|it| is_wide(it));
    let wants_more = reading
        .key
        .iter()
        .any(|it| matches!(it, Column::Number(2..)));
    if !is_narrow {
        fitting.retain(|it| is_wide(it));
    }
    let has_tabs =
        reading.format == Format::Tsv && !is_narrow && fitting[0].dialect.delimiter == b'\t';
    if has_tabs || is_narrow && (reading.has_header || !wants_more) {
        fitting.truncate(1);
    }
    if fitting.len() > 1 && !has_come(SAMPLED_ROWS) {
        return Ok(None);
    }
    let best = best_of(fitting, row)?;
    if reading.has_header && names.is_empty() && best.may_have_title(&candidates) {
        return Err(fault(best.rows[0].line, MAY_BE_TITLE));
    }
    let mut dialect = best.dialect;
    if is_narrow && reading.has_header && delimiters.len() > 1 {
        dialect.delimiter = dialect.terminator;
    }
    Ok(Some((dialect, best.rows[row].clone())))
}

/// The delimiter that a first line such as `sep=;` gives Excel, and where the rows start.
fn stated_delimiter(sample: Sample) -> (Option<u8>, usize) {
    let mut lines =
        sample.text[..sample.text.len().min(7)].split_inclusive(|&it| it == sample.terminator);
    match lines.next().unwrap_or_default() {
        line @ (&[b's', b'e', b'p', b'=', delimiter, end]
        | &[b's', b'e', b'p', b'=', delimiter, b'\r', end])
            if end == sample.terminator && !b"\"\r".contains(&delimiter) =>
        {
            (Some(delimiter), line.len())
        }
        _ => (None, 0),
    }
}

/// Looks no further than `SAMPLED_BYTES`, unless that is too little for one row.
fn read_candidates(delimiters: &[u8], sample: Sample, start: usize) -> Result<Vec<Candidate>> {
    let mut most = SAMPLED_BYTES;
    loop {
        let read = |&it: &u8| Candidate::read(it, delimiters, sample, start..most);
        let candidates: Vec<_> = delimiters.iter().map(read).collect::<Result<_>>()?;
        if most >= sample.text.len() || candidates.iter().any(|it| !it.rows.is_empty()) {
            return Ok(candidates);
        }
        most *= 2;
    }
}

/// The candidate whose rows, from `row` on, agree best on how many fields there are.
fn best_of(mut candidates: Vec<&Candidate>, row: usize) -> Outcome<&Candidate> {
    let merit = |candidate: &Candidate| {
        let widths = || candidate.rows[row..].iter().map(|it| it.names.len());
        let shared = widths().map(|width| (widths().filter(|&it| it == width).count(), width));
        let (agreeing, width) = shared.max().unwrap_or_default();
        (width > 1).then_some((agreeing, width))
    };
    candidates.sort_by_cached_key(|it| Reverse(merit(it)));
    match candidates[..] {
        [best, other, ..] if merit(best).is_some() && merit(best) == merit(other) => {
            let [one, other] = [best, other].map(|it| shown(&[it.dialect.delimiter]));
            let cause = format!(
                "the delimiter could be {one} or {other}; say which with --delimiter, or delimiter: in Ruby"
            );
            Err(fault(best.rows[row].line, cause))
        }
        _ => Ok(candidates[0]),
    }
}

impl Candidate {
    /// A row is blank or not whichever of `all` is the delimiter, so the candidates' rows correspond.
    fn read(delimiter: u8, all: &[u8], sample: Sample, within: Range<usize>) -> Result<Self> {
        // A title's quotes need not be in order.
        let mut dialect = Dialect {
            delimiter,
            terminator: sample.terminator,
            quotes: Quotes::WhereValid,
        };
        let is_cut = sample.text.len() > within.end;
        let sampled = &sample.text[..sample.text.len().min(within.end)];
        let is_filler = |it: &u8| all.contains(it) || *it == b'"' || it.is_ascii_whitespace();
        let (mut rows, mut fields, mut after) = (Vec::new(), Fields::default(), within.start);
        let mut line = 1 + u64::from(after > 0);
        while rows.len() < SAMPLED_ROWS && after < sampled.len() {
            let (start, rest) = (after, &sampled[after..]);
            let Ok(Some(end)) = dialect.record_end(rest, sample.is_all && !is_cut) else {
                break;
            };
            let text = rest[..end].strip_suffix(b"\r").unwrap_or(&rest[..end]);
            after = sampled.len().min(after + end + 1);
            if !text.iter().all(is_filler) {
                let row = fields.split(dialect, text, MOST_NAMES)?;
                let names: Vec<_> = (0..row.width())
                    .map(|it| row.field(it).trim_ascii().to_vec())
                    .collect();
                let filled = names.iter().filter(|it| !it.is_empty()).count();
                let text = text.to_vec();
                rows.push(Row {
                    text,
                    line,
                    start,
                    after,
                    names,
                    filled,
                });
            }
            line += 1 + count_lines(sample.terminator, text);
        }
        if delimiter != b'\t' {
            dialect.quotes = Quotes::Strict;
        }
        let is_complete = sample.is_all || is_cut || rows.len() == SAMPLED_ROWS;
        Ok(Self {
            dialect,
            rows,
            is_complete,
        })
    }

    /// Whether a row has all these names. One with a number, under a row as full, has them as values.
    fn may_be_header(&self, index: usize, names: &[Vec<u8>]) -> bool {
        self.rows.get(index).is_some_and(|row| {
            let has = |name: &Vec<u8>| row.names.iter().any(|it| folded(it) == *name);
            let is_number = |it: &Vec<u8>| !it.is_empty() && it.iter().all(u8::is_ascii_digit);
            let is_under_header = index > 0 && self.rows[index - 1].filled >= row.filled;
            names.iter().all(has) && !(is_under_header && row.names.iter().any(is_number))
        })
    }

    /// Whether the second row looks more like a header than the first: it is fuller, and the first
    /// is one cell or stands apart; or only another delimiter splits it.
    fn may_have_title(&self, all: &[Self]) -> bool {
        let [first, second, ..] = &self.rows[..] else {
            return false;
        };
        // The column of an index often has no name.
        let is_lone = first.filled == 1 && !first.names[0].is_empty();
        let is_split = |candidate: &Self| candidate.rows.get(1).is_some_and(|it| it.filled > 1);
        second.filled > first.filled && (is_lone || second.start > first.after)
            || second.names.len() == 1 && all.iter().any(is_split)
    }
}
