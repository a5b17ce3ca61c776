//! `BloomFilter::Native::Plan`: a filter's parameters and layout, without its cells.

use std::collections::BTreeMap;

use magnus::{
    Error, Exception, Module, Object, RArray, RModule, RString, Ruby, Symbol, Value, function,
    method,
};
use sbloomfilter_core::format::Header;
use sbloomfilter_core::{self as core, Hash, Kind, Promise};

use crate::errors::{Result, exception};
use crate::keys;

const KINDS: [Kind; 4] = [Kind::Fixed, Kind::Scalable, Kind::Counting, Kind::Expiring];
const HASHES: [Hash; 3] = [Hash::Xxh3, Hash::Crc32, Hash::Given];

/// A promise's capacity and error rate, and whether it refuses keys when full.
type Terms = (u64, f64, bool);

pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Fixed => "fixed",
        Kind::Scalable => "scalable",
        Kind::Counting => "counting",
        Kind::Expiring => "expiring",
    }
}

fn hash_name(hash: Hash) -> &'static str {
    match hash {
        Hash::Xxh3 | Hash::WideXxh3 => "xxh3",
        Hash::Crc32 => "crc32",
        Hash::Given => "custom",
    }
}

fn named<T: Copy>(all: &[T], name_of: fn(T) -> &'static str, name: Symbol) -> Result<T> {
    let name = name.name()?;
    let found = all.iter().copied().find(|&it| name_of(it) == name);
    Ok(found.ok_or(core::Error::Argument("unknown kind or hash"))?)
}

#[magnus::wrap(
    class = "BloomFilter::Native::Plan",
    free_immediately,
    frozen_shareable
)]
pub struct Plan(pub core::Plan);

impl Plan {
    fn classic(m: u64, k: u64, seed: u64, hash: Symbol) -> Result<Self> {
        let (k, hash) = (
            k.try_into().unwrap_or(u32::MAX),
            named(&HASHES, hash_name, hash)?,
        );
        Ok(Self(core::Plan::classic(m, k, seed, hash)?))
    }

    fn sized(kind: Symbol, promise: Terms, seed: u64, window: f64) -> Result<Self> {
        let (capacity, error_rate, refuses_when_full) = promise;
        let promise = Promise {
            capacity,
            error_rate,
            refuses_when_full,
        };
        let kind = named(&KINDS, kind_name, kind)?;
        Ok(Self(core::Plan::sized(kind, promise, seed, window)?))
    }

    fn parse(header: RString) -> Result<Self> {
        // SAFETY: parsing runs no Ruby code.
        Ok(Self(Header::parse(unsafe { header.as_slice() })?.plan))
    }

    /// The header of an unsealed filter.
    fn header(ruby: &Ruby, this: &Self) -> Result<RString> {
        Ok(ruby.str_from_slice(&Header::unsealed(this.0.clone()).encode()?))
    }

    /// The kind, hash, seed, promise and window.
    fn params(ruby: &Ruby, this: &Self) -> (Symbol, Symbol, u64, Option<Terms>, f64) {
        let params = this.0.params;
        let promise = params.promise;
        (
            ruby.to_symbol(kind_name(params.kind)),
            ruby.to_symbol(hash_name(params.hash)),
            params.seed,
            promise.map(|it| (it.capacity, it.error_rate, it.refuses_when_full)),
            params.window,
        )
    }

    /// m, k and the bytes.
    fn size(&self) -> (u64, u32, u64) {
        (self.0.m(), self.0.k(), self.0.bytes())
    }

    /// The fill ratio and the false positive rate.
    fn statistics(&self, used: Vec<u64>) -> (f64, f64) {
        let statistics = self.0.statistics(&used);
        (statistics.fill_ratio, statistics.false_positive_rate)
    }

    fn approximate_count(&self, used: Vec<u64>) -> u64 {
        self.0.approximate_count(&used)
    }

    /// The number of segments, and the limit of each.
    fn segments(&self) -> Result<(u64, u64)> {
        Ok((self.0.segments()?, self.0.segment_limit()))
    }

    fn full_error(ruby: &Ruby, this: &Self) -> Result<Exception> {
        Ok(exception(ruby, this.0.full())?)
    }

    /// Returns a key's segment and its bit offsets, as [`Self::offsets_of`] writes them.
    fn locate(ruby: &Ruby, this: &Self, key: Value, skip: u64) -> Result<(u64, RString)> {
        let (segment, offsets) = this.offsets_of(key, skip)?;
        Ok((segment, ruby.str_from_slice(&offsets)))
    }

    /// Sorts keys by segment, into `[segment, indices of keys, offsets]` groups of `most` keys
    /// or fewer. A segment's keys stay in order.
    fn group(ruby: &Ruby, this: &Self, keys: RArray, skip: u64, most: usize) -> Result<RArray> {
        let mut segments = BTreeMap::<u64, Vec<(Vec<usize>, Vec<u8>)>>::new();
        for index in 0..keys.len() {
            let (segment, offsets) = this.offsets_of(keys.entry(index as isize)?, skip)?;
            let groups = segments.entry(segment).or_default();
            match groups.last_mut().filter(|group| group.0.len() < most) {
                Some(group) => {
                    group.0.push(index);
                    group.1.extend(offsets);
                }
                None => groups.push((vec![index], offsets)),
            }
        }
        let all = ruby.ary_new();
        for (segment, groups) in segments {
            for (indices, offsets) in groups {
                all.push((segment, indices, ruby.str_from_slice(&offsets)))?;
            }
        }
        Ok(all)
    }

    /// A key's Redis bit offsets, `skip` bits into a string, as MessagePack strings of digits.
    /// Lua decodes those in C and passes them on as they are, where a number costs a `printf`.
    fn offsets_of(&self, key: Value, skip: u64) -> Result<(u64, Vec<u8>)> {
        const SHORT_STRING: u8 = 0xa0;
        let text = keys::text(key)?;
        let (mut offsets, mut digits) = (Vec::with_capacity(128), itoa::Buffer::new());
        // SAFETY: hashing runs no Ruby code.
        let segment = self.0.locate(unsafe { text.as_slice() }, |position| {
            // Redis counts from the top bit of a byte, and files from the bottom one.
            let digits = digits.format(skip + (position ^ 7));
            offsets.push(SHORT_STRING | digits.len() as u8);
            offsets.extend(digits.as_bytes());
        });
        Ok((segment, offsets))
    }
}

pub fn define(ruby: &Ruby, native: RModule) -> std::result::Result<(), Error> {
    let class = native.define_class("Plan", ruby.class_object())?;
    // Looks the class up now, while only one Ractor runs.
    <Plan as magnus::TypedData>::class(ruby);
    class.define_singleton_method("classic", function!(Plan::classic, 4))?;
    class.define_singleton_method("sized", function!(Plan::sized, 4))?;
    class.define_singleton_method("parse", function!(Plan::parse, 1))?;
    class.define_method("header", method!(Plan::header, 0))?;
    class.define_method("params", method!(Plan::params, 0))?;
    class.define_method("size", method!(Plan::size, 0))?;
    class.define_method("statistics", method!(Plan::statistics, 1))?;
    class.define_method("approximate_count", method!(Plan::approximate_count, 1))?;
    class.define_method("segments", method!(Plan::segments, 0))?;
    class.define_method("full_error", method!(Plan::full_error, 0))?;
    class.define_method("locate", method!(Plan::locate, 2))?;
    class.define_method("group", method!(Plan::group, 3))
}
