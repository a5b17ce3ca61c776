//! Each kind of filter is a rule for using its tables.

pub mod counting;
pub mod expiring;
pub mod fixed;
pub mod scalable;

use crate::calls::Calls;
use crate::cpu::Cpu;
use crate::filter::{Filter, Repeats};
use crate::hash::Hash;
use crate::key::Key;
use crate::params::{Kind, Params};
use crate::shape::Shape;

pub trait Rules {
    type Key<'a>: Key<'a>;

    fn prefetch(filter: &Filter, key: Self::Key<'_>);

    fn contains(filter: &Filter, cpu: Cpu, key: Self::Key<'_>) -> bool;

    /// As `contains`, for a key that no batch has prefetched.
    #[inline(always)]
    fn contains_alone(filter: &Filter, cpu: Cpu, key: Self::Key<'_>) -> bool {
        Self::contains(filter, cpu, key)
    }

    /// Returns whether the key was new. After an error, the filter holds what it held before.
    fn add(
        filter: &mut Filter,
        cpu: Cpu,
        key: Self::Key<'_>,
        repeats: Repeats,
    ) -> crate::Result<bool>;
}

/// Picks a filter's compiled code once, so that no call has to ask what it is working on.
pub fn calls_for(params: &Params, shape: &Shape) -> Calls {
    let one_line = shape.has_line_blocks() && shape.blocks_per_key == 1;
    match (params.kind, params.hash) {
        (Kind::Fixed, Hash::Crc32) => Calls::of::<fixed::Crc32>(),
        (Kind::Fixed, Hash::Given) => Calls::of::<fixed::Given>(),
        (Kind::Fixed, _) if one_line => Calls::of::<fixed::OneLine>(),
        (Kind::Fixed, _) if shape.width == 0 => Calls::of::<fixed::Classic>(),
        (Kind::Fixed, _) => Calls::of::<fixed::Fixed>(),
        (Kind::Scalable, _) => Calls::of::<scalable::Scalable>(),
        (Kind::Counting, _) => Calls::of::<counting::Counting>(),
        (Kind::Expiring, _) => Calls::of::<expiring::Expiring>(),
    }
}
