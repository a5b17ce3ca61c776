//! From keys to the calls for a filter whose segments are strings on Redis servers.

use std::collections::BTreeMap;

use crate::error::{Error, Result, require};
use crate::kind::fixed;
use crate::layout::Layout;
use crate::layout::sizing::MAX_SEGMENT_BYTES;
use crate::machine::memory;
use crate::plan::{Limit, Plan, TableSpec};

/// A plan as shards: one string for each segment.
pub struct Sharding<'a> {
    plan: &'a Plan,
    /// The bits that come before the cells in each string.
    skip: u64,
}

/// The keys that go to one shard in one call.
#[derive(Default)]
pub struct Call {
    pub shard: u64,
    /// Each key's place in its batch.
    pub indices: Vec<usize>,
    /// The keys' bit offsets, as MessagePack strings of digits. Lua decodes those in C and passes
    /// them on as they are, where a number costs a `printf`.
    pub offsets: Vec<u8>,
}

impl<'a> Sharding<'a> {
    pub fn new(plan: &'a Plan, skip: u64) -> Result<Self> {
        let shape = &plan.tables[0].shape;
        let small = shape.bytes() / shape.segments() <= MAX_SEGMENT_BYTES;
        require(
            *plan.kind == fixed::BLUEPRINT
                && plan
                    .params
                    .promise
                    .is_some_and(|it| it.on_full != crate::plan::OnFull::Grow)
                && plan.tables.len() == 1
                && small,
            Error::Unsupported("only a fixed filter made with capacity: can be split into shards"),
        )?;
        Ok(Self { plan, skip })
    }

    /// The plan to store on a server, where nothing would keep a note true.
    pub fn stored_plan(&self) -> Plan {
        Plan {
            note: 0,
            ..self.plan.clone()
        }
    }

    pub fn shards(&self) -> u64 {
        self.table().shape.segments()
    }

    pub fn shard_limit(&self) -> Limit {
        self.table().limit.per_segment(&self.table().shape)
    }

    /// Returns a key's shard, and appends the key's offsets.
    pub fn locate(&self, key: &[u8], offsets: &mut Vec<u8>) -> Result<u64> {
        const SHORT_STRING: u8 = 0xa0;
        let (shape, digest) = (&self.table().shape, self.plan.params.hasher.digest(key));
        let shard = shape.segment_of(digest);
        let start = shard * (shape.m() / shape.segments());
        let mut digits = itoa::Buffer::new();
        memory::reserve(offsets, shape.k() as usize * size_of_val(&digits))?;
        shape.each_cell(digest, |cell| {
            // Redis counts from the top bit of a byte, and files from the bottom one.
            let digits = digits.format(self.skip + ((cell - start) ^ 7));
            offsets.push(SHORT_STRING | digits.len() as u8);
            offsets.extend(digits.as_bytes());
        });
        Ok(shard)
    }

    fn table(&self) -> &TableSpec {
        &self.plan.tables[0]
    }
}

/// Sorts a batch into calls of `most` keys or fewer. A shard's keys stay in order.
pub struct Calls<'a> {
    sharding: Sharding<'a>,
    most: usize,
    keys: usize,
    by_shard: BTreeMap<u64, Vec<Call>>,
    offsets: Vec<u8>,
}

impl<'a> Calls<'a> {
    pub fn new(sharding: Sharding<'a>, most: usize) -> Self {
        Self {
            sharding,
            most,
            keys: 0,
            by_shard: BTreeMap::new(),
            offsets: Vec::new(),
        }
    }

    pub fn push(&mut self, key: &[u8]) -> Result<()> {
        self.offsets.clear();
        let shard = self.sharding.locate(key, &mut self.offsets)?;
        let calls = self.by_shard.entry(shard).or_default();
        if calls
            .last()
            .is_none_or(|call| call.indices.len() == self.most)
        {
            calls.push(Call {
                shard,
                ..Call::default()
            });
        }
        let last = calls.len() - 1;
        memory::append(&mut calls[last].offsets, &self.offsets)?;
        memory::reserve(&mut calls[last].indices, 1)?;
        calls[last].indices.push(self.keys);
        self.keys += 1;
        Ok(())
    }

    pub fn finish(self) -> impl Iterator<Item = Call> {
        self.by_shard.into_values().flatten()
    }
}
