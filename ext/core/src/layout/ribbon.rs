//! Where a key lies in a bumped ribbon (Dietzfelbinger, Dillinger, Hübschle-Schneider, Sanders and
//! Walzer, "Fast Succinct Retrieval and Approximate Membership Using Ribbon", 2022).
//!
//! The cells are a matrix over GF(2). A key picks some of 64 rows from its start on, and is present
//! if their sum is its fingerprint. A key that did not fit is bumped to the next layer, as is every
//! other that starts in the same part of its bucket.

use super::Words;
use super::sizing::AIM;
use crate::hash::{Digest, scale};

/// The rows in a block, which has one word for each column.
pub const BLOCK: u64 = 64;

/// The rows that share a threshold.
pub const BUCKET: u64 = 256;

/// The zeros after the last layer. A query reads this many words at a time.
pub const PADDING: usize = 8;

const MAX_SHARD_BITS: u32 = 24;

/// A shard has at least this many keys, as its first and last rows are used less.
const SHARD_KEYS: u64 = 32 << 10;

/// A smaller layer has room for all its keys, as the next one would be mostly waste.
const LEAST_OVERLOADED: u64 = 4096;

/// With fewer rows than keys, few rows stay empty. At 1.06 a filter is 0.4% smaller, and a fifth slower to build.
const OVERLOAD: f64 = 1.01;

const FIELD_BITS: u32 = 28;

/// How many bits of a fingerprint are compared, at the most.
pub fn columns_for(error_rate: f64) -> u32 {
    -(error_rate * AIM).log2().floor() as u32
}

/// Which of the rows from its start on a key adds up. The first is always among them.
#[inline(always)]
pub fn coefficients(digest: Digest) -> u64 {
    digest.draw(1) | 1
}

/// A key as the next layer sees it. Its fingerprint stays.
#[inline(always)]
pub fn bumped(digest: Digest) -> Digest {
    let high = digest.draw(2);
    Digest { high, ..digest }
}

#[inline(always)]
pub fn is_bumped(start: u64, threshold: u8) -> bool {
    threshold > 0 && start % BUCKET <= threshold.into()
}

/// Equal shards, each with its thresholds and then its blocks.
#[derive(Clone, Copy)]
pub struct Layer {
    pub shard_bits: u32,
    /// In one shard. There are two at least.
    pub blocks: u64,
    /// This many of the first blocks lack the last column, which gives rates between powers of two.
    pub narrow: u64,
    pub columns: u64,
}

impl Layer {
    pub fn for_keys(keys: u64, error_rate: f64) -> Self {
        let shard_bits = (keys / SHARD_KEYS).max(1).ilog2().min(MAX_SHARD_BITS);
        let rows = match keys {
            ..LEAST_OVERLOADED => keys + keys / 20 + BLOCK / 2,
            _ => ((keys >> shard_bits) as f64 / OVERLOAD) as u64,
        };
        let (blocks, columns) = (rows.div_ceil(BLOCK).max(2), columns_for(error_rate));
        let narrow_share = error_rate * AIM * 2_f64.powi(columns as i32) - 1.0;
        Self {
            shard_bits,
            blocks,
            narrow: ((blocks - 1) as f64 * narrow_share) as u64,
            columns: columns.into(),
        }
    }

    /// The word before its shards, which is never 0.
    pub fn encode(self) -> u64 {
        self.blocks | self.narrow << FIELD_BITS | u64::from(self.shard_bits) << (2 * FIELD_BITS)
    }

    pub fn decode(word: u64, columns: u32) -> Option<Self> {
        let field = |index: u32| (word >> (index * FIELD_BITS)) % (1 << FIELD_BITS);
        let layer = Self {
            blocks: field(0),
            narrow: field(1),
            shard_bits: field(2) as u32,
            columns: columns.into(),
        };
        let fits = layer.blocks >= 2 && layer.narrow < layer.blocks;
        (fits && layer.shard_bits <= MAX_SHARD_BITS).then_some(layer)
    }

    #[inline(always)]
    pub fn shards(self) -> u64 {
        1 << self.shard_bits
    }

    /// A threshold is a byte.
    #[inline(always)]
    pub fn threshold_words(self) -> u64 {
        self.blocks.div_ceil(8 * BUCKET / BLOCK)
    }

    #[inline(always)]
    pub fn shard_words(self) -> u64 {
        self.block_at(self.blocks)
    }

    /// Counted from the start of its shard.
    #[inline(always)]
    pub fn block_at(self, block: u64) -> u64 {
        self.threshold_words() + block * self.columns - block.min(self.narrow)
    }

    #[inline(always)]
    pub fn width(self, block: u64) -> u64 {
        self.columns - u64::from(block < self.narrow)
    }

    #[inline(always)]
    pub fn shard_of(self, digest: Digest) -> u64 {
        scale(digest.high, self.shards())
    }

    /// A key's first row in its shard. It is never in the last block.
    #[inline(always)]
    pub fn start(self, digest: Digest) -> u64 {
        scale(digest.high << self.shard_bits, (self.blocks - 1) * BLOCK)
    }
}

/// A layer, and the word at which its first shard starts.
#[derive(Clone, Copy)]
pub struct PlacedLayer {
    layer: Layer,
    at: u64,
    shard_words: u64,
}

impl PlacedLayer {
    /// The layers in a table of `len` words. `None` unless they fill it exactly, so that no query can
    /// read outside it.
    pub fn all_in(words: &impl Words, len: u64, columns: u32) -> Option<Vec<Self>> {
        let (mut layers, mut at, end) = (Vec::new(), 0, len.checked_sub(PADDING as u64)?);
        while at < end {
            let layer = Layer::decode(words.word(at), columns)?;
            let shard_words = layer.shard_words();
            layers.push(Self {
                layer,
                at: at + 1,
                shard_words,
            });
            at += 1 + layer.shards() * shard_words;
        }
        (at == end).then_some(layers)
    }

    /// The key's start, and the words that have its threshold and its first block.
    #[inline(always)]
    fn locate(&self, digest: Digest) -> (u64, u64, u64) {
        let shard = self.at + self.layer.shard_of(digest) * self.shard_words;
        let start = self.layer.start(digest);
        let block = shard + self.layer.block_at(start / BLOCK);
        (start, shard + start / BUCKET / 8, block)
    }

    #[inline(always)]
    pub fn prefetch(&self, words: &impl Words, digest: Digest) {
        let (_, thresholds, block) = self.locate(digest);
        words.prefetch(thresholds);
        // Two blocks of up to eight columns lie in these three lines.
        let last = block + 2 * self.layer.columns - 1;
        for word in [block, block + 8, last] {
            words.prefetch(word);
        }
        let mut word = block + 16;
        while word < last {
            words.prefetch(word);
            word += 8;
        }
    }

    /// `None` if the key is bumped.
    #[inline(always)]
    pub fn contains(&self, words: &impl Words, digest: Digest) -> Option<bool> {
        let (start, thresholds, block) = self.locate(digest);
        let threshold = words.word(thresholds) >> (start / BUCKET % 8 * 8);
        if is_bumped(start, threshold as u8) {
            return None;
        }
        let (width, rows) = (
            self.layer.width(start / BLOCK),
            u128::from(coefficients(digest)) << (start % BLOCK),
        );
        let mut first = 0;
        loop {
            let ours = words.eight_from(block + first);
            let next = words.eight_from(block + width + first);
            let mut sums = 0;
            for column in 0..8 {
                let picked = (ours[column] & rows as u64) ^ (next[column] & (rows >> 64) as u64);
                sums |= u64::from(picked.count_ones() & 1) << column;
            }
            let compared = (1 << (width - first).min(8)) - 1;
            let agrees = (sums ^ digest.low >> first) & compared == 0;
            first += 8;
            if first >= width || !agrees {
                return Some(agrees);
            }
        }
    }
}
