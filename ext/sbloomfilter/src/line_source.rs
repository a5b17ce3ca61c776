//! Pulls chunks from a `BloomFilter::LineSource` and splits them.

use magnus::encoding::{Encoding, Index};
use magnus::value::ReprValue;
use magnus::{RString, Ruby, Value};
use sbloomfilter_core::lines::{Framing, Splitter};

use crate::errors::{Result, pause};

pub struct Lines {
    source: Value,
    pub framing: Framing,
    splitter: Splitter,
    pub ended: bool,
}

impl Lines {
    pub fn new(source: Value) -> Result<Self> {
        let terminator: Option<u8> = source.funcall("terminator", ())?;
        let framing = terminator.map_or(Framing::Text, Framing::Exact);
        Ok(Self {
            source,
            framing,
            splitter: Splitter::new(framing),
            ended: false,
        })
    }

    /// Reads one chunk, runs `ready`, and gives `sink` the chunk's lines in batches.
    /// On success `sink` must run no Ruby code, which could change the chunk under it.
    pub fn step(
        &mut self,
        ready: impl FnOnce() -> Result<()>,
        sink: impl FnMut(&[&[u8]]) -> Result<()>,
    ) -> Result<()> {
        pause(&Ruby::get_with(self.source))?;
        let chunk: Option<RString> = self.source.funcall("read", ())?;
        ready()?;
        self.ended = chunk.is_none();
        match chunk.filter(|chunk| !chunk.is_empty()) {
            // SAFETY: `sink` runs no Ruby code and allocates no object while the slice is in use.
            Some(chunk) => self.splitter.feed(unsafe { chunk.as_slice() }, sink),
            None => self.splitter.finish(sink),
        }
    }

    /// Gives `sink` copies of each chunk's lines, so it may run Ruby code.
    pub fn each_copied(mut self, mut sink: impl FnMut(&[&[u8]]) -> Result<()>) -> Result<()> {
        let terminator = self.framing.terminator();
        while !self.ended {
            let (mut copy, mut spans) = (Vec::new(), Vec::new());
            let mut keep = |line: &[u8]| {
                spans.push(copy.len()..copy.len() + line.len());
                append(&mut copy, line, terminator)
            };
            let outcome = self.step(
                || Ok(()),
                |lines| lines.iter().copied().try_for_each(&mut keep),
            );
            let lines: Vec<_> = spans.into_iter().map(|span| &copy[span]).collect();
            sink(&lines)?;
            outcome?;
        }
        Ok(())
    }

    pub fn encoding(&self) -> Result<Index> {
        let encoding: Encoding = self.source.funcall("encoding", ())?;
        Ok(encoding.into())
    }

    /// The Ruby File, if it is worth reading on a second thread.
    pub fn large_file(&self) -> Result<Option<Value>> {
        Ok(self.source.funcall("large_file", ())?)
    }
}

pub fn append(text: &mut Vec<u8>, line: &[u8], terminator: u8) -> Result<()> {
    let bytes = (text.len() + line.len()) as u64;
    let reserved = text.try_reserve(line.len() + 1);
    reserved.map_err(|_| sbloomfilter_core::Error::OutOfMemory { bytes })?;
    text.extend_from_slice(line);
    text.push(terminator);
    Ok(())
}
