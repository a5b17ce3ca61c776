//! Cuts text into keys. It owns the text, and knows at all times which lines are consumed.

use super::ends::{self, WINDOW};
use super::{CHUNK, signatures};
use crate::error::{Error, Result, require};
use crate::machine::{Cpu, memory};

const MAX_LINE: usize = 64 << 20;
const TOO_LONG: Error = Error::BadText("a line is longer than 64 MiB");
const ENDS_IN_NUL: Error = Error::BadText(
    "the input has no line ends, but ends in NUL; pass -z, or terminator: \"\\0\" in Ruby",
);

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    /// Lines that end in LF or CRLF, after an optional byte-order mark. In a file with no LF at
    /// all, they end in CR.
    Text,
    /// Records that end in this byte, with every other byte kept.
    Exact(u8),
}

impl Framing {
    pub fn terminator(self) -> u8 {
        match self {
            Self::Text => b'\n',
            Self::Exact(byte) => byte,
        }
    }
}

pub struct Splitter {
    cpu: Cpu,
    asked: Framing,
    /// What this file turned out to have.
    framing: Framing,
    at_first_line: bool,
    /// Consumed up to `start`, searched up to `searched`, and written up to `end`.
    text: Vec<u8>,
    start: usize,
    searched: usize,
    end: usize,
    /// Where lines end. Those in `next..found` are not consumed.
    ends: Vec<u32>,
    next: usize,
    found: usize,
}

impl Splitter {
    pub(super) fn new(framing: Framing, cpu: Cpu) -> Self {
        Self {
            cpu,
            asked: framing,
            framing,
            at_first_line: true,
            text: Vec::new(),
            start: 0,
            searched: 0,
            end: 0,
            ends: Vec::new(),
            next: 0,
            found: 0,
        }
    }

    /// The byte to print after each line.
    pub fn terminator(&self) -> u8 {
        self.asked.terminator()
    }

    /// The lines that are found and not consumed, without their endings.
    #[inline(always)]
    pub fn lines(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let (mut start, drops_return) = (self.start, self.framing == Framing::Text);
        self.ends[self.next..self.found].iter().map(move |&end| {
            let line = &self.text[start..end as usize];
            start = end as usize + 1;
            match line {
                [text @ .., b'\r'] if drops_return => text,
                _ => line,
            }
        })
    }

    /// Puts the first of `lines` into `batch`, and returns those.
    pub fn fill<'a, 'b>(&'a self, batch: &'b mut [&'a [u8]]) -> &'b [&'a [u8]] {
        let count = batch.len().min(self.found - self.next);
        for (slot, line) in batch.iter_mut().zip(self.lines()) {
            *slot = line;
        }
        &batch[..count]
    }

    pub fn consume(&mut self, count: usize) {
        self.next = self.found.min(self.next.saturating_add(count));
        if count > 0 && self.next > 0 {
            self.start = self.end.min(self.ends[self.next - 1] as usize + 1);
        }
    }

    pub fn unread(&self) -> &[u8] {
        &self.text[self.start..self.end]
    }

    pub(super) fn write(&mut self, text: &[u8]) -> Result<()> {
        self.space_for(text.len())?.copy_from_slice(text);
        self.wrote(text.len());
        Ok(())
    }

    /// Room for a chunk of text, of which `wrote` says how much was used.
    pub(super) fn space(&mut self) -> Result<&mut [u8]> {
        self.space_for(CHUNK)
    }

    pub(super) fn wrote(&mut self, len: usize) {
        self.end += len;
    }

    fn space_for(&mut self, len: usize) -> Result<&mut [u8]> {
        if self.start > 0 && self.next == self.found {
            self.text.copy_within(self.start..self.end, 0);
            self.searched -= self.start;
            self.end -= self.start;
            (self.start, self.next, self.found) = (0, 0, 0);
        }
        memory::lengthen(&mut self.text, self.end + len)?;
        Ok(&mut self.text[self.end..][..len])
    }

    /// Tells whether there are lines to consume, and looks for more if there were none.
    pub(super) fn find_lines(&mut self) -> Result<bool> {
        while self.next == self.found && self.searched < self.end {
            self.search_chunk()?;
            if self.found > 0 {
                self.check_next_line()?;
            } else if self.searched - self.start > UTF8_MARK.len() + MAX_LINE + b"\r".len() {
                require(self.try_returns_as_ends()?, TOO_LONG)?;
            }
        }
        Ok(self.next < self.found)
    }

    /// At the end of a file, tells whether there are still lines: the last needs no terminator.
    /// Once there are none, it is ready for another file.
    pub(super) fn finish(&mut self) -> Result<bool> {
        if self.try_returns_as_ends()? {
            return self.find_lines();
        }
        if self.start < self.end {
            // With no LF after it, a CR is no line ending.
            self.framing = Framing::Exact(self.framing.terminator());
            memory::lengthen(&mut self.ends, 1)?;
            (self.ends[0], self.next, self.found) = (self.end as u32, 0, 1);
            self.check_next_line()?;
            return Ok(true);
        }
        (self.framing, self.at_first_line) = (self.asked, true);
        Ok(false)
    }

    fn search_chunk(&mut self) -> Result<()> {
        let (terminator, stop) = (
            self.framing.terminator(),
            self.end.min(self.searched + CHUNK),
        );
        (self.next, self.found) = (0, 0);
        while self.searched < stop {
            memory::lengthen(&mut self.ends, self.found + ends::ROOM)?;
            let window = &self.text[self.searched..stop.min(self.searched + WINDOW)];
            let (base, ends) = (self.searched as u32, &mut self.ends[self.found..]);
            self.found += self.cpu.run(
                #[inline(always)]
                |cpu| ends::find(cpu, terminator, window, base, ends),
            );
            self.searched += window.len();
        }
        Ok(())
    }

    /// The lines after this one lie within a chunk, so they need no check.
    fn check_next_line(&mut self) -> Result<()> {
        let checked = self.open_file(self.ends[0] as usize).and_then(|()| {
            let fits = self.lines().next().is_some_and(|it| it.len() <= MAX_LINE);
            require(fits, TOO_LONG)
        });
        if checked.is_err() {
            // The line is found again, with the same error, if anyone goes on.
            (self.found, self.searched) = (0, self.start);
        }
        checked
    }

    /// Checks a file's first line, which ends at `line_end`, and skips its byte-order mark.
    fn open_file(&mut self, line_end: usize) -> Result<()> {
        if !self.at_first_line {
            return Ok(());
        }
        let line = &self.text[self.start..line_end];
        signatures::check_not_binary(line)?;
        if self.asked == Framing::Text {
            signatures::check_not_wide(line)?;
            self.start += line.starts_with(UTF8_MARK) as usize * UTF8_MARK.len();
        }
        self.at_first_line = false;
        Ok(())
    }

    /// For a file with no LF so far. Tells whether its lines are now to end in CR.
    fn try_returns_as_ends(&mut self) -> Result<bool> {
        if !self.at_first_line || self.asked != Framing::Text {
            return Ok(false);
        }
        let ends_in_nul = self.unread().ends_with(b"\0") && self.unread().iter().any(|&it| it != 0);
        self.open_file(self.end)?;
        require(!ends_in_nul, ENDS_IN_NUL)?;
        if memchr::memchr(b'\r', self.unread()).is_some() {
            (self.framing, self.searched) = (Framing::Exact(b'\r'), self.start);
        }
        Ok(self.framing != self.asked)
    }
}
