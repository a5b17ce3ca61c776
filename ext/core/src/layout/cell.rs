use crate::machine::Cpu;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Bit,
    /// Four bits.
    Counter,
}

impl Cell {
    #[inline(always)]
    pub fn per_word(self) -> u64 {
        match self {
            Self::Bit => 64,
            Self::Counter => 16,
        }
    }

    /// One bit for each cell of a word that is not zero.
    #[inline(always)]
    fn marks(self, word: u64) -> u64 {
        match self {
            Self::Bit => word,
            Self::Counter => (word | word >> 1 | word >> 2 | word >> 3) & 0x1111_1111_1111_1111,
        }
    }

    /// How many cells of a word are not zero.
    #[inline(always)]
    pub fn used_in(self, word: u64) -> u64 {
        self.marks(word).count_ones().into()
    }

    /// The word that holds the keys of both. Counters add up, as far as their maximum.
    #[inline(always)]
    pub fn united(self, ours: u64, theirs: u64) -> u64 {
        if self == Self::Bit {
            return ours | theirs;
        }
        let (ours, theirs) = (ours.to_le_bytes(), theirs.to_le_bytes());
        u64::from_le_bytes(std::array::from_fn(|at| {
            let high = (ours[at] & 0xf0).saturating_add(theirs[at] & 0xf0) & 0xf0;
            high | ((ours[at] & 0x0f) + (theirs[at] & 0x0f)).min(0x0f)
        }))
    }

    /// The cells that are in use in `theirs` and not in `ours`.
    pub fn count_missing(self, ours: &[u64], theirs: &[u64]) -> u64 {
        Cpu::detect().run(
            #[inline(always)]
            |_| {
                let mut missing = 0;
                for (&ours, &theirs) in ours.iter().zip(theirs) {
                    missing += u64::from((self.marks(theirs) & !self.marks(ours)).count_ones());
                }
                missing
            },
        )
    }

    pub fn count_used(self, words: &[u64]) -> u64 {
        Cpu::detect().run(
            #[inline(always)]
            |_| {
                let mut used = 0;
                for &word in words {
                    used += self.used_in(word);
                }
                used
            },
        )
    }
}
