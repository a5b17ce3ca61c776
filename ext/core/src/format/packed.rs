//! A stored filter without its runs of zeros, which are most of one that is nearly empty.

use crate::error::{Error, Result, require};
use crate::machine::memory::{append, reserve};

const MAGIC: &[u8; 8] = b"\x89SBPACK\x01";

/// A shorter run of zeros costs as much to describe as to keep.
const LEAST_RUN: usize = 3;

const CUT_SHORT: Error = Error::Damaged("its packed form is cut short");

pub fn pack(mut bytes: &[u8]) -> Result<Vec<u8>> {
    let mut packed = MAGIC.to_vec();
    reserve(&mut packed, bytes.len().min(1 << 16) + 8)?;
    let zero_runs = memchr::memmem::Finder::new(&[0; LEAST_RUN]);
    while !bytes.is_empty() {
        let zeros = leading_zeros(bytes);
        let kept = (zero_runs.find(&bytes[zeros..])).unwrap_or(bytes.len() - zeros);
        push_number(&mut packed, zeros)?;
        push_number(&mut packed, kept)?;
        append(&mut packed, &bytes[zeros..zeros + kept])?;
        bytes = &bytes[zeros + kept..];
    }
    Ok(packed)
}

fn leading_zeros(bytes: &[u8]) -> usize {
    let words = bytes.as_chunks::<8>().0.iter();
    let whole = 8 * words.take_while(|&&word| word == [0; 8]).count();
    whole + bytes[whole..].iter().take_while(|&&it| it == 0).count()
}

/// In LEB128.
fn push_number(packed: &mut Vec<u8>, mut number: usize) -> Result<()> {
    reserve(packed, 10)?;
    while number >= 0x80 {
        packed.push(number as u8 | 0x80);
        number >>= 7;
    }
    packed.push(number as u8);
    Ok(())
}

/// Gives out the stored form a piece at a time, so a damaged count allocates nothing.
pub struct Unpacker<'a> {
    zeros: usize,
    kept: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Unpacker<'a> {
    /// Bytes that are not packed come out as they are.
    pub fn new(bytes: &'a [u8]) -> Self {
        let (kept, rest) = match bytes.strip_prefix(MAGIC) {
            Some(runs) => (&[][..], runs),
            None => (bytes, &[][..]),
        };
        Self {
            zeros: 0,
            kept,
            rest,
        }
    }

    /// Of the whole stored form.
    pub fn total_len(bytes: &'a [u8]) -> Result<u64> {
        let mut runs = Self::new(bytes);
        let mut len = runs.kept.len() as u64;
        while !runs.rest.is_empty() {
            runs.next_run()?;
            len = len
                .saturating_add(runs.zeros as u64)
                .saturating_add(runs.kept.len() as u64);
        }
        Ok(len)
    }

    /// Returns the number of bytes, which is short only at the end.
    pub fn fill(&mut self, into: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        loop {
            let zeros = self.zeros.min(into.len() - filled);
            into[filled..][..zeros].fill(0);
            (self.zeros, filled) = (self.zeros - zeros, filled + zeros);
            let kept = self.kept.len().min(into.len() - filled);
            into[filled..][..kept].copy_from_slice(&self.kept[..kept]);
            (self.kept, filled) = (&self.kept[kept..], filled + kept);
            if filled == into.len() || self.rest.is_empty() {
                return Ok(filled);
            }
            self.next_run()?;
        }
    }

    fn next_run(&mut self) -> Result<()> {
        self.zeros = self.number()?;
        let kept = self.number()?;
        require(
            self.zeros > 0 || kept > 0,
            Error::Damaged("its packed form has an empty run"),
        )?;
        self.kept = self.rest.split_off(..kept).ok_or(CUT_SHORT)?;
        Ok(())
    }

    fn number(&mut self) -> Result<usize> {
        let last = self.rest.iter().take(9).position(|&it| it < 0x80);
        let digits = self
            .rest
            .split_off(..=last.ok_or(CUT_SHORT)?)
            .ok_or(CUT_SHORT)?;
        let push = |number, &digit: &u8| number << 7 | usize::from(digit & 0x7f);
        Ok(digits.iter().rev().fold(0, push))
    }
}
