//! From the keys of some shards to their words.

use super::band::{BANDS, Band, Row, eliminate};
use super::partitions::{PARTS, Partitions};
use super::sorter::Sorter;
use crate::Result;
use crate::hash::Digest;
use crate::layout::ribbon::{BLOCK, Layer, bumped};
use crate::machine::Cpu;
use crate::machine::memory::{lengthen, reserve};

/// How many columns are worked out side by side.
const GROUP: usize = 8;

#[derive(Default)]
pub struct Solved {
    pub words: Vec<u64>,
    /// As the next layer sees them.
    pub bumped: Vec<Digest>,
    pub keys: u64,
}

/// One thread's memory.
#[derive(Default)]
pub struct Solver {
    keys: Vec<Digest>,
    sorter: Sorter,
    rows: Vec<Row>,
}

/// Into how many jobs a layer splits. Each has whole shards, and whole parts of the input.
pub fn jobs_in(layer: Layer) -> u64 {
    (layer.shards() / BANDS as u64).clamp(1, PARTS as u64)
}

pub fn rows_in_job(layer: Layer) -> u64 {
    layer.blocks * BLOCK * layer.shards() / jobs_in(layer)
}

impl Solver {
    /// About how much a solver takes for each key of a job.
    pub const BYTES_PER_KEY: u64 = 48;

    pub fn solve(&mut self, layer: Layer, job: u64, input: &Partitions) -> Result<Solved> {
        let (parts, shards) = (
            PARTS / jobs_in(layer) as usize,
            layer.shards() / jobs_in(layer),
        );
        let first = job as usize * parts;
        input.read(
            first..first + parts,
            rows_in_job(layer) as usize,
            &mut self.keys,
            &mut self.sorter,
        )?;
        let mut solved = Solved {
            keys: self.keys.len() as u64,
            ..Solved::default()
        };
        let mut rest = &self.keys[..];
        let keys_of = |shard| {
            let len = rest.partition_point(|&key| layer.shard_of(key) == shard);
            rest.split_off(..len).unwrap_or_default()
        };
        let shards: Vec<_> = (job * shards..(job + 1) * shards).map(keys_of).collect();
        for shards in shards.chunks(BANDS) {
            Cpu::detect().run(
                #[inline(always)]
                |_| solve_together(layer, shards, &mut self.rows, &mut solved),
            )?;
        }
        Ok(solved)
    }
}

#[inline(always)]
fn solve_together(
    layer: Layer,
    shards: &[&[Digest]],
    rows: &mut Vec<Row>,
    solved: &mut Solved,
) -> Result<()> {
    let each = (layer.blocks * BLOCK) as usize;
    rows.clear();
    lengthen(rows, shards.len() * each)?;
    let band = |(index, &keys)| Band::new(layer, keys, index * each);
    let mut bands: Vec<_> = shards.iter().enumerate().map(band).collect();
    eliminate(&mut bands, rows);
    for (band, rows) in bands.into_iter().zip(rows.chunks(each)) {
        let start = solved.words.len();
        lengthen(&mut solved.words, start + layer.shard_words() as usize)?;
        let words = &mut solved.words[start..];
        bytemuck::cast_slice_mut(words)[..band.thresholds.len()].copy_from_slice(&band.thresholds);
        substitute(layer, rows, words);
        reserve(&mut solved.bumped, band.bumped.len())?;
        solved.bumped.extend(band.bumped.into_iter().map(bumped));
    }
    Ok(())
}

/// Works out the rows from last to first. A column's window has the 64 rows from the present one on.
#[inline(always)]
fn substitute(layer: Layer, rows: &[Row], words: &mut [u64]) {
    let mut windows = [0_u64; 64];
    for (block, rows) in rows.chunks(BLOCK as usize).enumerate().rev() {
        let width = layer.width(block as u64) as usize;
        let groups = &mut windows.as_chunks_mut::<GROUP>().0[..width.div_ceil(GROUP)];
        for (index, stored) in groups.iter_mut().enumerate() {
            let mut group = *stored;
            for &[coefficients, sum] in rows.iter().rev() {
                let sum = sum >> (index * GROUP);
                for (column, window) in group.iter_mut().enumerate() {
                    let later = u64::from((*window << 1 & coefficients).count_ones());
                    *window = *window << 1 | (later ^ sum >> column) & 1;
                }
            }
            *stored = group;
        }
        words[layer.block_at(block as u64) as usize..][..width].copy_from_slice(&windows[..width]);
    }
}
