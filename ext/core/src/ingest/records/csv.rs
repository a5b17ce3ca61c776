//! Where quoted records end, and what their fields are.
//!
//! CSV libraries accept any input, so a quote that is never closed would swallow records in silence.
//! This is strict about that, and lenient about white space around the quotes.

use std::ops::Range;

use memchr::{memchr, memchr3};

use crate::Result;
use crate::ingest::ends::LineEnd;
use crate::machine::memory::{append, reserve};

pub const NEVER_CLOSED: &str = "a quote is never closed; if quotes are ordinary characters here, pass \
                            --no-quotes, or quotes: false in Ruby";
const TEXT_AFTER_QUOTE: &str = "text follows a closing quote; if quotes are ordinary characters \
                                here, pass --no-quotes, or quotes: false in Ruby";

#[derive(Clone, Copy, PartialEq)]
pub enum Quotes {
    /// They are ordinary bytes.
    Plain,
    Strict,
    /// They are ordinary in a line where they would be an error. Spreadsheets quote the fields of
    /// TSV, and databases do not.
    WhereValid,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Dialect {
    /// With one column it is the terminator, which no record has outside quotes.
    pub delimiter: u8,
    pub line_end: LineEnd,
    pub quotes: Quotes,
}

/// Why a record or a field has no end.
#[derive(Clone, Copy, PartialEq)]
pub enum Unended {
    /// More text has to come.
    NotYet,
    Broken(&'static str),
}

type Scanned<T> = std::result::Result<T, Unended>;

struct Quoted {
    content: Range<usize>,
    /// Where the delimiter or the line's ending is.
    end: usize,
}

impl Dialect {
    /// Where the last byte of the first record's ending is. `is_all` says that no more text follows.
    pub fn record_end(self, text: &[u8], is_all: bool) -> Scanned<usize> {
        match self.strict_end(text, is_all) {
            Err(Unended::Broken(_)) if self.quotes == Quotes::WhereValid => {
                self.line_end.find(text, is_all).ok_or(Unended::NotYet)
            }
            end => end,
        }
    }

    /// Only a quote that starts a field opens it, so `5" disk` is ordinary text.
    fn strict_end(self, text: &[u8], is_all: bool) -> Scanned<usize> {
        let ([terminator, other], mut at) = (self.line_end.bytes(), 0);
        loop {
            if text.get(at) != Some(&b'"') {
                let ahead = memchr3(b'"', terminator, other, &text[at..]);
                at = ahead.map_or(text.len(), |ahead| at + ahead);
            }
            if text.get(at) != Some(&b'"') {
                let end = self.line_end.find(&text[at..], is_all);
                return end.map(|end| at + end).ok_or(Unended::NotYet);
            }
            let start = at
                - text[..at]
                    .iter()
                    .rev()
                    .take_while(|&&it| self.is_space(it))
                    .count();
            at = match start == 0 || text[start - 1] == self.delimiter {
                true => self
                    .quoted(text, start, is_all)?
                    .map_or(at + 1, |it| it.end),
                false => at + 1,
            };
        }
    }

    fn is_space(self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t') && byte != self.delimiter
    }

    /// The field at `start`, if it is quoted. After a space, a quote may well be text, so it counts
    /// only if it is closed properly, and on the same line.
    #[inline]
    fn quoted(self, text: &[u8], start: usize, is_all: bool) -> Scanned<Option<Quoted>> {
        let open = start
            + text[start..]
                .iter()
                .take_while(|&&it| self.is_space(it))
                .count();
        if self.quotes == Quotes::Plain || text.get(open) != Some(&b'"') {
            return Ok(None);
        } else if open == start {
            return self.close(text, open, is_all).map(Some);
        }
        let [terminator, other] = self.line_end.bytes();
        let mut at = open + 1;
        loop {
            match memchr3(b'"', terminator, other, &text[at..]).map(|ahead| &text[at + ahead..]) {
                Some(rest @ [b'"', b'"', ..]) => at = text.len() - rest.len() + 2,
                Some([b'"', ..]) | None => break,
                Some(_) => return Ok(None),
            }
        }
        match self.close(text, open, is_all) {
            Err(Unended::Broken(_)) => Ok(None),
            field => field.map(Some),
        }
    }

    #[inline]
    fn close(self, text: &[u8], open: usize, is_all: bool) -> Scanned<Quoted> {
        let mut at = open + 1;
        loop {
            let unended = if is_all {
                Unended::Broken(NEVER_CLOSED)
            } else {
                Unended::NotYet
            };
            at += memchr(b'"', &text[at..]).ok_or(unended)? + 1;
            if text.get(at) != Some(&b'"') {
                break;
            }
            at += 1;
        }
        let end = at
            + text[at..]
                .iter()
                .take_while(|&&it| self.is_space(it))
                .count();
        match text.get(end) {
            None if !is_all => Err(Unended::NotYet),
            Some(byte) if *byte != self.delimiter && !self.line_end.bytes().contains(byte) => {
                Err(Unended::Broken(TEXT_AFTER_QUOTE))
            }
            _ => Ok(Quoted {
                content: open + 1..at - 1,
                end,
            }),
        }
    }

    /// Whether a record of TSV has several lines with as many tabs each, as it would if two stray
    /// quotes had joined rows.
    pub fn may_join_rows(self, record: &[u8]) -> bool {
        let terminator = self.line_end.terminator;
        if self.quotes != Quotes::WhereValid || memchr(terminator, record).is_none() {
            return false;
        }
        let tabs_in = |line| memchr::memchr_iter(self.delimiter, line).count();
        let mut tabs = (record.split(|&it| it == terminator))
            .filter(|line| !line.trim_ascii().is_empty())
            .map(tabs_in);
        let (first, mut fields) = (tabs.next().unwrap_or(0), Fields::default());
        let width = fields
            .split(self, record, usize::MAX)
            .map_or(0, |row| row.width());
        first + 1 >= width && first > 0 && tabs.all(|it| it == first)
    }

    /// Whether a row has nothing but delimiters and spaces.
    pub fn is_blank(self, record: &[u8]) -> bool {
        let is_filler = |&byte: &u8| byte == self.delimiter || byte.is_ascii_whitespace();
        record.iter().all(is_filler)
    }

    pub fn write_field(self, field: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let special = [b'"', b'\r', b'\n', self.delimiter, self.line_end.terminator];
        if self.quotes == Quotes::Plain || !field.iter().any(|byte| special.contains(byte)) {
            return append(out, field);
        }
        for (index, piece) in field.split(|&byte| byte == b'"').enumerate() {
            append(out, if index == 0 { b"\"" } else { b"\"\"" })?;
            append(out, piece)?;
        }
        append(out, b"\"")
    }
}

/// Memory for splitting one record after another.
#[derive(Default)]
pub struct Fields {
    /// Those from the record's length on are in `unescaped`.
    ranges: Vec<Range<usize>>,
    unescaped: Vec<u8>,
}

pub struct Row<'a> {
    record: &'a [u8],
    fields: &'a Fields,
}

impl<'a> Row<'a> {
    pub fn width(&self) -> usize {
        self.fields.ranges.len()
    }

    /// A field past the last is empty.
    #[inline]
    pub fn field(&self, index: usize) -> &'a [u8] {
        let (range, len) = (self.fields.ranges.get(index), self.record.len());
        match range.cloned().unwrap_or_default() {
            range if range.end <= len => &self.record[range],
            range => &self.fields.unescaped[range.start - len..range.end - len],
        }
    }
}

impl Fields {
    /// The first `most` fields of a whole record.
    #[inline]
    pub fn split<'a>(
        &'a mut self,
        mut dialect: Dialect,
        record: &'a [u8],
        most: usize,
    ) -> Result<Row<'a>> {
        self.ranges.clear();
        self.unescaped.clear();
        let mut start = 0;
        while self.ranges.len() < most && start <= record.len() {
            let mut quoted = match record.get(start) {
                Some(b'"' | b' ' | b'\t') => dialect.quoted(record, start, true).ok().flatten(),
                _ => None,
            };
            if quoted.is_some() && dialect.quotes == Quotes::WhereValid {
                let is_valid = dialect.strict_end(record, true).is_ok();
                dialect.quotes = if is_valid {
                    Quotes::Strict
                } else {
                    Quotes::Plain
                };
                quoted = quoted.filter(|_| is_valid);
            }
            let (range, end) = match quoted {
                Some(Quoted { content, end }) => (self.unescape(record, content)?, end),
                None => {
                    let len = memchr(dialect.delimiter, &record[start..]);
                    let end = len.map_or(record.len(), |len| start + len);
                    (start..end, end)
                }
            };
            reserve(&mut self.ranges, 1)?;
            self.ranges.push(range);
            start = end + 1;
        }
        Ok(Row {
            record,
            fields: self,
        })
    }

    fn unescape(&mut self, record: &[u8], content: Range<usize>) -> Result<Range<usize>> {
        let text = &record[content.clone()];
        if memchr(b'"', text).is_none() {
            return Ok(content);
        }
        let start = record.len() + self.unescaped.len();
        // Every second piece is the second quote of a pair.
        for piece in text.split_inclusive(|&byte| byte == b'"').step_by(2) {
            append(&mut self.unescaped, piece)?;
        }
        Ok(start..record.len() + self.unescaped.len())
    }
}
