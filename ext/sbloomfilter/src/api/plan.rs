//! `Native::Plan`: a filter's parameters and layout, without its cells.

use magnus::{
    Error, Exception, Module, Object, RArray, RModule, RString, Ruby, Symbol, Value, function,
    method,
};
use sbloomfilter_core::Error as Core;
use sbloomfilter_core::format::Header;
use sbloomfilter_core::hash::Hash;
use sbloomfilter_core::kind::{self, fixed};
use sbloomfilter_core::plan::{self as core, Promise};
use sbloomfilter_core::remote::{Calls, Sharding};

use crate::runtime::{Result, exception, key_text, with_bytes};

const HASHES: [(&str, Hash); 4] = [
    ("xxh3", Hash::Xxh3),
    ("xxh3", Hash::WideXxh3),
    ("crc32", Hash::Crc32),
    ("custom", Hash::Custom),
];

const UNKNOWN: Core = Core::Argument("unknown kind or hash");

/// A promise's capacity and error rate, and whether it refuses keys when full.
type Terms = (u64, f64, bool);

#[magnus::wrap(
    class = "BloomFilter::Native::Plan",
    free_immediately,
    frozen_shareable
)]
pub struct Plan(pub core::Plan);

impl Plan {
    fn classic(m: u64, k: u64, seed: u64, hash: Symbol) -> Result<Self> {
        let (k, name) = (k.try_into().unwrap_or(u32::MAX), hash.name()?);
        let (_, hash) = HASHES.iter().find(|it| it.0 == name).ok_or(UNKNOWN)?;
        Ok(Self(fixed::classic_plan(m, k, seed, *hash)?))
    }

    fn sized(kind: Symbol, promise: Terms, seed: u64, window: Option<f64>) -> Result<Self> {
        let (capacity, error_rate, refuses_when_full) = promise;
        let promise = Promise {
            capacity,
            error_rate,
            refuses_when_full,
        };
        let name = kind.name()?;
        let kind = kind::ALL.iter().find(|it| it.name == name).ok_or(UNKNOWN)?;
        Ok(Self(core::Plan::sized(kind, promise, seed, window)?))
    }

    fn parse(header: RString) -> Result<Self> {
        Ok(Self(
            with_bytes(header, |it| Header::parse(kind::ALL, it))?.plan,
        ))
    }

    /// The kind, hash, seed, promise and window.
    fn params(
        ruby: &Ruby,
        this: &Self,
    ) -> (Symbol, Option<Symbol>, u64, Option<Terms>, Option<f64>) {
        let params = this.0.params;
        let (promise, hash) = (
            params.promise,
            HASHES.iter().find(|it| it.1 == params.hasher.hash),
        );
        (
            ruby.to_symbol(this.0.kind.name),
            hash.map(|(name, _)| ruby.to_symbol(name)),
            params.hasher.seed,
            promise.map(|it| (it.capacity, it.error_rate, it.refuses_when_full)),
            params.window,
        )
    }

    /// m, k and the bytes.
    fn size(&self) -> (u64, u32, u64) {
        (self.0.m(), self.0.k(), self.0.bytes())
    }

    fn fill_ratio(&self, used: Vec<u64>) -> f64 {
        self.0.fill_ratio(&used)
    }

    fn false_positive_rate(&self, used: Vec<u64>) -> f64 {
        self.0.false_positive_rate(&used)
    }

    fn approximate_count(&self, used: Vec<u64>) -> f64 {
        self.0.approximate_count(&used)
    }

    fn full_error(ruby: &Ruby, this: &Self) -> Result<Exception> {
        Ok(exception(ruby, this.0.params.full())?)
    }

    /// The header that each shard holds.
    fn header(ruby: &Ruby, this: &Self) -> Result<RString> {
        let plan = Sharding::new(&this.0, 0)?.stored_plan();
        Ok(ruby.str_from_slice(&Header::unsealed(plan).encode()?))
    }

    /// The number of shards, and the limit of each.
    fn segments(&self) -> Result<(u64, u64)> {
        let sharding = Sharding::new(&self.0, 0)?;
        Ok((sharding.shards(), sharding.shard_limit().0))
    }

    /// A key's shard and its offsets, in strings whose cells start `skip` bits in.
    fn locate(ruby: &Ruby, this: &Self, key: Value, skip: u64) -> Result<(u64, RString)> {
        let (sharding, mut offsets) = (Sharding::new(&this.0, skip)?, Vec::new());
        let shard = with_bytes(key_text(key)?, |key| sharding.locate(key, &mut offsets))?;
        Ok((shard, ruby.str_from_slice(&offsets)))
    }

    /// Sorts keys into `[shard, indices of keys, offsets]` groups of `most` keys or fewer.
    fn group(ruby: &Ruby, this: &Self, keys: RArray, skip: u64, most: usize) -> Result<RArray> {
        let mut calls = Calls::new(Sharding::new(&this.0, skip)?, most);
        for index in 0..keys.len() {
            with_bytes(key_text(keys.entry(index as isize)?)?, |key| {
                calls.push(key)
            })?;
        }
        let groups = ruby.ary_new();
        for call in calls.finish() {
            groups.push((call.shard, call.indices, ruby.str_from_slice(&call.offsets)))?;
        }
        Ok(groups)
    }
}

pub fn define(ruby: &Ruby, native: RModule) -> std::result::Result<(), Error> {
    let class = super::define_class::<Plan>(ruby, native, "Plan")?;
    class.define_singleton_method("classic", function!(Plan::classic, 4))?;
    class.define_singleton_method("sized", function!(Plan::sized, 4))?;
    class.define_singleton_method("parse", function!(Plan::parse, 1))?;
    class.define_method("params", method!(Plan::params, 0))?;
    class.define_method("size", method!(Plan::size, 0))?;
    class.define_method("fill_ratio", method!(Plan::fill_ratio, 1))?;
    class.define_method("false_positive_rate", method!(Plan::false_positive_rate, 1))?;
    class.define_method("approximate_count", method!(Plan::approximate_count, 1))?;
    class.define_method("full_error", method!(Plan::full_error, 0))?;
    class.define_method("header", method!(Plan::header, 0))?;
    class.define_method("segments", method!(Plan::segments, 0))?;
    class.define_method("locate", method!(Plan::locate, 2))?;
    class.define_method("group", method!(Plan::group, 3))
}
