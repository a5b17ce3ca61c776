//! The kinds of filter. Each owns its tables, and says how a key uses them.

mod chain;
pub mod counting;
pub mod expiring;
pub mod fixed;
#[cfg(test)]
mod races;
pub mod scalable;
pub(crate) mod shared;
mod timeline;

pub use timeline::Timeline;

use crate::config::{Config, KindDescriptor};
use crate::hash::HashedKey;
use crate::machine::{Cpu, Stop};
use crate::store::{Cells, Store, Table};
use crate::{Error, Result};

/// Each module has a `DESCRIPTOR`, and an `assemble` that makes its kind from a config.
macro_rules! kinds {
    ($($kind:ident),*) => {
        pub static ALL: &[&KindDescriptor] = &[$(&$kind::DESCRIPTOR),*];

        pub fn assemble<S: Store, U: UsesKind>(config: &Config, stores: Vec<S>, user: U) -> U::Output {
            $(if *config.kind == $kind::DESCRIPTOR {
                return $kind::assemble(config, Table::each_of(config, stores), user);
            })*
            unreachable!("every descriptor is in the list")
        }
    };
}

kinds!(fixed, scalable, counting, expiring);

/// Takes a kind whose type is known only to the code that made it.
pub trait UsesKind {
    type Output;

    fn take<K: PerKey>(self, kind: K) -> Self::Output;
}

/// What adding a key that is present does. Only a counting filter can tell the difference.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeats {
    Count,
    Ignore,
}

#[derive(Clone, Copy)]
pub struct Adding {
    pub repeats: Repeats,
    /// For a key that another table has taken already, so that it is too late to refuse it.
    pub past_limit: bool,
}

impl From<Repeats> for Adding {
    #[inline(always)]
    fn from(repeats: Repeats) -> Self {
        let past_limit = false;
        Self {
            repeats,
            past_limit,
        }
    }
}

/// What a kind does with one key. This is compiled into the single and batch calls.
pub trait PerKey: Kind + 'static {
    type Key<'a>: HashedKey<'a>;
    type Store: Store;

    /// That of any table.
    fn store(&self) -> &Self::Store;

    fn prefetch(&self, key: Self::Key<'_>);

    fn contains(&self, cpu: Cpu, key: Self::Key<'_>) -> bool;

    /// As `contains`, for a key that no batch has prefetched.
    #[inline(always)]
    fn contains_cold(&self, cpu: Cpu, key: Self::Key<'_>) -> bool {
        self.contains(cpu, key)
    }

    /// Returns whether the key was new. `None` if there is no room for it, and then nothing has
    /// changed. Only `shared::add` gives a key one winner among several processes.
    fn add(&mut self, cpu: Cpu, key: Self::Key<'_>, how: Adding) -> Option<bool>;

    /// Whether `add` has work to do for a key that is present: counting it, or renewing it.
    #[inline(always)]
    fn adds_present_keys(&self, _: Repeats) -> bool {
        false
    }

    /// Whether a new key would go in.
    fn has_room(&self, past_limit: bool) -> bool;

    /// Whether `add` would find no room for this key.
    fn needs_room(&self, cpu: Cpu, key: Self::Key<'_>) -> bool {
        !self.has_room(false) && !self.contains(cpu, key)
    }

    /// Puts a key into the table for new keys, whatever that or any other holds.
    fn insert(&mut self, cpu: Cpu, key: Self::Key<'_>);

    /// Takes back one `insert` of a key that has had another. Only counters can tell the difference.
    #[inline(always)]
    fn retract(&mut self, _: Cpu, _: Self::Key<'_>) {}

    /// At least how often a key was added and not deleted, up to the counters' maximum.
    #[inline(always)]
    fn count(&self, _: Cpu, _: Self::Key<'_>) -> Result<u64> {
        Err(NO_COUNTS)
    }

    /// Undoes one add of a key, unless it is absent. Returns whether it was present.
    #[inline(always)]
    fn delete(&mut self, _: Cpu, _: Self::Key<'_>) -> Result<bool> {
        Err(NO_COUNTS)
    }
}

/// What a kind does as a whole. The defaults suit tables that share no key and never expire.
pub trait Kind: Send + Sync {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>>;

    fn table_mut(&mut self, index: usize) -> &mut Table<dyn Cells>;

    /// The tables, oldest first, of a kind that sets a key's bits in the last unless any has it.
    fn layers(&mut self) -> Vec<&mut Table<dyn Cells>> {
        Vec::new()
    }

    /// Whether a table's keys still count.
    fn is_live(&self, _table: usize) -> bool {
        true
    }

    fn approximate_count(&self, _: &Stop) -> Result<f64> {
        let tables = (0..).map_while(|index| self.table(index));
        Ok(tables.map(|it| it.shape.keys_behind(it.store.used())).sum())
    }

    fn timeline(&self) -> Option<&Timeline> {
        None
    }

    fn timeline_mut(&mut self) -> Option<&mut Timeline> {
        None
    }
}

const NO_COUNTS: Error = Error::Unsupported("only a counting filter keeps counts");

/// For `KindDescriptor::accepts`.
fn has_no_notes(config: &Config) -> bool {
    config.tables().iter().all(|table| table.notes == [0; 3])
}
