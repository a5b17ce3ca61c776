//! A filter that grows (Almeida et al., 2007): layers of doubling size, whose error rates
//! form a geometric series that sums to the promised one. New keys go to the newest layer.

use super::Rules;
use crate::filter::{Filter, Repeats};
use crate::hash::Digest;
use crate::params::Promise;
use crate::shape::Cell;
use crate::table::{Table, TableSpec};
use crate::{Error, Result, sizing};

/// Each layer's rate over that of the one before. Near 1, the first layers are large;
/// far from it, the later ones are.
const TIGHTENING: f64 = 0.85;

/// Growth goes on from at least this many keys, as every layer costs each key a probe.
const LEAST_BASE: u64 = 512;

pub struct Scalable;

pub fn layer(promise: Promise, index: usize) -> Result<TableSpec> {
    let capacity = match index {
        0 => promise.capacity,
        _ => (promise.capacity.max(LEAST_BASE)).saturating_mul(2_u64.saturating_pow(index as u32)),
    };
    let rate = promise.error_rate * (1.0 - TIGHTENING) * TIGHTENING.powi(index as i32);
    let shape = sizing::shape_for(Cell::Bit, capacity, rate)?;
    Ok(TableSpec {
        shape,
        limit: sizing::limit_at(&shape, rate * sizing::AIM),
        period: 0,
    })
}

#[cold]
fn grow_and_insert(filter: &mut Filter, digest: Digest, full: Error) -> Result<bool> {
    let index = filter.tables.len();
    let promise = filter.params.promise.ok_or(full)?;
    filter.tables.push(Table::empty(layer(promise, index)?)?);
    filter.insert_into(index, digest)
}

#[inline(always)]
fn any_contains(layers: &[Table], digest: Digest) -> bool {
    // The newer layers hold most of the keys.
    for layer in layers.iter().rev() {
        if layer.contains(digest) {
            return true;
        }
    }
    false
}

impl Rules for Scalable {
    #[inline(always)]
    fn prefetch(filter: &Filter, digest: Digest) {
        if let Some((newest, older)) = filter.tables.split_last() {
            newest.prefetch(digest);
            for layer in older {
                layer.prefetch_first(digest);
            }
        }
    }

    #[inline(always)]
    fn contains(filter: &Filter, digest: Digest) -> bool {
        any_contains(&filter.tables, digest)
    }

    #[inline(always)]
    fn add(filter: &mut Filter, digest: Digest, _: Repeats) -> Result<bool> {
        let newest = filter.tables.len() - 1;
        if any_contains(&filter.tables[..newest], digest) {
            return Ok(false);
        }
        match filter.insert_into(newest, digest) {
            Err(full @ Error::Full { .. }) => grow_and_insert(filter, digest, full),
            answer => answer,
        }
    }
}
