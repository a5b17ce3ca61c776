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

    /// How many cells of a word are not zero.
    #[inline(always)]
    pub fn used_in(self, word: u64) -> u64 {
        let marks = match self {
            Self::Bit => word,
            Self::Counter => (word | word >> 1 | word >> 2 | word >> 3) & 0x1111_1111_1111_1111,
        };
        marks.count_ones().into()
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
