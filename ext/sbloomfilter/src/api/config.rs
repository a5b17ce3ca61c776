//! `Native::Config`: a filter's parameters and layout, without its cells.

use magnus::{Error, Module, Object, RModule, RString, Ruby, Symbol, function, method};
use sbloomfilter_core::Error as Core;
use sbloomfilter_core::config::{self as core, OnFull, Target, Window};
use sbloomfilter_core::format::Header;
use sbloomfilter_core::hash::{Hash, KeyRules};
use sbloomfilter_core::kind::{self, fixed};

use crate::runtime::{Result, with_bytes};

const HASHES: [(&str, Hash); 4] = [
    ("xxh3", Hash::Xxh3),
    ("xxh3", Hash::WideXxh3),
    ("crc32", Hash::Crc32),
    ("custom", Hash::Custom),
];

const ON_FULL: [(&str, OnFull); 3] = [
    ("raise", OnFull::Raise),
    ("continue", OnFull::Continue),
    ("grow", OnFull::Grow),
];

/// A target's capacity, error rate and `on_full`.
type TargetFields = (u64, f64, Symbol);

/// A window's seconds, and whether it renews keys.
type WindowFields = (f64, bool);

/// Whether to ignore case, and whether to trim.
type Rules = (bool, bool);

const UNKNOWN: Core = Core::Argument("unknown kind, hash or on_full");

fn named<T: Copy>(names: &[(&str, T)], symbol: Symbol) -> Result<T> {
    let name = symbol.name()?;
    Ok(names.iter().find(|it| it.0 == name).ok_or(UNKNOWN)?.1)
}

fn name_of<T: PartialEq>(ruby: &Ruby, names: &[(&str, T)], value: T) -> Symbol {
    let (name, _) = names
        .iter()
        .find(|it| it.1 == value)
        .expect("each has a name");
    ruby.to_symbol(name)
}

pub fn on_full_named(name: Symbol) -> Result<OnFull> {
    named(&ON_FULL, name)
}

#[magnus::wrap(
    class = "BloomFilter::Native::Config",
    free_immediately,
    frozen_shareable
)]
pub struct Config(pub core::Config);

impl Config {
    fn classic(m: u64, k: u64, seed: u64, hash: Symbol, rules: Rules) -> Result<Self> {
        let (k, hash) = (k.try_into().unwrap_or(u32::MAX), named(&HASHES, hash)?);
        Ok(Self::with_rules(
            fixed::classic_config(m, k, seed, hash)?,
            rules,
        ))
    }

    fn sized(
        kind: Symbol,
        target: TargetFields,
        seed: u64,
        window: Option<WindowFields>,
        rules: Rules,
    ) -> Result<Self> {
        let (capacity, error_rate, on_full) = target;
        let target = Target {
            capacity,
            error_rate,
            on_full: on_full_named(on_full)?,
        };
        let window = window.map(|(seconds, renews)| Window { seconds, renews });
        let name = kind.name()?;
        let kind = kind::ALL.iter().find(|it| it.name == name).ok_or(UNKNOWN)?;
        Ok(Self::with_rules(
            core::Config::sized(kind, target, seed, window)?,
            rules,
        ))
    }

    fn with_rules(config: core::Config, (ignore_case, trim): Rules) -> Self {
        Self(config.with_rules(KeyRules { ignore_case, trim }))
    }

    fn parse(header: RString) -> Result<Self> {
        Ok(Self(
            with_bytes(header, |it| Header::parse(kind::ALL, it))?.config(),
        ))
    }

    /// The kind, the hash, the seed and the rest.
    fn params(
        ruby: &Ruby,
        this: &Self,
    ) -> (
        Symbol,
        Symbol,
        u64,
        Option<TargetFields>,
        Option<WindowFields>,
        Rules,
    ) {
        let params = this.0.params;
        let target = |it: Target| {
            (
                it.capacity,
                it.error_rate,
                name_of(ruby, &ON_FULL, it.on_full),
            )
        };
        (
            ruby.to_symbol(this.0.kind.name),
            name_of(ruby, &HASHES, params.hasher.hash),
            params.hasher.seed,
            params.target.map(target),
            params.window.map(|it| (it.seconds, it.renews)),
            (params.rules.ignore_case, params.rules.trim),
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

    fn load_factor(&self, used: Vec<u64>) -> Option<f64> {
        self.0.load_factor(&used)
    }

    fn is_full(&self, used: Vec<u64>) -> bool {
        self.0.is_full(&used)
    }
}

pub fn define(ruby: &Ruby, native: RModule) -> std::result::Result<(), Error> {
    let class = super::define_class::<Config>(ruby, native, "Config")?;
    class.define_singleton_method("classic", function!(Config::classic, 5))?;
    class.define_singleton_method("sized", function!(Config::sized, 5))?;
    class.define_singleton_method("parse", function!(Config::parse, 1))?;
    class.define_method("params", method!(Config::params, 0))?;
    class.define_method("size", method!(Config::size, 0))?;
    class.define_method("fill_ratio", method!(Config::fill_ratio, 1))?;
    class.define_method(
        "false_positive_rate",
        method!(Config::false_positive_rate, 1),
    )?;
    class.define_method("approximate_count", method!(Config::approximate_count, 1))?;
    class.define_method("load_factor", method!(Config::load_factor, 1))?;
    class.define_method("full?", method!(Config::is_full, 1))
}
