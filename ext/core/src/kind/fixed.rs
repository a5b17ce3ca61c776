//! The plain Bloom filter: one table of bits, and layers on top if it has grown.

use super::growth::{MAX_LAYERS, Series, growth_target};
use super::layered::Layered;
use super::{Adding, Kind, PerKey, UsesKind};
use crate::config::{Config, Feature, KindDescriptor, Limit, Migration, OnFull, Params, TableSpec};
use crate::error::{Error, Result, require};
use crate::hash::{Hash, Hasher, KeyRules};
use crate::layout::{Cell, ClassicCrc32, ClassicCustom, Layout, Shape};
use crate::machine::Cpu;
use crate::store::{Cells, Store, Table};

pub static DESCRIPTOR: KindDescriptor = KindDescriptor {
    name: "fixed",
    code: 1,
    accepts: |config| {
        let is_classic = config.tables()[0].shape.width().is_none();
        let suits_hash = config.params.hasher.hash.is_xxh3() || is_classic;
        suits_hash && config.bias >= 0 && config.tables().len() <= MAX_LAYERS
    },
    features: Feature::ALL,
    on_full: &[OnFull::Raise, OnFull::Continue, OnFull::Grow],
    make_room: |config| {
        let layer = Series::beyond(growth_target(&config)?).after(&config.tables()[1..])?;
        Ok(Migration::of(config).adding(layer))
    },
    can_adopt: |config| {
        growth_target(config).is_ok_and(|it| Series::beyond(it).can_afford(&config.tables()[1..]))
    },
    ..KindDescriptor::READ_ONLY
};

/// Exactly `m` bits in the classic layout, with no target.
pub fn classic_config(m: u64, k: u32, seed: u64, hash: Hash) -> Result<Config> {
    require(
        hash != Hash::Crc32 || m <= 1 << 32,
        Error::Argument("m must be at most 2**32 with hash: :crc32, which reaches no further"),
    )?;
    let hash = match hash {
        // At its best size, a filter's rate is 2^-k.
        Hash::Xxh3 => Hash::xxh3_for(0.5_f64.powf(k.into())),
        other => other,
    };
    let params = Params {
        hasher: Hasher { hash, seed },
        rules: KeyRules::NONE,
        target: None,
        window: None,
    };
    let table = TableSpec::new(Shape::classic(Cell::Bit, m, k)?, Limit::NONE);
    Config::checked(&DESCRIPTOR, params, vec![table])
}

pub struct Fixed<L, S> {
    layout: L,
    table: Table<S>,
}

/// Picks the shortest code for the config's tables, layout and hash.
pub fn assemble<S: Store, U: UsesKind>(
    config: &Config,
    tables: Vec<Table<S>>,
    user: U,
) -> U::Output {
    let [table] = match tables.try_into() {
        Ok(only) => only,
        Err(layers) => return user.take(Layered::<S, false>::new(config, layers)),
    };
    match (table.shape, config.params.hasher.hash) {
        (Shape::Classic(bits), Hash::Crc32) => user.take(Fixed::new(ClassicCrc32(bits), table)),
        (Shape::Classic(bits), Hash::Custom) => user.take(Fixed::new(ClassicCustom(bits), table)),
        (Shape::Classic(classic), _) => user.take(Fixed::new(classic, table)),
        (Shape::Blocked(blocked), _) => match blocked.as_single_block() {
            Some(single) => user.take(Fixed::new(single, table)),
            None => user.take(Fixed::new(blocked, table)),
        },
    }
}

impl<L, S> Fixed<L, S> {
    fn new(layout: L, table: Table<S>) -> Self {
        Self { layout, table }
    }
}

impl<L: Layout, S: Store> PerKey for Fixed<L, S> {
    type Key<'a> = L::Key<'a>;
    type Store = S;

    #[inline(always)]
    fn store(&self) -> &S {
        &self.table.store
    }

    #[inline(always)]
    fn prefetch(&self, key: L::Key<'_>) {
        self.layout.prefetch(&self.table.store, key);
    }

    #[inline(always)]
    fn contains(&self, cpu: Cpu, key: L::Key<'_>) -> bool {
        self.layout.check_prefetched(cpu, &self.table.store, key)
    }

    #[inline(always)]
    fn contains_cold(&self, cpu: Cpu, key: L::Key<'_>) -> bool {
        self.layout.check_cold(cpu, &self.table.store, key)
    }

    #[inline(always)]
    fn add(&mut self, cpu: Cpu, key: L::Key<'_>, how: Adding) -> Option<bool> {
        if !self.has_room(how.past_limit) {
            return self.table.refuse(&self.layout, key);
        }
        Some(self.table.store.mark(cpu, &self.layout, key))
    }

    #[inline(always)]
    fn has_room(&self, past_limit: bool) -> bool {
        self.table.has_room(past_limit)
    }

    #[inline(always)]
    fn insert(&mut self, cpu: Cpu, key: L::Key<'_>) {
        self.table.store.mark(cpu, &self.layout, key);
    }
}

impl<L: Layout, S: Store> Kind for Fixed<L, S> {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>> {
        (index == 0).then_some(&self.table)
    }

    fn table_mut(&mut self, _: usize) -> &mut Table<dyn Cells> {
        &mut self.table
    }

    fn tables_for_lanes(&mut self) -> Vec<&mut Table<dyn Cells>> {
        vec![&mut self.table]
    }
}
