//! From a capacity and an error rate to a shape.

use std::f64::consts::LN_2;

use super::line::LINE_WORDS;
use super::rates::fill;
use super::{Cell, Shape};
use crate::Result;

/// Sizes aim this far under the rate, so that a measured rate is under it too.
pub const AIM: f64 = 0.99;

/// A segment and a Redis header together fit the allocator's 2 MiB size class.
pub const MAX_SEGMENT_BYTES: u64 = (2 << 20) - (16 << 10);

/// The shape with the fewest cache lines per key among those that cost little extra memory.
pub fn shape_for(cell: Cell, capacity: u64, rate: f64) -> Result<Shape> {
    let optimum = capacity as f64 * -rate.ln() / (LN_2 * LN_2);
    let allowance = match cell {
        Cell::Bit => 1.10,
        // A line holds only 128 counters, so its load varies more: 20% extra at the least.
        Cell::Counter => 1.35,
    };
    let best_k = (-rate.log2()).round().max(1.0) as u32;
    let classic = || smallest_classic(cell, best_k, capacity, rate * AIM);

    let one_block = [LINE_WORDS, 4, 2, 1].map(|width| (width, width));
    let several = (2..=best_k.div_ceil(LINE_WORDS) + 1).map(|n| (n * LINE_WORDS, LINE_WORDS));
    let mut leanest = classic().ok();
    leanest.take_if(|classic| classic.bytes() > MAX_SEGMENT_BYTES);
    for (k, width) in one_block.into_iter().chain(several) {
        let Ok(shape) = smallest_blocked(cell, k, width, capacity, rate * AIM) else {
            continue;
        };
        if shape.m() as f64 <= optimum * allowance {
            return Ok(shape);
        }
        if leanest.is_none_or(|leanest| shape.m() < leanest.m()) {
            leanest = Some(shape);
        }
    }
    // Every layout overflowed, and this call says so.
    leanest.map_or_else(classic, Ok)
}

fn smallest_classic(cell: Cell, k: u32, capacity: u64, rate: f64) -> Result<Shape> {
    let sample = Shape::classic(cell, 1, k)?;
    Shape::classic(cell, cells_needed(&sample, capacity, 1.5, rate), k)
}

fn smallest_blocked(cell: Cell, k: u32, width: u32, capacity: u64, rate: f64) -> Result<Shape> {
    let line_cells = u64::from(LINE_WORDS) * cell.per_word();
    let sample = Shape::blocked(cell, line_cells, k, width, 1)?;
    let lines = cells_needed(&sample, capacity, 3.0, rate).div_ceil(line_cells);
    let segments = lines.div_ceil(MAX_SEGMENT_BYTES / 64);
    let m = lines.next_multiple_of(segments).saturating_mul(line_cells);
    Shape::blocked(cell, m, k, width, segments)
}

/// One filter's rate strays from the mean, by more in the blocked layout. With `spread`, the
/// spare keys cover over three standard deviations, so the rate holds for each filter.
fn cells_needed(sample: &Shape, capacity: u64, spread: f64, rate: f64) -> u64 {
    let keys = capacity as f64 + 1.0 + spread * (capacity as f64).sqrt();
    (keys * f64::from(sample.k()) / sample.hits_at(rate)).ceil() as u64
}

/// The most cells that may be in use for the rate to stay at or under `rate`.
pub fn most_used_at(shape: &Shape, rate: f64) -> u64 {
    (shape.m() as f64 * fill(shape.hits_at(rate))) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overhead(capacity: u64, rate: f64) -> (u32, f64) {
        let shape = shape_for(Cell::Bit, capacity, rate).unwrap();
        let optimum = capacity as f64 * -rate.ln() / (LN_2 * LN_2);
        let blocks = shape.width().map_or(0, |width| shape.k() / width);
        (blocks, shape.m() as f64 / optimum)
    }

    #[test]
    fn common_rates_take_one_cache_line() {
        for rate in [0.3, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.001] {
            assert_eq!(overhead(1_000_000, rate).0, 1, "at {rate}");
        }
    }

    #[test]
    fn no_rate_costs_over_a_tenth_more_than_the_optimum() {
        for step in 5..=180 {
            let rate = 10_f64.powf(-f64::from(step) / 10.0);
            for capacity in [1_000, 100_000, 10_000_000_000] {
                let (blocks, overhead) = overhead(capacity, rate);
                assert!(overhead <= 1.1, "{overhead} for {capacity} at {rate}");
                assert!(blocks <= 8, "{blocks} blocks for {capacity} at {rate}");
            }
        }
    }

    #[test]
    fn large_shapes_split_into_small_segments() {
        for rate in [0.9, 0.4, 0.01, 1e-18] {
            let shape = shape_for(Cell::Bit, 10_000_000_000, rate).unwrap();
            assert!(shape.bytes() / shape.segments() <= MAX_SEGMENT_BYTES);
        }
    }
}
