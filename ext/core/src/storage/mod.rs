//! Where a table's words live, with a count of the cells in use.

mod private;
mod shared;

use std::ops::Range;

pub use private::{Private, check_fits};
pub use shared::Shared;

#[repr(u8)]
pub enum Storage {
    Private(Private),
    Shared(Shared),
}

impl Storage {
    #[inline(always)]
    pub fn used(&self) -> u64 {
        match self {
            Self::Private(private) => private.used,
            Self::Shared(shared) => shared.used(),
        }
    }

    #[inline(always)]
    pub fn word(&self, index: u64) -> u64 {
        match self {
            Self::Private(private) => private.words()[index as usize],
            Self::Shared(shared) => shared.word(index),
        }
    }

    /// The address of the first word, for prefetching.
    #[inline(always)]
    pub fn start(&self) -> *const u64 {
        match self {
            Self::Private(private) => private.words().as_ptr(),
            Self::Shared(shared) => shared.words().as_ptr().cast(),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, word: u64) {
        crate::cpu::prefetch(self.start().wrapping_add(word as usize));
    }

    /// Words that hold still. Those that other processes may write are copied to `scratch`.
    pub fn snapshot<'a>(&'a self, range: Range<usize>, scratch: &'a mut Vec<u64>) -> &'a [u64] {
        match self {
            Self::Private(private) => &private.words()[range],
            Self::Shared(shared) => {
                scratch.clear();
                scratch.extend(range.map(|index| shared.word(index as u64)));
                scratch
            }
        }
    }
}

pub fn as_bytes(words: &[u64]) -> &[u8] {
    // SAFETY: the same memory and lifetime, and bytes need no alignment.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) }
}

pub fn as_bytes_mut(words: &mut [u64]) -> &mut [u8] {
    // SAFETY: as above, and any bytes make valid words.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(words)) }
}
