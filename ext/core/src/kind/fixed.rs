//! The plain Bloom filter: one table of bits.
//!
//! Its note is the number of phantom keys: those that the bits suggest but no one added. Only an
//! intersection makes them, from bits that two filters have in common by chance.

use super::{Kind, PerKey, Repeats, UsesKind};
use crate::error::{Error, Result, require};
use crate::hash::{Hash, Hasher, KeyRules};
use crate::layout::{Cell, ClassicCrc32, ClassicCustom, Layout, Shape};
use crate::machine::{Cpu, Stop};
use crate::plan::{Blueprint, Limit, Params, Plan, TableSpec};
use crate::store::{Cells, Store, Table};

pub static BLUEPRINT: Blueprint = Blueprint {
    name: "fixed",
    code: 1,
    cell: Cell::Bit,
    has_window: false,
    combines: true,
    start: |promise| Ok((vec![promise.table(Cell::Bit)?], 0)),
    accepts: |plan| match plan.tables[..] {
        [table] => {
            let suits_hash = plan.params.hasher.hash.is_xxh3() || table.shape.width().is_none();
            suits_hash && plan.note >= 0 && table.notes == [0; 3]
        }
        _ => false,
    },
};

/// Exactly `m` bits in the classic layout, with no promise.
pub fn classic_plan(m: u64, k: u32, seed: u64, hash: Hash) -> Result<Plan> {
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
        promise: None,
        window: None,
    };
    let table = TableSpec::new(Shape::classic(Cell::Bit, m, k)?, Limit::NONE);
    Plan::checked(&BLUEPRINT, params, vec![table], 0)
}

pub struct Fixed<L, S> {
    layout: L,
    table: Table<S>,
}

/// Picks the shortest code for the plan's layout and hash.
pub fn assemble<S: Store, U: UsesKind>(plan: &Plan, stores: Vec<S>, user: U) -> U::Output {
    let table = Table::each_of(&plan.tables, stores).remove(0);
    match (table.spec.shape, plan.params.hasher.hash) {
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

    #[inline(always)]
    fn prefetch(&self, key: L::Key<'_>) {
        self.layout.prefetch(&self.table.store, key);
    }

    #[inline(always)]
    fn contains(&self, cpu: Cpu, key: L::Key<'_>) -> bool {
        self.layout.check(cpu, &self.table.store, key)
    }

    #[inline(always)]
    fn contains_cold(&self, cpu: Cpu, key: L::Key<'_>) -> bool {
        self.layout.check_cold(cpu, &self.table.store, key)
    }

    #[inline(always)]
    fn add(&mut self, cpu: Cpu, key: L::Key<'_>, _: Repeats) -> Result<Option<bool>> {
        self.table.add_by(cpu, &self.layout, key)
    }

    #[inline(always)]
    fn check_intact(&self) -> Result<()> {
        self.table.store.check_intact()
    }
}

impl<L: Layout, S: Store> Kind for Fixed<L, S> {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>> {
        (index == 0).then_some(&self.table)
    }

    fn clear(&mut self) -> Result<()> {
        let Table { spec, store } = &mut self.table;
        store.set_note(0)?;
        store.clear(&spec.shape)
    }

    fn write_notes(&self, plan: &mut Plan) {
        plan.note = self.table.store.note();
    }

    fn approximate_count(&self, _: &Stop) -> Result<f64> {
        let Table { spec, store } = &self.table;
        Ok((spec.shape.keys_behind(store.used()) - store.note() as f64).max(0.0))
    }

    fn as_set(&mut self) -> Option<&mut Table<dyn Cells>> {
        Some(&mut self.table)
    }
}
