//! Cuts a stream of chunks into keys.

use super::ends::{self, WINDOW};
use crate::calls::BATCH;
use crate::cpu::accelerated;
use crate::{Error, Result};

pub const MAX_LINE: usize = 64 << 20;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
const WIDE_MARKS: [&[u8]; 3] = [b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff"];

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    /// Lines that end in LF or CRLF, after an optional byte-order mark.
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
    framing: Framing,
    /// The start of a line whose end has not come yet.
    partial: Vec<u8>,
    at_first_line: bool,
}

impl Splitter {
    pub fn new(framing: Framing) -> Self {
        Self {
            framing,
            partial: Vec::new(),
            at_first_line: true,
        }
    }

    /// Gives `sink` the lines that end in `chunk`, up to [`BATCH`] at a time.
    pub fn feed<E: From<Error>>(
        &mut self,
        chunk: &[u8],
        mut sink: impl FnMut(&[&[u8]]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        // A line inside one piece is too short to need a check of its length.
        chunk
            .chunks(MAX_LINE)
            .try_for_each(|piece| self.feed_piece(piece, &mut sink))
    }

    fn feed_piece<E: From<Error>>(
        &mut self,
        piece: &[u8],
        sink: &mut impl FnMut(&[&[u8]]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let framing = self.framing;
        let Some(first_end) = memchr::memchr(framing.terminator(), piece) else {
            return Ok(self.hold(piece)?);
        };
        self.hold(&piece[..first_end])?;
        let mut lines = [&piece[..0]; BATCH];
        lines[0] = self.held_line(true)?;
        let (mut count, mut start) = (1, first_end + 1);
        let mut ends = [0; WINDOW + 4];
        for base in (start..piece.len()).step_by(WINDOW) {
            let window = &piece[base..piece.len().min(base + WINDOW)];
            let ends = accelerated(
                #[inline(always)]
                |cpu| ends::find(cpu, framing.terminator(), window, &mut ends),
            );
            for &end in ends {
                if count == BATCH {
                    sink(&lines)?;
                    count = 0;
                }
                let end = base + usize::from(end);
                lines[count] = without_return(framing, &piece[start..end]);
                (count, start) = (count + 1, end + 1);
            }
        }
        sink(&lines[..count])?;
        self.at_first_line = false;
        self.partial.clear();
        Ok(self.hold(&piece[start..])?)
    }

    /// Ends a file: gives `sink` a last line that has no terminator. Another file may follow.
    pub fn finish<E: From<Error>>(
        &mut self,
        mut sink: impl FnMut(&[&[u8]]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let last = self.held_line(false)?;
        if !last.is_empty() {
            sink(&[last])?;
        }
        self.at_first_line = true;
        self.partial.clear();
        Ok(())
    }

    fn hold(&mut self, more: &[u8]) -> Result<()> {
        let bytes = self.partial.len() + more.len();
        if bytes > UTF8_MARK.len() + MAX_LINE + b"\r".len() {
            return Err(Error::LineTooLong);
        }
        let bytes = bytes as u64;
        let reserved = self.partial.try_reserve(more.len());
        reserved.map_err(|_| Error::OutOfMemory { bytes })?;
        self.partial.extend_from_slice(more);
        Ok(())
    }

    fn held_line(&self, terminated: bool) -> Result<&[u8]> {
        let mut line = &self.partial[..];
        if self.at_first_line && self.framing == Framing::Text {
            if is_wide(line) {
                return Err(Error::WideText);
            }
            line = line.strip_prefix(UTF8_MARK).unwrap_or(line);
        }
        if terminated {
            line = without_return(self.framing, line);
        }
        (line.len() <= MAX_LINE)
            .then_some(line)
            .ok_or(Error::LineTooLong)
    }
}

#[inline(always)]
fn without_return(framing: Framing, line: &[u8]) -> &[u8] {
    match line {
        [text @ .., b'\r'] if framing == Framing::Text => text,
        _ => line,
    }
}

/// Whether a first line is UTF-16: it has the mark, or is ASCII with a NUL beside each letter.
fn is_wide(line: &[u8]) -> bool {
    let widened = |units: &[u8]| {
        let ascii = |unit: &[u8]| matches!(unit, [b'\t' | b'\r' | b' '..=b'~', 0]);
        units.len() >= 4 && units.chunks(2).all(ascii)
    };
    WIDE_MARKS.iter().any(|mark| line.starts_with(mark))
        || widened(line.strip_prefix(b"\0").unwrap_or(line))
}
