//! A filter that grows (Almeida et al., 2007): layers of doubling size, whose error rates
//! form a geometric series that sums to the promised one. New keys go to the newest layer.

use super::Rules;
use crate::cpu::Cpu;
use crate::filter::{Filter, Repeats};
use crate::hash::Digest;
use crate::params::Promise;
use crate::shape::Cell;
use crate::storage::check_fits;
use crate::table::{Table, TableSpec};
use crate::{Result, sizing};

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
fn grow_and_insert(filter: &mut Filter, digest: Digest) -> Result<bool> {
    let promise = filter.params.promise.ok_or_else(|| filter.refusal())?;
    let spec = layer(promise, filter.tables.len())?;
    check_fits(filter.private_bytes() + spec.shape.bytes())?;
    let mut table = Table::empty(spec)?;
    table.insert_each(digest);
    filter.tables.push(table);
    Ok(true)
}

#[inline(always)]
fn any_contains(layers: &[Table], cpu: Cpu, digest: Digest) -> bool {
    // The newer layers hold most of the keys.
    for layer in layers.iter().rev() {
        if layer.contains(cpu, digest) {
            return true;
        }
    }
    false
}

impl Rules for Scalable {
    type Key<'a> = Digest;

    #[inline(always)]
    fn prefetch(filter: &Filter, digest: Digest) {
        if let Some((newest, older)) = filter.tables.split_last() {
            newest.prefetch(digest);
            // A layer's first block turns away nearly all absent keys.
            for layer in older {
                layer.prefetch_block(layer.spec.shape.first_probe(digest));
            }
        }
    }

    #[inline(always)]
    fn contains(filter: &Filter, cpu: Cpu, digest: Digest) -> bool {
        any_contains(&filter.tables, cpu, digest)
    }

    #[inline(always)]
    fn add(filter: &mut Filter, cpu: Cpu, digest: Digest, _: Repeats) -> Result<bool> {
        let newest = filter.tables.len() - 1;
        if any_contains(&filter.tables[..newest], cpu, digest) {
            return Ok(false);
        }
        match filter.tables[newest].insert(cpu, digest) {
            Some(new) => Ok(new),
            None => grow_and_insert(filter, digest),
        }
    }
}
