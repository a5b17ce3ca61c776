//! Finds the ends of lines.

use crate::Result;
use crate::machine::{Cpu, memory};

/// The most bytes that one search takes. Its results stay in the L1 cache.
const WINDOW: usize = 4096;

/// Room for an end at every byte, and for the vector code to write a little past the last.
const ROOM: usize = WINDOW + 4;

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
    let (mut count, searched) = match cpu.has_avx2() {
        #[cfg(target_arch = "x86_64")]
        true => {
            let blocks = window.as_chunks().0;
            // SAFETY: a `Cpu` has AVX2 only if the processor does.
            let count = unsafe { find_in_blocks(terminator, blocks, base, ends) };
            (count, blocks.len() * 64)
        }
        _ => (0, 0),
    };
    for offset in memchr::memchr_iter(terminator, &window[searched..]) {
        ends[count] = base + (searched + offset) as u32;
        count += 1;
    }
    count
}

/// memchr starts a new search for each line, which for short lines costs as much as the hash.
/// This takes all the ends in 64 bytes from one mask.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi2,popcnt")]
#[inline]
fn find_in_blocks(terminator: u8, blocks: &[[u8; 64]], base: u32, ends: &mut [u32]) -> usize {
    use std::arch::x86_64::*;

    let wanted = _mm256_set1_epi8(terminator as i8);
    let mut count = 0;
    for (index, &block) in blocks.iter().enumerate() {
        let halves: [__m256i; 2] = bytemuck::cast(block);
        let matches =
            |half| u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(half, wanted)) as u32);
        let mut mask = matches(halves[0]) | matches(halves[1]) << 32;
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
    count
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
