//! Gaussian elimination on the band matrices of shards, which gives each key a row or bumps it.
//!
//! Each step of one insertion waits for the step before, so several shards take turns.

use crate::hash::Digest;
use crate::layout::ribbon::{BUCKET, Layer, coefficients, is_bumped};

/// An equation whose first coefficient is in this row, and its sum. Both are 0 in a free row.
pub type Row = [u64; 2];

/// How many shards take turns.
pub const BANDS: usize = 4;

/// A key's equation on its way to a free row.
#[derive(Clone, Copy)]
struct Equation {
    at: usize,
    coefficients: u64,
    sum: u64,
}

/// One shard. A bucket's keys go in from last to first, so that those with the lowest starts can
/// be taken out again.
pub struct Band<'a> {
    layer: Layer,
    first_row: usize,
    /// Sorted.
    keys: &'a [Digest],
    /// The keys of the present bucket, and the one that is being inserted.
    bucket: std::ops::Range<usize>,
    key: usize,
    /// Where `eliminate` goes on, or `None` once all the keys are in.
    equation: Option<Equation>,
    /// The keys of this bucket that have a row, with that row.
    placed: Vec<(usize, usize)>,
    pub thresholds: Vec<u8>,
    pub bumped: Vec<Digest>,
}

impl<'a> Band<'a> {
    pub fn new(layer: Layer, keys: &'a [Digest], first_row: usize) -> Self {
        let mut band = Self {
            layer,
            first_row,
            keys,
            bucket: 0..0,
            key: 0,
            equation: None,
            placed: Vec::new(),
            thresholds: vec![0; 8 * layer.threshold_words() as usize],
            bumped: Vec::new(),
        };
        band.equation = band.next_equation();
        band
    }

    fn start(&self, key: usize) -> u64 {
        self.layer.start(self.keys[key])
    }

    #[inline(always)]
    fn next_equation(&mut self) -> Option<Equation> {
        if self.key == self.bucket.start {
            self.next_bucket()?;
        }
        self.key -= 1;
        let key = self.keys[self.key];
        Some(Equation {
            at: self.first_row + self.layer.start(key) as usize,
            coefficients: coefficients(key),
            sum: key.low & (u64::MAX >> (64 - self.layer.columns)),
        })
    }

    #[inline(never)]
    fn next_bucket(&mut self) -> Option<()> {
        let rest = &self.keys[self.bucket.end..];
        let bucket = self.layer.start(*rest.first()?) / BUCKET;
        let len = rest.partition_point(|&it| self.layer.start(it) / BUCKET == bucket);
        self.bucket = self.bucket.end..self.bucket.end + len;
        self.key = self.bucket.end;
        self.placed.clear();
        Some(())
    }

    /// Moves an equation on by one row, or starts the next key's. False once no key is left.
    #[inline(always)]
    fn step(&mut self, equation: &mut Equation, rows: &mut [Row]) -> bool {
        let [coefficients, sum] = rows[equation.at];
        let reduced = equation.coefficients ^ coefficients;
        if coefficients != 0 && reduced != 0 {
            let shift = reduced.trailing_zeros();
            equation.at += shift as usize;
            equation.coefficients = reduced >> shift;
            equation.sum ^= sum;
        } else if let Some(next) = self.finish(*equation, rows) {
            *equation = next;
        } else {
            self.equation = None;
            return false;
        }
        true
    }

    /// Takes an equation that has reached a free row, or a row with the same coefficients.
    #[inline(always)]
    fn finish(&mut self, equation: Equation, rows: &mut [Row]) -> Option<Equation> {
        let row = &mut rows[equation.at];
        if row[0] == 0 {
            *row = [equation.coefficients, equation.sum];
            self.placed.push((self.key, equation.at));
        } else if row[1] != equation.sum {
            self.bump_rest(rows);
        }
        self.next_equation()
    }

    /// Bumps the present key, and those of its bucket that start no later.
    #[inline(never)]
    fn bump_rest(&mut self, rows: &mut [Row]) {
        let (layer, keys, start) = (self.layer, self.keys, self.start(self.key));
        let threshold = (start % BUCKET).max(1) as u8;
        self.thresholds[(start / BUCKET) as usize] = threshold;
        let is_out = |key: &Digest| is_bumped(layer.start(*key), threshold);
        while let Some((_, row)) = self.placed.pop_if(|it| is_out(&keys[it.0])) {
            rows[row] = [0; 2];
        }
        (self.bumped).extend(keys[self.bucket.clone()].iter().copied().take_while(is_out));
        self.key = self.bucket.start;
    }
}

/// Inserts all the keys of the bands.
#[inline(always)]
pub fn eliminate(bands: &mut [Band], rows: &mut [Row]) {
    // Only equations with names of their own stay in registers.
    if let [a, b, c, d] = bands
        && let (Some(mut w), Some(mut x)) = (a.equation, b.equation)
        && let (Some(mut y), Some(mut z)) = (c.equation, d.equation)
    {
        while a.step(&mut w, rows)
            && b.step(&mut x, rows)
            && c.step(&mut y, rows)
            && d.step(&mut z, rows)
        {}
        for (band, equation) in [(a, w), (b, x), (c, y), (d, z)] {
            band.equation = band.equation.and(Some(equation));
        }
    }
    for band in bands {
        if let Some(mut equation) = band.equation {
            while band.step(&mut equation, rows) {}
        }
    }
}
