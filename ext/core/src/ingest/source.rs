//! From a file's bytes to its text. Nothing here waits long, or does much in one call.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::coding::{Coding, Decoder};
use super::encoding::{self, TextEncoding};
use super::{CHUNK, decompress};
use crate::Result;
use crate::machine::memory::{lengthen, out_of_memory};

/// How long to wait for a pipe's writer before making do with what has come.
const POLL_TIMEOUT: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 1_000_000,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    /// There may be none yet, though work was done.
    Bytes(usize),
    NeedsInput,
    Ended,
}

pub trait Source {
    fn read(&mut self, out: &mut [u8]) -> Result<Flow>;
}

/// Bytes that the caller supplies, and then those of a file or pipe if it has attached one.
#[derive(Default)]
pub struct Feed {
    supplied: VecDeque<u8>,
    pub file: Option<File>,
    pub ended: bool,
    pub bytes_read: u64,
}

impl Feed {
    pub fn supply(&mut self, bytes: &[u8]) -> Result<()> {
        let reserved = self.supplied.try_reserve(bytes.len());
        reserved.map_err(|_| out_of_memory(bytes.len()))?;
        self.supplied.extend(bytes);
        self.bytes_read += bytes.len() as u64;
        Ok(())
    }

    /// It does not `poll`, which on macOS never reports the end of a named pipe.
    pub fn read_once(&mut self, file: &File, len: usize) -> Result<Option<u8>> {
        let mut bytes = Vec::new();
        lengthen(&mut bytes, len.min(CHUNK))?;
        match rustix::io::read(file, &mut bytes[..]) {
            Err(Errno::AGAIN | Errno::INTR) => return Ok(None),
            read => bytes.truncate(read?),
        }
        self.ended = bytes.is_empty();
        self.supply(&bytes).map(|()| bytes.last().copied())
    }
}

impl Source for Feed {
    fn read(&mut self, out: &mut [u8]) -> Result<Flow> {
        let file = match &self.file {
            _ if !self.supplied.is_empty() => return Ok(Flow::Bytes(self.supplied.read(out)?)),
            _ if self.ended => return Ok(Flow::Ended),
            None => return Ok(Flow::NeedsInput),
            Some(file) => file,
        };
        let read = match poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&POLL_TIMEOUT)) {
            Ok(0) => Err(Errno::AGAIN),
            ready => ready.and_then(|_| rustix::io::read(file, out)),
        };
        match read {
            Err(Errno::AGAIN | Errno::INTR) => Ok(Flow::NeedsInput),
            read => {
                let len = read?;
                self.ended = len == 0;
                self.bytes_read += len as u64;
                Ok(Flow::Bytes(len))
            }
        }
    }
}

enum State<T> {
    /// More bytes could tell. That is never so after a whole line, so a pipe's lines need not wait.
    Unclear,
    Plain,
    Coded(T),
}

fn recognize(codings: &'static [Coding], start: &[u8]) -> State<&'static Coding> {
    let agrees = |(&found, &wanted): (&u8, &u8)| match wanted {
        b'?' => !matches!(found, b'\n' | 0),
        _ => found == wanted,
    };
    let mut state = State::Plain;
    for coding in codings {
        for opening in coding.openings {
            match start.iter().zip(*opening).all(agrees) {
                true if start.len() >= opening.len() => return State::Coded(coding),
                true => state = State::Unclear,
                false => {}
            }
        }
    }
    state
}

/// Whether a file that starts with these bytes is compressed.
pub fn is_compressed(start: &[u8]) -> bool {
    matches!(recognize(&decompress::CODINGS, start), State::Coded(_))
}

/// Decodes a source that is in one of `codings`, and passes any other through with no copy.
pub struct Decoded<S> {
    inner: S,
    codings: &'static [Coding],
    state: State<Box<dyn Decoder>>,
    /// The bytes in `start..end` are read and not passed on.
    held: Vec<u8>,
    start: usize,
    end: usize,
}

impl<S: Source> Decoded<S> {
    fn new(inner: S, codings: &'static [Coding]) -> Self {
        Self {
            inner,
            codings,
            state: State::Unclear,
            held: Vec::new(),
            start: 0,
            end: 0,
        }
    }

    fn held_if_plain(&self) -> Option<&[u8]> {
        (!matches!(self.state, State::Coded(_))).then(|| &self.held[self.start..self.end])
    }

    fn refill(&mut self) -> Result<Flow> {
        self.held.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let coded = matches!(self.state, State::Coded(_));
        lengthen(&mut self.held, self.end + if coded { 64 << 10 } else { 64 })?;
        match (
            self.inner.read(&mut self.held[self.end..])?,
            &mut self.state,
        ) {
            (Flow::Bytes(len), _) => self.end += len,
            (Flow::NeedsInput, _) => return Ok(Flow::NeedsInput),
            (Flow::Ended, State::Coded(it)) => return it.finish().map(|()| Flow::Ended),
            (Flow::Ended, _) => self.state = State::Plain,
        }
        if let State::Unclear = self.state {
            self.state = match recognize(self.codings, &self.held[..self.end]) {
                State::Coded(coding) => State::Coded((coding.start)()?),
                State::Unclear => State::Unclear,
                State::Plain => State::Plain,
            };
        }
        Ok(Flow::Bytes(0))
    }
}

impl<S: Source> Source for Decoded<S> {
    fn read(&mut self, out: &mut [u8]) -> Result<Flow> {
        let mut held = &self.held[self.start..self.end];
        let (taken, written) = match &mut self.state {
            State::Plain if held.is_empty() => return self.inner.read(out),
            State::Plain => held.read(out).map(|len| (len, len))?,
            State::Coded(decoder) => decoder.run(held, out)?,
            State::Unclear => (0, 0),
        };
        self.start += taken;
        match taken + written {
            0 => self.refill(),
            _ => Ok(Flow::Bytes(written)),
        }
    }
}

/// Bytes that are decompressed and then decoded.
pub type Text = Decoded<Decoded<Feed>>;

impl Text {
    pub fn of(feed: Feed, encoding: TextEncoding, is_text: bool) -> Self {
        let marks = match is_text && encoding != TextEncoding::Binary {
            true => &encoding::CODINGS[..],
            false => &[],
        };
        let mut text = Self::new(Decoded::new(feed, &decompress::CODINGS), marks);
        text.state = encoding.decoder().map_or(State::Unclear, State::Coded);
        text
    }

    pub fn feed(&mut self) -> &mut Feed {
        &mut self.inner.inner
    }

    pub fn take_as_plain(&mut self) {
        (self.state, self.inner.state) = (State::Plain, State::Plain);
    }

    pub fn is_transcoded(&self) -> bool {
        self.held_if_plain().is_none()
    }

    /// The bytes that were taken in and not passed on, unless they are being decoded.
    pub fn unread(&self) -> Option<[&[u8]; 4]> {
        let (first, second) = self.inner.inner.supplied.as_slices();
        let (outer, inner) = (self.held_if_plain()?, self.inner.held_if_plain()?);
        Some([outer, inner, first, second])
    }
}
