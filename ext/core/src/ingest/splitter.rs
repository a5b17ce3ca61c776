//! Splits a file's text into chunks of whole records. This is the part that only one thread can do.

use std::collections::VecDeque;
use std::io::Read;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::chunk::Chunk;
use super::coding::UTF8_MARK;
use super::ends::count_lines;
use super::records::{KeyExtractor, Reading, Sample};
use super::source::{Feed, Flow, Source, Text};
use super::{CHUNK, Fault, Outcome, ends, signatures};
use crate::error::{Error, Result, require};
use crate::machine::memory::{append, lengthen};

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

pub struct Splitter {
    pub source: Text,
    reading: Reading,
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
    terminator: Option<u8>,
    pub lines_split: u64,
    /// Known once the header has been seen.
    extractor: Option<Arc<KeyExtractor>>,
    /// The key extractor of the first file, whose header stands for all.
    pub first: Option<Arc<KeyExtractor>>,
}

impl Splitter {
    pub fn new(reading: Reading, size: usize) -> Self {
        Self {
            source: Text::of(Feed::default(), reading.terminator.is_none()),
            reading,
            size,
            text: Vec::new(),
            len: 0,
            backlog: VecDeque::new(),
            searched: 0,
            is_in_quotes: false,
            end: None,
            terminator: None,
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
        let stands_alone = self
            .extractor
            .as_ref()
            .is_none_or(|it| it.header().is_none());
        stands_alone.then_some([&own[..], &self.source.unread()?].concat())
    }

    /// Fills `chunk`, or else says why it has no whole record.
    pub fn split(&mut self, chunk: &mut Chunk) -> Outcome<Option<Step>> {
        let needs_input = self.fill()?;
        if self.is_worth_searching() {
            if self.split_records(chunk)? {
                (self.searched, self.is_in_quotes) = (0, false);
                return Ok(None);
            }
            // A line that ended no record ended within quotes.
            let text = &self.text[..self.len];
            let last = memchr::memrchr2(b'"', self.line_end(), text);
            self.is_in_quotes = self.extractor.is_some() && last.is_some_and(|it| text[it] != b'"');
        }
        self.searched = self.len;
        match self.end {
            _ if self.len >= TOO_LONG => Err(self.too_long()),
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
        let may_end = !self.is_in_quotes && memchr::memchr(self.line_end(), fresh).is_some();
        may_end || self.end.is_some() || !(self.size..TOO_LONG).contains(&self.len)
    }

    fn line_end(&self) -> u8 {
        self.terminator.or(self.reading.terminator).unwrap_or(b'\n')
    }

    fn is_at_end(&self) -> bool {
        self.end == Some(Ok(())) && self.backlog.is_empty()
    }

    fn split_records(&mut self, chunk: &mut Chunk) -> Outcome<bool> {
        chunk.reset();
        chunk.ending = self.reading.terminator;
        let (Some(terminator), Some(extractor)) = (self.terminator, self.extractor.clone()) else {
            return self.open(chunk);
        };
        let (text, at_end) = (&self.text[..self.len], self.is_at_end());
        let mut lines = None;
        match extractor
            .quoting()
            .filter(|_| memchr::memchr(b'"', text).is_some())
        {
            None => ends::find_all(terminator, text, &mut chunk.ends)?,
            Some(dialect) => {
                let broken = dialect.find_ends(text, at_end, &mut chunk.ends)?;
                let Some(&last) = chunk.ends.last() else {
                    return broken.map_or(Ok(false), |cause| Err(self.fault(cause.into())));
                };
                lines = Some(count_lines(terminator, &text[..last as usize]) + 1);
            }
        }
        if at_end && chunk.ends.is_empty() && !text.is_empty() {
            chunk.ends.push(text.len() as u32);
        }
        let (Some(&first), Some(&last)) = (chunk.ends.first(), chunk.ends.last()) else {
            return Ok(false);
        };
        let has_return = chunk.ending.is_none() && text[..first as usize].ends_with(b"\r");
        if first as usize - usize::from(has_return) > MAX_RECORD {
            return Err(self.too_long());
        }
        chunk.len = self.len.min(last as usize + 1);
        chunk.terminator = terminator;
        (chunk.lines_before, chunk.extractor) = (self.lines_split, extractor);
        self.lines_split += lines.unwrap_or(chunk.ends.len() as u64);

        self.len -= chunk.len;
        lengthen(&mut chunk.text, self.len)?;
        chunk.text[..self.len].copy_from_slice(&self.text[chunk.len..][..self.len]);
        mem::swap(&mut self.text, &mut chunk.text);
        Ok(true)
    }

    /// Learns what it can from the start of a file, and then splits. A header is a chunk of its own.
    fn open(&mut self, chunk: &mut Chunk) -> Outcome<bool> {
        if self.terminator.is_none() {
            self.terminator = self.read_first_line()?;
        }
        let Some(terminator) = self.terminator else {
            return Ok(false);
        };
        let sample = Sample {
            text: &self.text[..self.len],
            terminator,
            is_all: self.is_at_end(),
        };
        let Some((extractor, start)) = self.reading.extractor(sample, self.first.as_deref())?
        else {
            return Ok(false);
        };
        self.lines_split += count_lines(terminator, &self.text[..start]);
        self.skip(start);
        let extractor = self.extractor.insert(Arc::new(extractor));
        if self.first.is_some() || extractor.header().is_none() {
            return self.split_records(chunk);
        }
        (chunk.extractor, chunk.has_header) = (extractor.clone(), true);
        self.first = Some(extractor.clone());
        Ok(true)
    }

    /// Refuses what is not text, skips a byte-order mark, and tells which byte ends the lines.
    fn read_first_line(&mut self) -> Result<Option<u8>> {
        let (text, asked) = (&self.text[..self.len], self.reading.terminator);
        let end = memchr::memchr(asked.unwrap_or(b'\n'), text);
        if end.is_none() && !self.is_at_end() && self.len < TOO_LONG {
            return Ok(None);
        }
        let line = &text[..end.unwrap_or(self.len)];
        signatures::check_not_binary(line)?;
        if asked.is_some() {
            return Ok(asked);
        }
        signatures::check_not_wide(line, &text[line.len()..])?;
        let ends_in_nul = line.ends_with(b"\0") && line.iter().any(|&it| it != 0);
        require(end.is_some() || !ends_in_nul, ENDS_IN_NUL)?;
        let ends_in_return = end.is_none() && memchr::memchr(b'\r', line).is_some();
        // An IO that names UTF-16 is given a mark, and may have its own as well.
        let starts = line
            .chunks(UTF8_MARK.len())
            .take(1 + usize::from(self.source.is_transcoded()));
        self.skip(starts.take_while(|&it| it == UTF8_MARK).count() * UTF8_MARK.len());
        if ends_in_return && self.len > self.size {
            // Only all of the file could show that it has no LF, and that is too much for a chunk.
            let mut rest = Vec::new();
            append(&mut rest, &self.text[self.size..self.len])?;
            (self.backlog, self.len) = (rest.into(), self.size);
            self.text.truncate(self.size);
            self.text.shrink_to_fit();
        }
        Ok(Some(if ends_in_return { b'\r' } else { b'\n' }))
    }

    fn skip(&mut self, len: usize) {
        self.text.copy_within(len..self.len, 0);
        self.len -= len;
    }

    fn too_long(&self) -> Fault {
        let quoted = self
            .extractor
            .as_ref()
            .is_some_and(|it| it.quoting().is_some());
        self.fault(match quoted {
            true => "the record is longer than 64 MiB, or a quote in it is never closed".into(),
            false => "the line is longer than 64 MiB".into(),
        })
    }

    fn fault(&self, cause: String) -> Fault {
        let line = self.lines_split + 1;
        Fault::Input { line, cause }
    }
}
