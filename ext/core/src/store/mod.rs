//! Where a table's cells live, with a count of those in use: in memory, or in a mapped file.

mod claims;
mod mapped;
mod memory;
mod table;

use std::ops::Range;

pub use claims::SlotValue;
pub use mapped::{Counted, Mapped, OpenFile, Origin, View};
pub use memory::Memory;
pub use table::Table;

use crate::Result;
use crate::config::{Limit, span_ranges};
use crate::hash::Digest;
use crate::layout::{Cell, Layout, Shape, Words};
use crate::machine::{Cpu, Stop};

/// The work on a whole table, which is the same code for every kind.
pub trait Cells: Send + Sync {
    fn used(&self) -> u64;

    fn has_passed(&self, limit: Limit) -> bool;

    /// Words that hold still. Those that other processes may write are copied to `scratch`.
    fn snapshot<'a>(&'a self, range: Range<usize>, scratch: &'a mut Vec<u64>) -> Result<&'a [u64]>;

    fn clear(&mut self, shape: &Shape) -> Result<()>;

    /// Takes in the keys of `other`. Returns false, having changed nothing, if the limit has no
    /// room for them. It heeds `stop` only before its first change.
    fn unite(&mut self, shape: &Shape, limit: Limit, other: &Memory, stop: &Stop) -> Result<bool>;

    fn as_memory(&self) -> Option<&Memory> {
        None
    }

    fn as_memory_mut(&mut self) -> Option<&mut Memory> {
        None
    }
}

/// The work for one key, which is compiled into each kind. The defaults suit cells that no one
/// else can reach.
pub trait Store: Cells + Words + 'static {
    const SHARED: bool = false;

    /// Sets a key's bits, and returns whether any was clear. The store must be writable.
    fn mark<L: Layout>(&mut self, cpu: Cpu, layout: &L, key: L::Key<'_>) -> bool;

    /// Counts a key once more, and returns whether any of its counters was zero.
    fn increment(&mut self, cpu: Cpu, shape: &Shape, digest: Digest) -> bool;

    /// Counts a key once less, unless it is absent. Returns whether it was present.
    fn decrement(&mut self, cpu: Cpu, shape: &Shape, digest: Digest) -> bool;

    /// Reads one of the filter's claim slots.
    fn load_slot(&self, _slot: u8) -> SlotValue {
        unreachable!("only a shared store has claim slots")
    }

    /// Changes a claim slot if it holds `old`, and returns whether it did.
    fn swap_slot(&self, _slot: u8, _old: SlotValue, _new: SlotValue) -> bool {
        unreachable!("only a shared store has claim slots")
    }

    /// Whether these are still the filter's tables, and a key may go into them.
    #[inline(always)]
    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// Whether these were still the filter's tables when they were last read.
    #[inline(always)]
    fn check_current(&self) -> Result<()> {
        Ok(())
    }
}

/// The cells that a union with `other` would bring into use.
pub fn count_gain(cell: Cell, cells: &dyn Cells, other: &Memory, stop: &Stop) -> Result<u64> {
    let (mut gain, mut scratch) = (0, Vec::new());
    for range in span_ranges(other.words().len()) {
        stop.check()?;
        let theirs = &other.words()[range.clone()];
        gain += cell.count_missing(cells.snapshot(range, &mut scratch)?, theirs);
    }
    Ok(gain)
}
