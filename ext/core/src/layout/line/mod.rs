//! Probes of one cache line. Byte i of a `pattern` picks a cell in word i.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod vectors;

use self::portable::Portable;
use self::vectors::{Change, Vectors};
use crate::machine::Cpu;

/// The words in a cache line, and so in the widest block.
pub const LINE_WORDS: u32 = 8;

pub type Line = [u64; LINE_WORDS as usize];

pub const COUNTER_MAX: u64 = 15;

const LAST_UNSTUCK: u8 = COUNTER_MAX as u8 - 1;

/// Makes a function of each probe. In its body, `$vectors` are the best that the `Cpu` has.
macro_rules! probes {
    ($vectors:ident: $($(#[$doc:meta])*
     fn $name:ident($line:ident: $type:ty, $pattern:ident: u64) -> $output:ty $body:block)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(cpu: Cpu, line: $type, pattern: u64) -> $output {
            #[inline(always)]
            fn probe($vectors: impl Vectors, $line: $type, $pattern: u64) -> $output $body

            #[cfg(target_arch = "x86_64")]
            if let Some(avx2) = avx2::Avx2::of(cpu) {
                return cpu.run(#[inline(always)] |_| probe(avx2, line, pattern));
            }
            #[cfg(target_arch = "aarch64")]
            if let Some(neon) = neon::Neon::of(cpu) {
                return probe(neon, line, pattern);
            }
            probe(Portable, line, pattern)
        }
    )*};
}

probes! { vectors:
    fn has_bits(line: &Line, pattern: u64) -> bool {
        vectors.all_odd(vectors.read(line, bit_positions(vectors, pattern), 1))
    }

    /// Returns how many of the bits were clear.
    fn set_bits(line: &mut Line, pattern: u64) -> u64 {
        let positions = bit_positions(vectors, pattern);
        let clear = vectors.count_clear(line, positions);
        vectors.write(line, positions, Change::Or, vectors.ones());
        clear
    }

    fn least_counter(line: &Line, pattern: u64) -> u64 {
        let (_, counts) = counters(vectors, line, pattern);
        vectors.least(counts)
    }

    /// Returns how many of the counters were zero.
    fn increment_counters(line: &mut Line, pattern: u64) -> u64 {
        let (positions, counts) = counters(vectors, line, pattern);
        vectors.write(line, positions, Change::Add, vectors.within(counts, 0, LAST_UNSTUCK));
        vectors.count(counts, 0)
    }

    /// Returns how many of the counters became zero.
    fn decrement_counters(line: &mut Line, pattern: u64) -> u64 {
        let (positions, counts) = counters(vectors, line, pattern);
        vectors.write(line, positions, Change::Subtract, vectors.within(counts, 1, LAST_UNSTUCK));
        vectors.count(counts, 1)
    }
}

#[inline(always)]
fn bit_positions<V: Vectors>(vectors: V, pattern: u64) -> V::Positions {
    vectors.positions(pattern & 0x3f3f_3f3f_3f3f_3f3f)
}

#[inline(always)]
fn counters<V: Vectors>(vectors: V, line: &Line, pattern: u64) -> (V::Positions, V::Lanes) {
    let positions = vectors.positions((pattern & 0x0f0f_0f0f_0f0f_0f0f) * 4);
    (positions, vectors.read(line, positions, COUNTER_MAX as u8))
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
pub fn increment_counter(word: &mut u64, cell: u64) -> u64 {
    let count = counter(*word, cell);
    *word += u64::from(count != COUNTER_MAX) << (cell % 16 * 4);
    u64::from(count == 0)
}

/// Takes one from a counter, unless it is zero or stuck. Returns 1 if it became zero.
#[inline(always)]
pub fn decrement_counter(word: &mut u64, cell: u64) -> u64 {
    let count = counter(*word, cell);
    *word -= u64::from(count != 0 && count != COUNTER_MAX) << (cell % 16 * 4);
    u64::from(count == 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::Digest;

    /// What a probe has to match: the rule for one cell, in each word.
    fn each_word(line: &mut Line, pattern: u64, rule: fn(&mut u64, u64) -> u64) -> [u64; 8] {
        std::array::from_fn(|at| rule(&mut line[at], (pattern >> (8 * at)) & 0xff))
    }

    fn expect_alike(
        cpu: Cpu,
        line: &mut Line,
        pattern: u64,
        probe: fn(Cpu, &mut Line, u64) -> u64,
        rule: fn(&mut u64, u64) -> u64,
    ) -> u64 {
        let mut expected = *line;
        let sum = each_word(&mut expected, pattern, rule).iter().sum();
        assert_eq!((probe(cpu, line, pattern), *line), (sum, expected));
        sum
    }

    #[test]
    fn every_processor_probes_a_line_as_it_would_each_word() {
        for cpu in Cpu::available() {
            for seed in 0..200 {
                let (mut bits, mut counters) = ([0; 8], [0; 8]);
                // Enough keys to fill the bits and to saturate the counters.
                for index in 0..400 {
                    let pattern = Digest::narrow(b"", seed).draw(index);
                    let found = has_bits(cpu, &bits, pattern);
                    let clear = expect_alike(cpu, &mut bits, pattern, set_bits, set_bit);
                    assert_eq!(found, clear == 0);

                    let counts = each_word(&mut counters, pattern, |word, at| counter(*word, at));
                    let least = least_counter(cpu, &counters, pattern);
                    assert_eq!(Some(least), counts.into_iter().min());
                    expect_alike(
                        cpu,
                        &mut counters,
                        pattern,
                        increment_counters,
                        increment_counter,
                    );
                    if index % 3 == 0 {
                        let other = pattern >> 1;
                        expect_alike(
                            cpu,
                            &mut counters,
                            other,
                            decrement_counters,
                            decrement_counter,
                        );
                    }
                }
            }
        }
    }
}
