//! Where quoted records end, and what their fields are.
//!
//! csv-core takes the quotes off. It accepts any input, so a quote that is never closed would
//! swallow records in silence: `record_end` is strict, and fast enough for the splitter's one thread.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder, Terminator};
use memchr::{memchr, memchr2};

use crate::Result;
use crate::machine::memory::{append, lengthen, reserve};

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
    pub terminator: u8,
    pub quotes: Quotes,
}

enum End {
    At(usize),
    NotYet,
    Broken(&'static str),
}

impl Dialect {
    pub fn has_quotes(&self) -> bool {
        self.quotes != Quotes::Plain
    }

    /// Appends the end of each whole record, and tells what is wrong with the next, if anything.
    pub fn find_ends(
        self,
        text: &[u8],
        is_all: bool,
        ends: &mut Vec<u32>,
    ) -> Result<Option<&'static str>> {
        let mut start = 0;
        while start < text.len() {
            match self.record_end(&text[start..], is_all) {
                Ok(Some(end)) => start += end,
                other => return Ok(other.err()),
            }
            reserve(ends, 1)?;
            ends.push(start as u32);
            start += 1;
        }
        Ok(None)
    }

    /// The end of the first record. `None` if it has not all come.
    pub fn record_end(
        self,
        text: &[u8],
        is_all: bool,
    ) -> std::result::Result<Option<usize>, &'static str> {
        match self.strict_end(text, is_all) {
            End::At(end) => Ok(Some(end)),
            End::NotYet => Ok(None),
            End::Broken(cause) if self.quotes == Quotes::Strict => Err(cause),
            End::Broken(_) => Ok(memchr(self.terminator, text).or(is_all.then_some(text.len()))),
        }
    }

    /// Only a quote that starts a field opens it, so `5" disk` is ordinary text.
    fn strict_end(self, text: &[u8], is_all: bool) -> End {
        let or_wait = |end| if is_all { end } else { End::NotYet };
        let mut at = 0;
        loop {
            if text.get(at) != Some(&b'"') {
                let Some(ahead) = memchr2(b'"', self.terminator, &text[at..]) else {
                    return or_wait(End::At(text.len()));
                };
                at += ahead;
            }
            if text[at] == self.terminator {
                return End::At(at);
            }
            let opens = self.has_quotes() && (at == 0 || text[at - 1] == self.delimiter);
            at += 1;
            if !opens {
                continue;
            }
            loop {
                let Some(ahead) = memchr(b'"', &text[at..]) else {
                    return or_wait(End::Broken("a quote is never closed"));
                };
                at += ahead + 2;
                match text[at - 1..] {
                    [b'"', ..] => {}
                    [byte, ..] if byte == self.terminator => return End::At(at - 1),
                    [byte, ..] if byte == self.delimiter => break,
                    [b'\r', b'\n', ..] if self.terminator == b'\n' => return End::At(at),
                    [] | [b'\r'] => return or_wait(End::At(text.len())),
                    _ => {
                        return End::Broken(
                            "text follows a closing quote; a quote within quotes must be doubled",
                        );
                    }
                }
            }
        }
    }

    /// Whether a row has nothing but delimiters and spaces.
    pub fn is_blank(self, record: &[u8]) -> bool {
        let is_filler = |&byte: &u8| byte == self.delimiter || byte.is_ascii_whitespace();
        record.iter().all(is_filler)
    }

    pub fn write_field(self, field: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let is_special = |&byte: &u8| {
            b"\"\r\n".contains(&byte) || [self.delimiter, self.terminator].contains(&byte)
        };
        if !field.iter().any(is_special) {
            return append(out, field);
        }
        for piece in field.split(|&byte| byte == b'"').enumerate() {
            append(out, if piece.0 == 0 { b"\"" } else { b"\"\"" })?;
            append(out, piece.1)?;
        }
        append(out, b"\"")
    }
}

/// Splits the records of one dialect.
#[derive(Default)]
pub struct Fields {
    /// Made at the first quote.
    reader: Option<Box<Reader>>,
    unquoted: Vec<u8>,
    ends: Vec<u32>,
}

/// Each field is followed by one byte that is not its own.
pub struct Row<'a> {
    text: &'a [u8],
    ends: &'a [u32],
}

impl<'a> Row<'a> {
    pub fn width(&self) -> usize {
        self.ends.len()
    }

    /// A field past the last is empty.
    #[inline]
    pub fn field(&self, index: usize) -> &'a [u8] {
        let Some(&end) = self.ends.get(index) else {
            return &[];
        };
        let start = index.checked_sub(1).map_or(0, |it| self.ends[it] + 1);
        &self.text[start as usize..end as usize]
    }
}

impl Fields {
    /// The first `most` fields of a whole record.
    #[inline]
    pub fn split<'a>(
        &'a mut self,
        dialect: Dialect,
        record: &'a [u8],
        most: usize,
    ) -> Result<Row<'a>> {
        self.ends.clear();
        let (mut text, mut start) = (record, 0);
        while self.ends.len() < most && start <= record.len() {
            if record.get(start) == Some(&b'"') && is_quoted(dialect, record) {
                self.unquote(dialect, record, start, most)?;
                text = &self.unquoted;
                break;
            }
            let len = memchr(dialect.delimiter, &record[start..]);
            let end = len.map_or(record.len(), |len| start + len);
            reserve(&mut self.ends, 1)?;
            self.ends.push(end as u32);
            start = end + 1;
        }
        let ends = &self.ends;
        Ok(Row { text, ends })
    }

    /// Goes on from `start`, which is a field's.
    fn unquote(
        &mut self,
        dialect: Dialect,
        record: &[u8],
        start: usize,
        most: usize,
    ) -> Result<()> {
        let reader = self.reader.get_or_insert_with(|| {
            let mut builder = ReaderBuilder::new();
            builder
                .delimiter(dialect.delimiter)
                .terminator(Terminator::Any(dialect.terminator));
            Box::new(builder.build())
        });
        reader.reset();
        lengthen(&mut self.unquoted, record.len() + 1)?;
        self.unquoted[..start].copy_from_slice(&record[..start]);
        let (mut rest, mut end) = (&record[start..], start);
        while self.ends.len() < most {
            let (result, taken, written) = reader.read_field(rest, &mut self.unquoted[end..]);
            (rest, end) = (&rest[taken..], end + written);
            match result {
                ReadFieldResult::InputEmpty => continue,
                ReadFieldResult::Field { .. } => reserve(&mut self.ends, 1)?,
                _ => break,
            }
            self.ends.push(end as u32);
            end = record.len().min(end + 1);
        }
        Ok(())
    }
}

fn is_quoted(dialect: Dialect, record: &[u8]) -> bool {
    match dialect.quotes {
        Quotes::WhereValid => matches!(dialect.strict_end(record, true), End::At(_)),
        quotes => quotes == Quotes::Strict,
    }
}
