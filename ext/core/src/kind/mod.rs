//! The kinds of filter. Each owns its tables, and says how a key uses them.

pub mod counting;
pub mod expiring;
pub mod fixed;
pub mod scalable;
mod timeline;

pub use timeline::Timeline;

use crate::hash::{Digest, HashedKey};
use crate::machine::{Cpu, Stop};
use crate::plan::{Blueprint, Plan};
use crate::store::{Cells, Memory, Table};
use crate::{Error, Result};

/// Each module has a `BLUEPRINT`, and an `assemble` that makes its kind from a plan.
macro_rules! kinds {
    ($($kind:ident),*) => {
        pub static ALL: &[&Blueprint] = &[$(&$kind::BLUEPRINT),*];

        pub fn assemble<U: UsesKind>(plan: &Plan, stores: Vec<Memory>, user: U) -> U::Output {
            $(if *plan.kind == $kind::BLUEPRINT {
                return $kind::assemble(plan, stores, user);
            })*
            unreachable!("every blueprint is in the list")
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

/// What a kind does with one key. This is compiled into the single and batch calls.
pub trait PerKey: Kind + 'static {
    type Key<'a>: HashedKey<'a>;

    fn prefetch(&self, key: Self::Key<'_>);

    fn contains(&self, cpu: Cpu, key: Self::Key<'_>) -> bool;

    /// As `contains`, for a key that no batch has prefetched.
    #[inline(always)]
    fn contains_cold(&self, cpu: Cpu, key: Self::Key<'_>) -> bool {
        self.contains(cpu, key)
    }

    /// Tells whether the key was new. `None` if there is no room for it. After that or an error,
    /// the filter holds what it held before.
    fn add(&mut self, cpu: Cpu, key: Self::Key<'_>, repeats: Repeats) -> Result<Option<bool>>;

    /// Whether the answers so far came from the filter's own cells.
    fn check_intact(&self) -> Result<()>;
}

/// What a kind does as a whole. The defaults suit tables that share no key and never expire.
pub trait Kind: Send + Sync {
    fn table(&self, index: usize) -> Option<&Table<dyn Cells>>;

    fn clear(&mut self) -> Result<()>;

    /// Called when `add` has found no room. Returns false if the filter is full.
    fn make_room(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Puts the kind's own state into the notes of its plan.
    fn write_notes(&self, _: &mut Plan) {}

    /// The period whose keys a table holds, or `None` if they no longer count.
    fn live_period(&self, _table: usize) -> Option<i64> {
        Some(0)
    }

    fn approximate_count(&self, _: &Stop) -> Result<f64> {
        let tables = (0..).map_while(|index| self.table(index));
        Ok(tables
            .map(|it| it.spec.shape.keys_behind(it.store.used()))
            .sum())
    }

    /// The one table of a kind that can be combined as a set.
    fn as_set(&mut self) -> Option<&mut Table<dyn Cells>> {
        None
    }

    fn timeline(&self) -> Option<&Timeline> {
        None
    }

    fn timeline_mut(&mut self) -> Option<&mut Timeline> {
        None
    }

    /// At least how often a key was added and not deleted, up to the counters' maximum.
    fn count(&self, _: Digest) -> Result<u64> {
        Err(NO_COUNTS)
    }

    /// Undoes one add of a key, unless it is absent. Returns whether it was present.
    fn delete(&mut self, _: Digest) -> Result<bool> {
        Err(NO_COUNTS)
    }
}

const NO_COUNTS: Error = Error::Unsupported("only a counting filter keeps counts");

/// For `Blueprint::accepts`: a promise, and no notes.
fn is_sized_and_plain(plan: &Plan) -> bool {
    let plain = plan.note == 0 && plan.tables.iter().all(|table| table.notes == [0; 3]);
    plain && plan.params.promise.is_some()
}
