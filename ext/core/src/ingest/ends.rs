//! Finds the ends of lines.

use crate::Result;
use crate::machine::{Cpu, memory};

/// The most bytes that one search takes. Its results stay in the L1 cache.
const WINDOW: usize = 4096;

/// Room for an end at every byte, and for the vector code to write a little past the last.
const ROOM: usize = WINDOW + 4;

/// What ends a line.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct LineEnd {
    pub terminator: u8,
    /// CR does too, as in CSV. So does CR CR LF, which a CRLF becomes in a file in text mode.
    pub or_return: bool,
}

impl LineEnd {
    /// Those that an ending can start with.
    #[inline(always)]
    pub fn bytes(self) -> [u8; 2] {
        [
            self.terminator,
            if self.or_return {
                b'\r'
            } else {
                self.terminator
            },
        ]
    }

    /// Where the last byte of the first line's ending is. If `is_all`, the text's end is one too.
    #[inline]
    pub fn find(self, text: &[u8], is_all: bool) -> Option<usize> {
        let [terminator, other] = self.bytes();
        let at = match text.first() {
            Some(&byte) if byte == terminator => Some(0),
            _ => memchr::memchr2(terminator, other, text),
        };
        let Some(at) = at else {
            return is_all.then_some(text.len());
        };
        match text[at..] {
            _ if !self.or_return => Some(at),
            [b'\r', b'\n', ..] => Some(at + 1),
            [b'\r', b'\r', b'\n', ..] => Some(at + 2),
            [b'\r'] | [b'\r', b'\r'] if !is_all => None,
            _ => Some(at),
        }
    }

    /// A line without its ending.
    #[inline(always)]
    pub fn strip(self, mut line: &[u8]) -> &[u8] {
        line = line.strip_suffix(&[self.terminator]).unwrap_or(line);
        while let (true, [rest @ .., b'\r']) = (self.or_return, line) {
            line = rest;
        }
        line
    }

    pub fn count(self, text: &[u8]) -> u64 {
        let is_alone = |&at: &usize| !matches!(text[at..], [_, b'\n', ..] | [_, b'\r', b'\n', ..]);
        let returns = memchr::memchr_iter(b'\r', if self.or_return { text } else { &[] });
        (memchr::memchr_iter(self.terminator, text).count() + returns.filter(is_alone).count())
            as u64
    }
}

/// Appends the offset of each `terminator` in `text`.
pub fn find_all(terminator: u8, text: &[u8], all: &mut Vec<u32>) -> Result<()> {
    let mut ends = [0; ROOM];
    Cpu::detect().run(
        #[inline(always)]
        |cpu| {
            for (index, window) in text.chunks(WINDOW).enumerate() {
                let count = find(cpu, terminator, window, (index * WINDOW) as u32, &mut ends);
                memory::reserve(all, count)?;
                all.extend_from_slice(&ends[..count]);
            }
            Ok(())
        },
    )
}

/// Writes `base` plus the offset of each `terminator` in `window`, and returns how many.
#[inline(always)]
fn find(cpu: Cpu, terminator: u8, window: &[u8], base: u32, ends: &mut [u32]) -> usize {
    let blocks = window.as_chunks().0;
    let (mut count, searched) = match find_in_blocks(cpu, terminator, blocks, base, ends) {
        Some(count) => (count, blocks.len() * 64),
        None => (0, 0),
    };
    for offset in memchr::memchr_iter(terminator, &window[searched..]) {
        ends[count] = base + (searched + offset) as u32;
        count += 1;
    }
    count
}

/// memchr starts a new search for each line, which for short lines costs as much as the hash.
/// This takes all the ends in 64 bytes from one mask, if the processor has vectors.
#[inline(always)]
fn find_in_blocks(
    cpu: Cpu,
    terminator: u8,
    blocks: &[[u8; 64]],
    base: u32,
    ends: &mut [u32],
) -> Option<usize> {
    let mut count = 0;
    for (index, block) in blocks.iter().enumerate() {
        let mut mask = cpu.positions_of(terminator, block)?;
        let total = count + mask.count_ones() as usize;
        // Writing three at a time, needed or not, spares a mispredicted branch for each line.
        loop {
            for end in &mut ends[count..count + 3] {
                *end = base + index as u32 * 64 + mask.trailing_zeros();
                mask &= mask.wrapping_sub(1);
            }
            count += 3;
            if mask == 0 {
                break;
            }
        }
        count = total;
    }
    Some(count)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::Digest;

    #[test]
    fn every_processor_finds_every_end() {
        for (seed, alphabet) in (0..200).zip([1, 2, 5, 50, 255].into_iter().cycle()) {
            let random = Digest::narrow(b"", seed);
            let len = WINDOW - seed as usize / 5 * 7;
            let text: Vec<_> = (0..len as u32)
                .map(|at| (random.draw(at) % alphabet) as u8)
                .collect();
            let expected: Vec<_> = (0..len as u32)
                .filter(|&at| text[at as usize] == 0)
                .collect();
            for cpu in Cpu::available() {
                let mut ends = [0; ROOM];
                let count = find(cpu, 0, &text, 0, &mut ends);
                assert_eq!(ends[..count], expected);
            }
        }
    }
}
