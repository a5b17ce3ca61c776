//! From a capacity and an error rate to a shape, and to the point at which it is full.

use std::f64::consts::LN_2;

use crate::Result;
use crate::rates::{Layout, fill};
use crate::shape::{Cell, LINE_WORDS, Shape};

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
    let size = |k, width| smallest(Layout { cell, k, width }, capacity, rate * AIM);

    let one_block = [LINE_WORDS, 4, 2, 1].map(|width| (width, width));
    let several = (2..=best_k.div_ceil(LINE_WORDS) + 1).map(|n| (n * LINE_WORDS, LINE_WORDS));
    let mut leanest = size(best_k, 0).ok();
    leanest.take_if(|classic| classic.bytes() > MAX_SEGMENT_BYTES);
    for (k, width) in one_block.into_iter().chain(several) {
        let Ok(shape) = size(k, width) else { continue };
        if shape.m as f64 <= optimum * allowance {
            return Ok(shape);
        }
        if leanest.is_none_or(|leanest| shape.m < leanest.m) {
            leanest = Some(shape);
        }
    }
    // Every layout overflowed, and this call says so.
    leanest.map_or_else(|| size(best_k, 0), Ok)
}

fn smallest(layout: Layout, capacity: u64, rate: f64) -> Result<Shape> {
    let Layout { cell, k, width } = layout;
    // One filter's rate strays from the mean. These spare keys cover over three standard
    // deviations of that, so the rate holds for each filter, not only on average.
    let spread = if width == 0 { 1.5 } else { 3.0 };
    let keys = capacity as f64 + 1.0 + spread * (capacity as f64).sqrt();
    let cells = (keys * f64::from(k) / layout.hits_at(rate)).ceil() as u64;
    if width == 0 {
        return Shape::new(cell, cells, k, 0, 1);
    }
    let line_cells = u64::from(LINE_WORDS) * cell.per_word();
    let lines = cells.div_ceil(line_cells);
    let segments = lines.div_ceil(MAX_SEGMENT_BYTES / 64);
    let m = lines.next_multiple_of(segments).saturating_mul(line_cells);
    Shape::new(cell, m, k, width, segments)
}

/// The most cells that may be in use for one more key to leave the rate at or under `rate`.
pub fn limit_at(shape: &Shape, rate: f64) -> u64 {
    let used = shape.m as f64 * fill(Layout::of(shape).hits_at(rate));
    (used as u64).saturating_sub(shape.k.into())
}

/// The rate at which a filter refuses new keys: well past its capacity, short of double.
pub fn full_rate(rate: f64) -> f64 {
    (rate * 1.7).min((1.0 + rate) / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overhead(capacity: u64, rate: f64) -> (u32, f64) {
        let shape = shape_for(Cell::Bit, capacity, rate).unwrap();
        let optimum = capacity as f64 * -rate.ln() / (LN_2 * LN_2);
        (shape.blocks_per_key, shape.m as f64 / optimum)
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
            assert!(shape.bytes() / shape.segments <= MAX_SEGMENT_BYTES);
        }
    }
}
