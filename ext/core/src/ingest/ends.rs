//! Finds the ends of lines.

use crate::Result;
use crate::machine::{Cpu, memory};

/// The most bytes that one search takes. Its results stay in the L1 cache.
const WINDOW: usize = 4096;

/// Room for an end at every byte, and for the vector code to write a little past the last.
const ROOM: usize = WINDOW + 4;

pub(super) fn count_lines(terminator: u8, text: &[u8]) -> u64 {
    memchr::memchr_iter(terminator, text).count() as u64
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
