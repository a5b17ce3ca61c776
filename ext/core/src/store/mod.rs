//! Where a table's cells live, with a count of those in use: in memory, or in a mapped file.

mod mapped;
mod memory;
mod table;

use std::ops::Range;

pub use mapped::{Mapped, MappedFile};
pub use memory::Memory;
pub use table::Table;

use crate::Result;
use crate::hash::Digest;
use crate::layout::{Layout, Shape, Words};
use crate::machine::{Cpu, Stop};
use crate::plan::{Limit, TableSpec};

/// The work on a whole table, which is the same code for every kind.
pub trait Cells: Send + Sync {
    fn used(&self) -> u64;

    /// Words that hold still. Those that other processes may write are copied to `scratch`.
    fn snapshot<'a>(&'a self, range: Range<usize>, scratch: &'a mut Vec<u64>) -> Result<&'a [u64]>;

    fn clear(&mut self, shape: &Shape) -> Result<()>;

    /// Sets every bit that `other` has. Returns false, having changed nothing, if the limit has
    /// no room for them. It heeds `stop` only before its first change.
    fn unite(&mut self, spec: &TableSpec, other: &Memory, stop: &Stop) -> Result<bool>;

    /// A number that a kind keeps beside the cells, where all who share them see it.
    fn note(&self) -> i64;

    fn set_note(&mut self, note: i64) -> Result<()>;

    fn as_memory(&self) -> Option<&Memory>;

    fn as_memory_mut(&mut self) -> Option<&mut Memory>;
}

/// The work for one key, which is compiled into each kind.
pub trait Store: Cells + Words + 'static {
    fn has_passed(&self, limit: Limit) -> bool;

    /// Sets a key's bits, and tells whether the key was new. The store must be writable.
    fn mark<L: Layout>(&mut self, cpu: Cpu, layout: &L, key: L::Key<'_>) -> bool;

    fn check_writable(&self) -> Result<()>;

    /// Whether the words that were just read or written were really the filter's.
    fn check_intact(&self) -> Result<()>;
}

/// A store in which a kind can start another table.
pub trait Growable: Store + Sized {
    /// `held` is the size of the filter's other tables.
    fn add_table(&self, shape: &Shape, held: u64) -> Result<Self>;
}

/// A store whose cells can be counters.
pub trait Counters: Store {
    /// Tells whether the key was new.
    fn raise(&mut self, cpu: Cpu, shape: &Shape, digest: Digest) -> bool;

    fn lower(&mut self, shape: &Shape, digest: Digest);
}

/// The bits that are set in `theirs` and clear in `ours`.
pub fn count_missing(ours: &[u64], theirs: &[u64]) -> u64 {
    Cpu::detect().run(
        #[inline(always)]
        |_| {
            let mut missing = 0;
            for (ours, theirs) in ours.iter().zip(theirs) {
                missing += u64::from((theirs & !ours).count_ones());
            }
            missing
        },
    )
}

/// The bits that a union with `other` would set in `cells`.
fn count_gain(cells: &dyn Cells, other: &Memory, stop: &Stop) -> Result<u64> {
    let (mut gain, mut scratch) = (0, Vec::new());
    for range in crate::plan::span_ranges(other.words().len()) {
        stop.check()?;
        let theirs = &other.words()[range.clone()];
        gain += count_missing(cells.snapshot(range, &mut scratch)?, theirs);
    }
    Ok(gain)
}
