//! Splits a file's text into chunks of whole records. This is the part that only one thread can do.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::io::Read;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::chunk::Chunk;
use super::coding::UTF8_MARK;
use super::encoding::TextEncoding;
use super::ends::{self, LineEnd};
use super::findings::Cause;
use super::records::{Dialect, KeyExtractor, NEVER_CLOSED, Quotes, Reading, Sample, Unended};
use super::source::{Feed, Flow, Source, Text};
use super::{CHUNK, Fault, Outcome, signatures};
use crate::error::{Error, Result, require};
use crate::machine::memory::{append, lengthen, reserve};

const MAX_RECORD: usize = 64 << 20;

/// With this much text and no whole record, the record is too long even without a mark and a CR.
const TOO_LONG: usize = MAX_RECORD + UTF8_MARK.len() + 2;

/// A decoder needs room for a whole character.
const LEAST_ROOM: usize = 16;

/// How long a chunk of the usual size may wait to be filled.
const FILLING: Duration = Duration::from_millis(5);

const ENDS_IN_NUL: Error = Error::BadText(
    "the input has no line ends, but ends in NUL; pass -z, or terminator: \"\\0\" in Ruby",
);

const QUOTED_ROWS: &str = "a pair of quotes makes one record of what may be several rows; if quotes \
                           are ordinary characters here, pass --no-quotes, or quotes: false in Ruby";

const STRAY_RETURN: &str = "a CR with no LF ends a row, and the next row is short; if the CR is a \
                            part of a field, that field needs quotes";

const CUT_ROW: &str = "the last row has no line ending, and fewer fields than the header, so the \
                       file may be cut short";

/// What a pipeline needs next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// It can go on by itself.
    Working,
    /// All that has come is consumed, and there is no more for now.
    NeedsInput,
    /// All of a file is consumed. Another may follow.
    FileEnded,
}

/// What a new reader needs to go on within a file of plain text: all that its start has shown.
#[derive(Clone)]
pub struct Checkpoint {
    pub(super) lines_used: u64,
    line_end: Option<LineEnd>,
    has_mark: bool,
    extractor: Option<Arc<KeyExtractor>>,
    first: Option<Arc<KeyExtractor>>,
}

pub struct Splitter {
    pub source: Text,
    reading: Arc<Reading>,
    /// A chunk has about this many bytes.
    pub size: usize,
    /// The first `len` bytes are read and not split off. Then comes `backlog`, and then the source.
    text: Vec<u8>,
    len: usize,
    backlog: VecDeque<u8>,
    /// No record ends before this, and whether a quote is surely open there.
    searched: usize,
    is_in_quotes: bool,
    /// How the source ended. Its error comes after the records before it.
    end: Option<Result<()>>,
    /// Known once the first line has been seen.
    line_end: Option<LineEnd>,
    has_mark: bool,
    /// The source has paused since the last split.
    pub is_idle: bool,
    /// The rest of a line that was too long is being dropped.
    is_discarding: bool,
    pub lines_split: u64,
    /// Known once the header has been seen.
    extractor: Option<Arc<KeyExtractor>>,
    /// The key extractor of the first file, whose header stands for all.
    pub first: Option<Arc<KeyExtractor>>,
}

impl Splitter {
    pub fn new(reading: Arc<Reading>, size: usize) -> Self {
        Self {
            source: Text::of(
                Feed::default(),
                reading.encoding,
                reading.terminator.is_none(),
            ),
            reading,
            size,
            text: Vec::new(),
            len: 0,
            backlog: VecDeque::new(),
            searched: 0,
            is_in_quotes: false,
            end: None,
            line_end: None,
            has_mark: false,
            is_idle: false,
            is_discarding: false,
            lines_split: 0,
            extractor: None,
            first: None,
        }
    }

    pub fn for_next_file(&mut self) -> Self {
        let mut next = Self::new(self.reading.clone(), self.size);
        next.source.feed().bytes_read = self.source.feed().bytes_read;
        next.first = self.first.take();
        next
    }

    /// What has been read and not split off, unless a new reader could make nothing of it.
    pub fn unread(&self) -> Option<Vec<&[u8]>> {
        let (first, second) = self.backlog.as_slices();
        let own = [&self.text[..self.len], first, second];
        let stands_alone = self.extractor.as_ref().is_none_or(|it| !it.has_header());
        let stands_alone = stands_alone && !self.is_discarding;
        stands_alone.then_some([&own[..], &self.source.unread()?].concat())
    }

    /// Just after what has been split off.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            lines_used: self.lines_split,
            line_end: self.line_end,
            has_mark: self.has_mark,
            extractor: self.extractor.clone(),
            first: self.first.clone(),
        }
    }

    /// What follows is not a file's start, so no mark or signature is sought in it.
    pub fn resume_at(&mut self, checkpoint: Checkpoint) {
        self.lines_split = checkpoint.lines_used;
        (self.line_end, self.has_mark) = (checkpoint.line_end, checkpoint.has_mark);
        (self.extractor, self.first) = (checkpoint.extractor, checkpoint.first);
        if self.line_end.is_some() {
            self.source.take_as_plain();
        }
    }

    /// Fills `chunk`, or else says why it has no whole record.
    pub fn split(&mut self, chunk: &mut Chunk) -> Outcome<Option<Step>> {
        let needs_input = self.fill()?;
        if self.is_worth_searching() {
            let is_split = self.split_records(chunk)?;
            self.is_idle = false;
            if is_split {
                (self.searched, self.is_in_quotes) = (0, false);
                return Ok(None);
            }
            // A line that ended no record ended within quotes.
            let text = &self.text[..self.len];
            let last = memchr::memrchr2(b'"', self.line_end().terminator, text);
            self.is_in_quotes = self.extractor.is_some() && last.is_some_and(|it| text[it] != b'"');
        }
        // What follows a CR decides whether that is an ending by itself.
        self.searched = self.len.saturating_sub(2);
        match self.end {
            _ if self.len >= TOO_LONG => Err(Fault::at(self.lines_split + 1, self.too_long())),
            Some(end) if self.backlog.is_empty() => Ok(end.map(|()| Some(Step::FileEnded))?),
            _ if needs_input => Ok(Some(Step::NeedsInput)),
            _ => Ok(Some(Step::Working)),
        }
    }

    /// Reads a chunk's worth, or doubles a record that is not whole yet, so that searching it
    /// from its start each time stays linear. Returns whether the source ran dry.
    fn fill(&mut self) -> Result<bool> {
        let wanted = self.size.max(self.len * 2).min(TOO_LONG);
        let deadline = Instant::now() + FILLING * wanted.div_ceil(CHUNK) as u32;
        while self.len < wanted {
            // A small input should not pay for a large buffer.
            let room = wanted.min((self.len * 4).max(self.text.len()).max(4096));
            lengthen(&mut self.text, room + LEAST_ROOM)?;
            let space = &mut self.text[self.len..room + LEAST_ROOM];
            let flow = match self.end {
                _ if !self.backlog.is_empty() => Ok(Flow::Bytes(self.backlog.read(space)?)),
                Some(_) => break,
                None => self.source.read(space),
            };
            match flow {
                Ok(Flow::Bytes(len)) => self.len += len,
                Ok(Flow::NeedsInput) => return Ok(true),
                end => self.end = Some(end.map(drop)),
            }
            if Instant::now() > deadline {
                break;
            }
        }
        Ok(false)
    }

    /// A long record that trickles in is searched again only if the new bytes could end it.
    fn is_worth_searching(&mut self) -> bool {
        let fresh = &self.text[self.searched..self.len];
        self.is_in_quotes = self.is_in_quotes && memchr::memchr(b'"', fresh).is_none();
        let [terminator, other] = self.line_end().bytes();
        let may_end = !self.is_in_quotes && memchr::memchr2(terminator, other, fresh).is_some();
        let may_open = self.is_idle && (self.extractor.is_none() || self.reading.skips_bad);
        may_end || may_open || self.end.is_some() || !(self.size..TOO_LONG).contains(&self.len)
    }

    fn line_end(&self) -> LineEnd {
        self.line_end.unwrap_or(LineEnd {
            terminator: self.reading.terminator.unwrap_or(b'\n'),
            or_return: self.reading.terminator.is_none() && self.reading.is_table(),
        })
    }

    fn is_at_end(&self) -> bool {
        self.end == Some(Ok(())) && self.backlog.is_empty()
    }

    fn split_records(&mut self, chunk: &mut Chunk) -> Outcome<bool> {
        chunk.reset();
        let (Some(line_end), Some(extractor)) = (self.line_end, self.extractor.clone()) else {
            return self.open(chunk);
        };
        if self.is_discarding {
            let end = line_end.find(&self.text[..self.len], false);
            self.is_discarding = end.is_none();
            self.skip(end.map_or(self.len, |end| end + 1));
        }
        let (text, at_end) = (&self.text[..self.len], self.is_at_end());
        let quoting = extractor.dialect().filter(|it| needs_scan(*it, text));
        match quoting {
            Some(dialect) => self.scan_records(dialect, chunk)?,
            None => ends::find_all(line_end.terminator, text, &mut chunk.ends)?,
        }
        let is_endless = chunk.ends.is_empty() && text.len() >= TOO_LONG;
        if is_endless || (at_end && chunk.ends.is_empty() && !text.is_empty()) {
            // Of a record whose quote is never closed, only the first line is broken.
            let end = line_end.find(text, at_end);
            chunk.ends.push(end.unwrap_or(text.len()) as u32);
            self.is_discarding = end.is_none();
        }
        let (Some(&first), Some(&last)) = (chunk.ends.first(), chunk.ends.last()) else {
            return Ok(false);
        };
        let has_return =
            self.reading.terminator.is_none() && text[..first as usize].ends_with(b"\r");
        if is_endless || first as usize - usize::from(has_return) > MAX_RECORD {
            if !self.reading.skips_bad {
                return Err(Fault::at(self.lines_split + 1, self.too_long()));
            }
            chunk.broken.insert(0, (0, self.too_long()));
        }
        chunk.len = self.len.min(last as usize + 1);
        let last_start = chunk.start_of(chunk.ends.len() - 1);
        if at_end && last as usize == text.len() && self.is_short(&text[last_start..]) {
            self.warn(chunk, Cause::CutRow, last_start, CUT_ROW);
        }
        self.describe(chunk, extractor);
        self.lines_split += match quoting {
            Some(_) => line_end.count(&text[..chunk.len]),
            None => chunk.ends.len() as u64,
        };

        self.len -= chunk.len;
        lengthen(&mut chunk.text, self.len)?;
        chunk.text[..self.len].copy_from_slice(&self.text[chunk.len..][..self.len]);
        mem::swap(&mut self.text, &mut chunk.text);
        Ok(true)
    }

    fn describe(&self, chunk: &mut Chunk, extractor: Arc<KeyExtractor>) {
        (chunk.line_end, chunk.lines_before) = (self.line_end(), self.lines_split);
        (chunk.reading, chunk.extractor) = (self.reading.clone(), extractor);
        chunk.must_be_utf8 =
            self.source.is_transcoded() || matches!(self.reading.encoding, TextEncoding::Known(_));
    }

    /// Finds the ends of records that have quotes. A broken one ends with its first line, if it is
    /// to be skipped. If not, it fails once it is the first.
    fn scan_records(&self, dialect: Dialect, chunk: &mut Chunk) -> Outcome<()> {
        let (text, at_end, mut start) = (&self.text[..self.len], self.is_at_end(), 0);
        while start < text.len() {
            let rest = &text[start..];
            let scanned = match dialect.record_end(rest, at_end) {
                Err(Unended::NotYet) if self.is_stalled_by(rest) => {
                    Err(Unended::Broken(NEVER_CLOSED))
                }
                scanned => scanned,
            };
            let end = match scanned {
                Ok(end) => end,
                Err(Unended::Broken(cause)) if self.reading.skips_bad => {
                    let Some(end) = dialect.line_end.find(rest, at_end) else {
                        break;
                    };
                    chunk.broken.push((chunk.ends.len(), cause));
                    end
                }
                Err(Unended::Broken(cause)) if start == 0 => {
                    return Err(Fault::at(self.lines_split + 1, cause));
                }
                Err(_) => break,
            };
            if dialect.may_join_rows(&rest[..end]) {
                self.warn(chunk, Cause::QuotedRows, start, QUOTED_ROWS);
            }
            let is_mixed = text[..start].ends_with(b"\r") && rest.get(end) == Some(&b'\n');
            if is_mixed && self.is_short(&rest[..end]) {
                self.warn(chunk, Cause::StrayReturn, start, STRAY_RETURN);
            }
            reserve(&mut chunk.ends, 1)?;
            chunk.ends.push((start + end) as u32);
            start += end + 1;
        }
        Ok(())
    }

    fn is_short(&self, record: &[u8]) -> bool {
        let order = self
            .extractor
            .as_ref()
            .and_then(|it| it.compare_width(record));
        order.is_some_and(Ordering::is_lt)
    }

    /// Whether a stream has paused with a quote open, though a whole row has followed that line.
    fn is_stalled_by(&self, record: &[u8]) -> bool {
        let next_row = || {
            let rest = &record[self.line_end().find(record, false)? + 1..];
            let row = &rest[..self.line_end().find(rest, false)?];
            self.extractor.as_ref()?.compare_width(row)
        };
        self.reading.skips_bad && self.is_idle && next_row().is_some_and(Ordering::is_eq)
    }

    /// `start` is where the record is in the text.
    fn warn(&self, chunk: &mut Chunk, cause: Cause, start: usize, text: &str) {
        let findings = chunk.findings.get_or_insert_default();
        if !findings.has(cause) {
            let line = self.lines_split + 1 + self.line_end().count(&self.text[..start]);
            findings.warn(cause, line, text);
        }
    }

    /// Learns what it can from the start of a file, and then splits. What comes before the records
    /// of CSV is a chunk of its own.
    fn open(&mut self, chunk: &mut Chunk) -> Outcome<bool> {
        if self.line_end.is_none() {
            self.line_end = self.read_first_line()?;
        }
        let Some(line_end) = self.line_end.filter(|&it| self.skip_lines(it)) else {
            return Ok(false);
        };
        let sample = Sample {
            text: &self.text[..self.len],
            line_end,
            lines_before: self.lines_split,
            needs_mark: self.has_mark || self.source.is_transcoded(),
            is_all: self.is_at_end(),
            // No more will come of a source that has failed.
            is_idle: self.is_idle || self.end.is_some(),
        };
        let found = KeyExtractor::of(&self.reading, sample, self.first.as_deref())?;
        let Some((extractor, start, findings)) = found else {
            return Ok(false);
        };
        self.lines_split += line_end.count(&self.text[..start]);
        self.skip(start);
        let extractor = self.extractor.insert(Arc::new(extractor)).clone();
        if extractor.preamble().is_none() {
            return self.split_records(chunk);
        }
        (chunk.has_preamble, chunk.findings) = (self.first.is_none(), Some(findings));
        self.first.get_or_insert(extractor.clone());
        self.describe(chunk, extractor);
        Ok(true)
    }

    /// Drops the lines that the caller has asked to, and returns whether they have all come.
    fn skip_lines(&mut self, line_end: LineEnd) -> bool {
        let (wanted, mut start) = (self.reading.skip.unwrap_or(0), 0);
        while self.lines_split < wanted
            && start < self.len
            && let Some(end) = line_end.find(&self.text[start..self.len], self.is_at_end())
        {
            start = self.len.min(start + end + 1);
            self.lines_split += 1;
        }
        self.skip(start);
        self.lines_split >= wanted
    }

    /// Refuses what is not text, skips a byte-order mark, and tells what ends the lines.
    fn read_first_line(&mut self) -> Result<Option<LineEnd>> {
        let (text, mut line_end) = (&self.text[..self.len], self.line_end());
        let [terminator, other] = line_end.bytes();
        let end = memchr::memchr2(terminator, other, text);
        if end.is_none() && !self.is_at_end() && self.len < TOO_LONG {
            return Ok(None);
        }
        let (line, is_checked) = (
            &text[..end.unwrap_or(self.len)],
            self.reading.encoding != TextEncoding::Binary,
        );
        if is_checked {
            signatures::check_not_binary(line)?;
        }
        if self.reading.terminator.is_some() {
            return Ok(Some(line_end));
        } else if is_checked {
            signatures::check_not_wide(line, &text[line.len()..], self.source.is_transcoded())?;
            let ends_in_nul = line.ends_with(b"\0") && line.iter().any(|&it| it != 0);
            require(end.is_some() || !ends_in_nul, ENDS_IN_NUL)?;
        }
        let ends_in_return = end.is_none() && memchr::memchr(b'\r', line).is_some();
        self.has_mark = line.starts_with(UTF8_MARK);
        self.skip(usize::from(self.has_mark) * UTF8_MARK.len());
        if ends_in_return && self.len > self.size {
            // Only all of the file could show that it has no LF, and that is too much for a chunk.
            let mut rest = Vec::new();
            append(&mut rest, &self.text[self.size..self.len])?;
            (self.backlog, self.len) = (rest.into(), self.size);
            self.text.truncate(self.size);
            self.text.shrink_to_fit();
        }
        if ends_in_return {
            line_end.terminator = b'\r';
        }
        Ok(Some(line_end))
    }

    fn skip(&mut self, len: usize) {
        self.text.copy_within(len..self.len, 0);
        self.len -= len;
    }

    fn too_long(&self) -> &'static str {
        match self.extractor.as_ref().and_then(|it| it.dialect()) {
            Some(_) => "the record is longer than 64 MiB, or a quote in it is never closed",
            None => "the line is longer than 64 MiB",
        }
    }
}

/// False if every record of `text` is one line that ends in the terminator.
fn needs_scan(dialect: Dialect, text: &[u8]) -> bool {
    let is_bare = |at: usize| text.get(at + 1) != Some(&b'\n');
    (dialect.quotes != Quotes::Plain && memchr::memchr(b'"', text).is_some())
        || (dialect.line_end.or_return && memchr::memchr_iter(b'\r', text).any(is_bare))
}
