//! The static filter: one table that holds the layers of a bumped ribbon, and never changes.

use super::{Kind, PerKey, UsesKind};
use crate::config::{Config, KindDescriptor, Limit, TableSpec};
use crate::error::{Error, Result, require};
use crate::hash::{Digest, Hash};
use crate::layout::ribbon::{PADDING, PlacedLayer, bumped, columns_for};
use crate::layout::{Cell, Shape};
use crate::machine::Cpu;
use crate::store::{Cells, Store, Table};

pub static DESCRIPTOR: KindDescriptor = KindDescriptor {
    name: "static",
    code: 5,
    version: 3,
    accepts: |config| {
        let words = config.tables()[0].shape.words() as u64;
        let expected = config.params.target.map(|it| table(words, it.error_rate));
        let is_expected = expected.is_some_and(|it| it.is_ok_and(|it| config.tables() == [it]));
        is_expected && config.params.hasher.hash == Hash::WideXxh3 && config.bias == 0
    },
    refusal: "a static filter cannot change, be combined or go into Redis; build it again with \
              all its keys, or use another kind",
    // The count of keys is exact only if no two share a digest.
    hash_for: |_| Hash::WideXxh3,
    first_tables: |target| Ok(vec![table(PADDING as u64, target.error_rate)?]),
    ..KindDescriptor::READ_ONLY
};

/// Only its size counts, and its k, which is the number of columns.
pub fn table(words: u64, error_rate: f64) -> Result<TableSpec> {
    let shape = Shape::classic(Cell::Bit, words * 64, columns_for(error_rate))?;
    Ok(TableSpec::new(shape, Limit(0)))
}

struct Ribbon<S> {
    table: Table<S>,
    layers: Vec<PlacedLayer>,
    is_damaged: bool,
}

pub fn assemble<S: Store, U: UsesKind>(
    _: &Config,
    mut tables: Vec<Table<S>>,
    user: U,
) -> U::Output {
    let table = tables.swap_remove(0);
    let layers = PlacedLayer::all_in(&table.store, table.shape.words() as u64, table.shape.k());
    user.take(Ribbon {
        table,
        is_damaged: layers.is_none(),
        layers: layers.unwrap_or_default(),
    })
}

impl<S: Store> PerKey for Ribbon<S> {
    type Key<'a> = Digest;
    type Store = S;

    #[inline(always)]
    fn store(&self) -> &S {
        &self.table.store
    }

    /// Few keys get past the first layer.
    #[inline(always)]
    fn prefetch(&self, digest: Digest) {
        if let Some(first) = self.layers.first() {
            first.prefetch(self.store(), digest);
        }
    }

    #[inline(always)]
    fn contains(&self, _: Cpu, mut digest: Digest) -> bool {
        for layer in &self.layers {
            match layer.contains(self.store(), digest) {
                Some(found) => return found,
                None => digest = bumped(digest),
            }
        }
        false
    }
}

impl<S: Store> Kind for Ribbon<S> {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>> {
        (index == 0).then_some(&self.table)
    }

    fn table_mut(&mut self, _: usize) -> &mut Table<dyn Cells> {
        &mut self.table
    }

    fn check(&self) -> Result<()> {
        require(
            !self.is_damaged,
            Error::Damaged("its layers do not fill its table"),
        )
    }
}
