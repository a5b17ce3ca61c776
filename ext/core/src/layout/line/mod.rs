//! Probes of one cache line. Byte i of a `pattern` picks a cell in word i.

#[cfg(target_arch = "x86_64")]
mod avx2;

use crate::machine::Cpu;

/// The words in a cache line, and so in the widest block.
pub const LINE_WORDS: u32 = 8;

pub type Line = [u64; LINE_WORDS as usize];

pub const COUNTER_MAX: u64 = 15;

/// Returns from the caller with the vector version's answer, where there is one.
macro_rules! prefer_vector {
    ($cpu:ident, $name:ident($line:ident, $pattern:ident)) => {
        if $cpu.has_avx2() {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a `Cpu` has AVX2 only if the processor does.
            return unsafe { avx2::$name($line, $pattern) };
        }
    };
}

#[inline(always)]
pub fn has_bits(cpu: Cpu, line: &Line, pattern: u64) -> bool {
    prefer_vector!(cpu, has_bits(line, pattern));
    let mut all = 1;
    for (word, cell) in line.iter().zip(pattern.to_le_bytes()) {
        all &= word >> (cell % 64);
    }
    all == 1
}

/// Returns how many of the bits were clear.
#[inline(always)]
pub fn set_bits(cpu: Cpu, line: &mut Line, pattern: u64) -> u64 {
    prefer_vector!(cpu, set_bits(line, pattern));
    let cells = line.iter_mut().zip(pattern.to_le_bytes());
    cells.map(|(word, cell)| set_bit(word, cell.into())).sum()
}

/// Returns how many of the counters were zero.
#[inline(always)]
pub fn raise_counters(cpu: Cpu, line: &mut Line, pattern: u64) -> u64 {
    prefer_vector!(cpu, raise_counters(line, pattern));
    let cells = line.iter_mut().zip(pattern.to_le_bytes());
    cells
        .map(|(word, cell)| raise_counter(word, cell.into()))
        .sum()
}

/// Returns how many of the counters became zero.
#[inline(always)]
pub fn lower_counters(cpu: Cpu, line: &mut Line, pattern: u64) -> u64 {
    prefer_vector!(cpu, lower_counters(line, pattern));
    let cells = line.iter_mut().zip(pattern.to_le_bytes());
    cells
        .map(|(word, cell)| lower_counter(word, cell.into()))
        .sum()
}

#[inline(always)]
pub fn least_counter(cpu: Cpu, line: &Line, pattern: u64) -> u64 {
    prefer_vector!(cpu, least_counter(line, pattern));
    let cells = line.iter().zip(pattern.to_le_bytes());
    cells.fold(COUNTER_MAX, |least, (&word, cell)| {
        least.min(counter(word, cell.into()))
    })
}

/// Returns 1 if the bit was clear.
#[inline(always)]
pub fn set_bit(word: &mut u64, cell: u64) -> u64 {
    let was_clear = (!*word >> (cell % 64)) & 1;
    *word |= 1 << (cell % 64);
    was_clear
}

#[inline(always)]
pub fn counter(word: u64, cell: u64) -> u64 {
    (word >> (cell % 16 * 4)) & COUNTER_MAX
}

/// Adds one to a counter, unless it is stuck at its maximum. Returns 1 if it was zero.
#[inline(always)]
pub fn raise_counter(word: &mut u64, cell: u64) -> u64 {
    let count = counter(*word, cell);
    *word += u64::from(count != COUNTER_MAX) << (cell % 16 * 4);
    u64::from(count == 0)
}

/// Takes one from a counter, unless it is zero or stuck. Returns 1 if it became zero.
#[inline(always)]
pub fn lower_counter(word: &mut u64, cell: u64) -> u64 {
    let count = counter(*word, cell);
    *word -= u64::from(count != 0 && count != COUNTER_MAX) << (cell % 16 * 4);
    u64::from(count == 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::Digest;

    #[test]
    fn this_processor_sets_the_same_bits_as_the_portable_code() {
        let cpus = [Cpu::PORTABLE, Cpu::detect()];
        for seed in 0..200 {
            let (mut bits, mut counters) = ([[0; 8]; 2], [[0; 8]; 2]);
            // Enough keys to fill the bits and to saturate the counters.
            for index in 0..400 {
                let pattern = Digest::narrow(b"", seed).draw(index);
                let [portable, ours] = [0, 1].map(|at| {
                    (
                        has_bits(cpus[at], &bits[at], pattern),
                        set_bits(cpus[at], &mut bits[at], pattern),
                        raise_counters(cpus[at], &mut counters[at], pattern),
                        least_counter(cpus[at], &counters[at], pattern),
                        (index % 3 == 0)
                            .then(|| lower_counters(cpus[at], &mut counters[at], pattern >> 1)),
                        (bits[at], counters[at]),
                    )
                });
                assert_eq!(portable, ours);
            }
        }
    }
}
