//! From the keys of a Redis call to their digests.

use magnus::{RArray, RStruct, Ruby, TryConvert, Value};
use sbloomfilter_core::hash::Digest;
use sbloomfilter_core::machine::memory;
use sbloomfilter_core::remote::View;

use crate::api::lines::Pipeline;
use crate::runtime::{KeyBatch, Result, with_key_bytes};

/// Appends the digests of `keys`, as far as the first bad one. They are an Array, or a `LineKeys`.
pub fn hash(ruby: &Ruby, keys: Value, view: &View, digests: &mut Vec<Digest>) -> Result<()> {
    if let Some(lines) = RStruct::from_value(keys) {
        let (pipeline, size): (&Pipeline, _) = (lines.aref(0)?, lines.aref(1)?);
        return pipeline.digests(size, view.hasher, digests);
    }
    let (keys, hasher, rules) = (RArray::try_convert(keys)?, view.hasher, view.rules);
    memory::reserve(digests, keys.len())?;
    if keys.len() == 1 {
        let push = |key: &[u8]| digests.push(hasher.digest(key));
        return with_key_bytes(keys.entry(0)?, rules, push);
    }
    KeyBatch::on_stack(ruby, |batch| {
        while batch.load(keys, None, digests.len()) {
            batch.with_bytes(rules, |keys| {
                digests.extend(keys.iter().map(|key| hasher.digest(key)));
            })?;
        }
        Ok(())
    })
}
