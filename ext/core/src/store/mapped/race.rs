//! Adding a key while other processes may be adding the same one.

use std::mem::MaybeUninit;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::layout::{Layout, MAX_K};

/// An atomic word, or loom's model of one.
pub trait SharedWord {
    fn read(&self) -> u64;

    /// Returns the word as it was.
    fn or(&self, bits: u64) -> u64;
}

macro_rules! shared_word {
    ($atomic:ty) => {
        impl SharedWord for $atomic {
            #[inline(always)]
            fn read(&self) -> u64 {
                self.load(Acquire)
            }

            #[inline(always)]
            fn or(&self, bits: u64) -> u64 {
                self.fetch_or(bits, AcqRel)
            }
        }
    };
}

shared_word!(AtomicU64);

/// Sets a key's bits. Returns how many this call flipped, and whether it won the key.
///
/// The key's last clear bit decides, and is set after all the others. Two callers cannot
/// both win, because each would have found or set the other's bit before flipping its own.
/// A caller that stops halfway leaves the key absent, and the next one wins it.
#[inline(always)]
pub fn mark<L: Layout>(words: &[impl SharedWord], layout: &L, key: L::Key<'_>) -> (u64, bool) {
    let locate = |position: u64| (&words[(position / 64) as usize], 1 << (position % 64));
    let flip = |position| {
        let (word, bit) = locate(position);
        word.or(bit) & bit == 0
    };

    let mut clear = [MaybeUninit::uninit(); MAX_K as usize + 1];
    let mut found = 0;
    layout.each_cell(key, |position| {
        let (word, bit) = locate(position);
        clear[found].write(position);
        found += usize::from(word.read() & bit == 0);
    });
    // SAFETY: each of the first `found` slots was written before `found` passed it.
    let clear: &[u64] = unsafe { slice::from_raw_parts(clear.as_ptr().cast(), found) };
    let Some((&decider, others)) = clear.split_last() else {
        return (0, false);
    };
    let others = others.iter().filter(|&&position| position != decider);
    let flipped: u64 = others.map(|&position| u64::from(flip(position))).sum();
    let won = flip(decider);
    (flipped + u64::from(won), won)
}

#[cfg(test)]
mod tests {
    use loom::sync::Arc;
    use loom::sync::atomic::AtomicU64;

    use super::*;
    use crate::hash::Digest;

    shared_word!(AtomicU64);

    /// Gives every key the same bits.
    #[derive(Clone, Copy)]
    struct Bits(&'static [u64]);

    impl Layout for Bits {
        type Key<'a> = Digest;

        fn all_cells(&self, _: Digest, visit: impl FnMut(u64) -> bool) -> bool {
            self.0.iter().copied().all(visit)
        }
    }

    /// Has loom add the keys at once in every way, and gives `check` who won.
    fn race(keys: &'static [Bits], check: fn(&[bool])) {
        let mut model = loom::model::Builder::new();
        // With no bound, three racers take longer than anyone would wait.
        model.preemption_bound = (keys.len() > 2).then_some(2);
        model.check(move || {
            let words = Arc::new([(); 3].map(|()| AtomicU64::new(0)));
            let start = |key: &'static Bits| {
                let words = words.clone();
                loom::thread::spawn(move || {
                    let outcome = mark(&words[..], key, Digest::default());
                    let is_set = |bit: u64| words[bit as usize / 64].read() >> (bit % 64) & 1 == 1;
                    assert!(key.all_cells(Digest::default(), is_set));
                    outcome
                })
            };
            let racers: Vec<_> = keys.iter().map(start).collect();
            let outcomes = racers.into_iter().map(|racer| racer.join().unwrap());
            let (flips, wins): (Vec<_>, Vec<_>) = outcomes.unzip();
            let set: u32 = words.iter().map(|word| word.read().count_ones()).sum();
            assert_eq!(flips.iter().sum::<u64>(), u64::from(set));
            check(&wins);
        });
    }

    fn exactly_one(wins: &[bool]) {
        assert_eq!(wins.iter().filter(|&&won| won).count(), 1);
    }

    #[test]
    fn exactly_one_racer_wins_a_key() {
        race(&[Bits(&[0, 65, 130]); 2], exactly_one);
        race(&[Bits(&[0, 65]); 3], exactly_one);
    }

    #[test]
    fn a_key_that_picks_one_bit_twice_has_one_winner() {
        race(&[Bits(&[65, 0, 65]); 2], exactly_one);
    }

    #[test]
    fn a_key_with_a_bit_in_common_makes_no_second_winner() {
        race(&[Bits(&[0, 65]), Bits(&[0, 65]), Bits(&[65])], |wins| {
            assert!(!(wins[0] && wins[1]));
        });
    }
}
