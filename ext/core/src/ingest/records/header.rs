//! Finds the delimiter and the header of a CSV file in its first rows.
//!
//! The header is the first row. A later one replaces it only if it has more filled cells than every
//! row above, and has the key's names. If the key has none, it has to look like a header instead.

use std::cmp::Reverse;
use std::ops::Range;

use super::csv::{Dialect, Fields, Quotes};
use super::names::has_names;
use super::reading::{Format, Reading};
use crate::Result;
use crate::ingest::ends::LineEnd;
use crate::ingest::{Fault, Outcome, shown};

const SAMPLED_ROWS: usize = 32;
const SAMPLED_BYTES: usize = 4 << 20;

/// Excel has 16,384. Later ones can still be picked by number.
const MOST_NAMES: usize = 1 << 16;

/// The start of a file.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub text: &'a [u8],
    pub line_end: LineEnd,
    pub lines_before: u64,
    /// It had a byte-order mark, or was decoded, so a spreadsheet needs a mark to read it as UTF-8.
    pub needs_mark: bool,
    pub is_all: bool,
    /// The source is a stream that has paused, and its rows should not wait for more.
    pub is_idle: bool,
}

/// A row that is not blank.
#[derive(Clone, Default)]
pub struct Row {
    pub line: u64,
    /// More than one if a quoted field has line breaks.
    lines: u64,
    /// Where it is in the sample, with its ending.
    pub bytes: Range<usize>,
    pub cells: Vec<Vec<u8>>,
    filled: usize,
}

/// The first rows, as one delimiter splits them.
pub struct Head {
    pub dialect: Dialect,
    pub rows: Vec<Row>,
    /// The index of the header, which is 0 in a file that has none.
    pub header: usize,
    /// The length of a first line such as `sep=;`.
    pub stated: usize,
    /// More text would add no row.
    is_complete: bool,
}

/// `None` if more text has to come.
pub fn find(reading: &Reading, sample: Sample) -> Outcome<Option<Head>> {
    let (stated, start) = stated_delimiter(sample);
    let delimiters = match (reading.delimiter.or(stated), reading.format) {
        (Some(delimiter), _) => vec![delimiter],
        (None, Format::Tsv) => b"\t,;".to_vec(),
        (None, _) => b",;\t|".to_vec(),
    };
    let mut heads = read_heads(reading, &delimiters, sample, start)?;
    let is_complete = heads.iter().all(|it| it.is_complete);
    let searches = reading.has_header && reading.skip.is_none();
    if !is_complete && !sample.is_idle && (searches || delimiters.len() > 1) {
        return Ok(None);
    }
    for head in heads.iter_mut().filter(|_| searches) {
        head.header = head.search(reading, sample);
    }
    let has_key = |head: &Head| has_names(&reading.key, head.names());
    keep_if_any(&mut heads, has_key);
    keep_if_any(&mut heads, |head| head.names().len() > 1);
    let is_narrow = heads[0].names().len() < 2;
    let has_tabs = reading.format == Format::Tsv && heads[0].dialect.delimiter == b'\t';
    if is_narrow && reading.has_header || has_tabs && !is_narrow {
        heads.truncate(1);
    }
    heads.sort_by_cached_key(|head| Reverse(head.merit()));

    let rival = heads
        .get(1)
        .filter(|it| it.merit().is_some() && it.merit() == heads[0].merit());
    // With no name to go by, a first row may be a title until another follows it.
    let least_rows = heads[0].header + 1 + usize::from(searches && !reading.has_names());
    if !is_complete && (heads[0].rows.len() < least_rows || !has_key(&heads[0]) || rival.is_some())
    {
        return Ok(None);
    }
    if let Some(rival) = rival {
        let [one, other] = [&heads[0], rival].map(|it| shown(&[it.dialect.delimiter]));
        let cause = format!(
            "the delimiter could be {one} or {other}; say which with --delimiter, or delimiter: in Ruby"
        );
        return Err(Fault::at(rival.rows[rival.header].line, cause));
    }
    let mut head = heads.swap_remove(0);
    if is_narrow && reading.has_header && delimiters.len() > 1 {
        head.dialect.delimiter = head.dialect.line_end.terminator;
    }
    Ok(Some(head))
}

fn keep_if_any(heads: &mut Vec<Head>, fits: impl Fn(&Head) -> bool) {
    if heads.iter().any(&fits) {
        heads.retain(fits);
    }
}

/// The delimiter that a first line such as `sep=;` gives Excel, and where the rows start.
fn stated_delimiter(sample: Sample) -> (Option<u8>, usize) {
    let end = sample.line_end.find(sample.text, sample.is_all);
    let line = &sample.text[..end.map_or(0, |end| sample.text.len().min(end + 1))];
    match *sample.line_end.strip(line) {
        [b's', b'e', b'p', b'=', delimiter] if delimiter != b'"' => (Some(delimiter), line.len()),
        _ => (None, 0),
    }
}

/// Looks no further than `SAMPLED_BYTES`, unless that is too little for one row.
fn read_heads(
    reading: &Reading,
    delimiters: &[u8],
    sample: Sample,
    start: usize,
) -> Result<Vec<Head>> {
    let mut most = SAMPLED_BYTES;
    loop {
        let read = |&it: &u8| Head::read(reading, it, delimiters, sample, start..most);
        let heads: Vec<_> = delimiters.iter().map(read).collect::<Result<_>>()?;
        if most >= sample.text.len() || heads.iter().any(|it| !it.rows.is_empty()) {
            return Ok(heads);
        }
        most *= 2;
    }
}

impl Row {
    /// The cells that count as filled include the first ones of a row that has all the others, as
    /// pandas and R leave the columns of an index unnamed.
    fn new(line: u64, lines: u64, bytes: Range<usize>, cells: Vec<Vec<u8>>) -> Self {
        let filled = cells.iter().filter(|it| !it.is_empty()).count();
        let unnamed = cells.iter().take_while(|it| it.is_empty()).count();
        let has_index = unnamed + filled == cells.len() && (unnamed == 1 || filled > 1);
        let filled = if has_index { cells.len() } else { filled };
        Self {
            line,
            lines,
            bytes,
            cells,
            filled,
        }
    }
}

impl Head {
    /// A row is blank or not whichever of `all` is the delimiter.
    fn read(
        reading: &Reading,
        delimiter: u8,
        all: &[u8],
        sample: Sample,
        within: Range<usize>,
    ) -> Result<Self> {
        // A title's quotes need not be in order.
        let mut dialect = Dialect {
            delimiter,
            line_end: sample.line_end,
            quotes: if reading.has_quotes {
                Quotes::WhereValid
            } else {
                Quotes::Plain
            },
        };
        let is_cut = sample.text.len() > within.end;
        let sampled = &sample.text[..sample.text.len().min(within.end)];
        let is_filler = |it: &u8| all.contains(it) || *it == b'"' || it.is_ascii_whitespace();
        let (mut rows, mut fields, mut start) = (Vec::new(), Fields::default(), within.start);
        let mut line = sample.lines_before + 1 + u64::from(start > 0);
        while rows.len() < SAMPLED_ROWS && start < sampled.len() {
            let Ok(end) = dialect.record_end(&sampled[start..], sample.is_all && !is_cut) else {
                break;
            };
            let bytes = start..sampled.len().min(start + end + 1);
            let text = sample.line_end.strip(&sampled[bytes.clone()]);
            let lines = 1 + sample.line_end.count(text);
            start = bytes.end;
            if !text.iter().all(is_filler) {
                let row = fields.split(dialect, text, MOST_NAMES)?;
                let cells = (0..row.width()).map(|it| row.field(it).trim_ascii().to_vec());
                rows.push(Row::new(line, lines, bytes, cells.collect()));
            }
            line += lines;
        }
        if reading.has_quotes && delimiter != b'\t' {
            dialect.quotes = Quotes::Strict;
        }
        Ok(Self {
            dialect,
            header: 0,
            stated: within.start,
            is_complete: sample.is_all || is_cut || rows.len() == SAMPLED_ROWS,
            rows,
        })
    }

    pub fn names(&self) -> &[Vec<u8>] {
        self.rows.get(self.header).map_or(&[], |row| &row.cells)
    }

    fn search(&self, reading: &Reading, sample: Sample) -> usize {
        let (mut header, mut most_above) = (0, 0);
        for (index, row) in self.rows.iter().enumerate() {
            let fits = || match reading.has_names() {
                true => has_names(&reading.key, &row.cells),
                false => self.looks_like_header(index, most_above, sample),
            };
            if index > 0 && row.filled > most_above && fits() {
                header = index;
            }
            most_above = most_above.max(row.filled);
        }
        header
    }

    /// Each test errs towards keeping the rows above, which are then read as records.
    fn looks_like_header(&self, index: usize, most_above: usize, sample: Sample) -> bool {
        let (row, below) = (&self.rows[index], &self.rows[index + 1..]);
        let follows_blank = self.rows[index - 1].bytes.end < row.bytes.start;
        let stands_apart = follows_blank || row.filled >= 2 * most_above;
        let fuller_below = below.iter().filter(|it| it.filled > most_above).count();
        let starts_with_number =
            str::from_utf8(&row.cells[0]).is_ok_and(|it| it.parse::<f64>().is_ok());
        let is_prose = (sample.text[row.bytes.clone()].split(|&it| it == self.dialect.delimiter))
            .skip(1)
            .all(|rest| rest.starts_with(b" "));
        stands_apart && 2 * fuller_below > below.len() && !starts_with_number && !is_prose
    }

    /// How many lines, from the header on, agree on a width of two or more, then how few quotes are
    /// left in the cells, and then that width. A wrong delimiter makes a row of each line of a
    /// quoted field, and leaves its quotes.
    fn merit(&self) -> Option<(u64, Reverse<usize>, usize, Reverse<usize>)> {
        let rows = || self.rows.iter().skip(self.header);
        let lines_with = |width| {
            let agreeing = rows().filter(|it| it.cells.len() == width);
            agreeing.map(|it| it.lines).sum::<u64>()
        };
        let widths = rows().map(|it| it.cells.len());
        let (agreeing, width) = widths.map(|it| (lines_with(it), it)).max()?;
        let cells = rows().flat_map(|it| &it.cells);
        let quotes = cells.map(|it| memchr::memchr_iter(b'"', it).count()).sum();
        (width > 1).then_some((agreeing, Reverse(quotes), width, Reverse(self.header)))
    }
}
