//! From a stream of bytes to keys: decompress, split and, on a second thread, hash.

mod decompress;
mod distinct;
mod ends;
mod read_ahead;
mod signatures;
mod splitter;

use std::io::{ErrorKind, Read};

pub use distinct::DistinctEstimate;
pub use read_ahead::ReadAhead;
pub use splitter::{Framing, Splitter};

use self::decompress::{Decompressor, Opening};
use crate::Result;
use crate::machine::{Cpu, memory};

/// How many bytes to supply at a time. They stay in the L2 cache until they are hashed.
pub const CHUNK: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// The splitter has lines, and keeps them until they are consumed.
    Lines,
    /// It has done a little work, and can do more.
    Working,
    /// It needs `supply` or `end_file`.
    Hungry,
    /// All of a file's lines are consumed. Another file may follow.
    FileEnded,
}

enum Stage {
    /// Too few bytes have come to tell whether they are compressed.
    Undecided,
    Plain,
    Compressed(Decompressor),
}

/// Takes a file's bytes in chunks of any size, and hands out its lines in bounded memory.
pub struct Lines {
    pub splitter: Splitter,
    stage: Stage,
    /// Supplied bytes, of which those from `taken` on have not reached the splitter.
    input: Vec<u8>,
    taken: usize,
    ended: bool,
}

impl Lines {
    pub fn new(framing: Framing, cpu: Cpu) -> Self {
        Self {
            splitter: Splitter::new(framing, cpu),
            stage: Stage::Undecided,
            input: Vec::new(),
            taken: 0,
            ended: false,
        }
    }

    /// Whether a file that starts with these bytes is compressed.
    pub fn is_compressed(start: &[u8]) -> bool {
        matches!(Opening::of(start), Opening::Compressed(_))
    }

    pub fn supply(&mut self, bytes: &[u8]) -> Result<()> {
        if self.is_passing_through() && bytes.len() <= CHUNK {
            return self.splitter.write(bytes);
        }
        self.input.drain(..self.taken);
        self.taken = 0;
        memory::append(&mut self.input, bytes)
    }

    /// Supplies one chunk or ends the file, with no copy of plain text.
    pub fn read_from(&mut self, source: &mut impl Read) -> Result<()> {
        let direct = self.is_passing_through();
        let mut chunk = Vec::new();
        let space = match direct {
            true => self.splitter.space()?,
            false => memory::lengthen(&mut chunk, CHUNK).map(|()| &mut chunk[..])?,
        };
        match source.read(space) {
            Ok(0) => self.end_file(),
            Ok(len) if direct => self.splitter.wrote(len),
            Ok(len) => self.supply(&chunk[..len])?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    pub fn end_file(&mut self) {
        self.ended = true;
    }

    /// An error comes only once the lines before it are consumed.
    pub fn step(&mut self) -> Result<Step> {
        if self.splitter.find_lines()? {
            return Ok(Step::Lines);
        }
        if self.pass_on_input()? {
            return Ok(Step::Working);
        }
        if !self.ended {
            return Ok(Step::Hungry);
        }
        if let Stage::Compressed(decompressor) = &self.stage {
            decompressor.check_ended()?;
        }
        if self.splitter.finish()? {
            return Ok(Step::Lines);
        }
        (self.stage, self.ended) = (Stage::Undecided, false);
        Ok(Step::FileEnded)
    }

    /// The supplied bytes after the last consumed line, unless they were decompressed.
    pub fn unread(&self) -> Option<[&[u8]; 2]> {
        let plain = !matches!(self.stage, Stage::Compressed(_));
        plain.then(|| [self.splitter.unread(), &self.input[self.taken..]])
    }

    fn is_passing_through(&self) -> bool {
        matches!(self.stage, Stage::Plain) && self.taken == self.input.len()
    }

    /// Tells whether it got anywhere.
    fn pass_on_input(&mut self) -> Result<bool> {
        let input = &self.input[self.taken..];
        let (taken, written) = match &mut self.stage {
            Stage::Undecided => {
                self.stage = match Opening::of(input) {
                    Opening::Unclear if !self.ended => return Ok(false),
                    Opening::Compressed(format) => Stage::Compressed(Decompressor::new(format)?),
                    _ => Stage::Plain,
                };
                return Ok(true);
            }
            Stage::Plain => {
                let chunk = &input[..input.len().min(CHUNK)];
                self.splitter.write(chunk)?;
                (chunk.len(), 0)
            }
            Stage::Compressed(decompressor) => decompressor.run(input, self.splitter.space()?)?,
        };
        self.splitter.wrote(written);
        self.taken += taken;
        Ok(taken + written > 0)
    }
}
