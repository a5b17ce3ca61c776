//! The kinds of filter. Each owns its tables, and says how a key uses them.

pub mod counting;
pub mod expiring;
pub mod fixed;
mod growth;
mod layered;
pub mod ribbon;
pub mod scalable;
pub(crate) mod shared;
mod timeline;

pub use timeline::Timeline;

use crate::config::{Config, KindDescriptor};
use crate::hash::HashedKey;
use crate::machine::Cpu;
use crate::store::{Cells, Store, Table};
use crate::{Error, Op, Result};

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

kinds!(fixed, scalable, counting, expiring, ribbon);

/// Takes a kind whose type is known only to the code that made it.
pub trait UsesKind {
    type Output;

    fn take<K: PerKey>(self, kind: K) -> Self::Output;
}

#[derive(Clone, Copy)]
pub struct Adding {
    /// A key that is present is not counted again. Only a counting filter can tell the difference.
    pub only_if_new: bool,
    /// For a key that another table has taken already, so that it is too late to refuse it.
    pub past_limit: bool,
}

impl From<Op> for Adding {
    #[inline(always)]
    fn from(op: Op) -> Self {
        Self {
            only_if_new: op == Op::AddIfNew,
            past_limit: false,
        }
    }
}

/// What a kind does with one key. This is compiled into the single and batch calls.
///
/// A read-only kind needs only `store`, `prefetch` and `contains`. One that adds overrides `add`, `has_room`
/// and `insert`, and one that deletes also `count`, `delete` and `retract`.
pub trait PerKey: Kind + 'static {
    type Key<'a>: HashedKey<'a>;
    type Store: Store;

    /// The store of any one of its tables.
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
    fn add(&mut self, _: Cpu, _: Self::Key<'_>, _: Adding) -> Option<bool> {
        None
    }

    /// Whether `add` has work to do for a key that is present: counting it, or renewing it.
    #[inline(always)]
    fn adds_present_keys(&self, _: Adding) -> bool {
        false
    }

    /// Whether a new key would go in.
    fn has_room(&self, _past_limit: bool) -> bool {
        false
    }

    /// Whether `add` would find no room for this key.
    fn needs_room(&self, cpu: Cpu, key: Self::Key<'_>) -> bool {
        !self.has_room(false) && !self.contains(cpu, key)
    }

    /// Puts a key into the target table, whatever that or any other table holds.
    fn insert(&mut self, _: Cpu, _: Self::Key<'_>) {}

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

/// Access to a kind's tables, by their indices in its config.
pub trait Kind: Send + Sync {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>>;

    fn table_mut(&mut self, index: usize) -> &mut Table<dyn Cells>;

    /// For a kind that describes itself within its table, where the header's checksum does not reach.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The tables, newest first, of a kind of bits that follows `ProbeOrder::TIMELESS`. Only such a
    /// kind is added to from several threads.
    fn tables_for_lanes(&mut self) -> Vec<&mut Table<dyn Cells>> {
        Vec::new()
    }

    fn timeline(&self) -> Option<&Timeline> {
        None
    }

    fn timeline_mut(&mut self) -> Option<&mut Timeline> {
        None
    }
}

const NO_COUNTS: Error = Error::Unsupported("only a counting filter keeps counts");
