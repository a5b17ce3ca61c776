//! Each kind of filter is a rule for using its tables.

pub mod counting;
pub mod expiring;
pub mod fixed;
pub mod scalable;

use crate::Result;
use crate::filter::{Filter, Repeats};
use crate::hash::Digest;

pub trait Rules {
    fn prefetch(filter: &Filter, digest: Digest);

    fn contains(filter: &Filter, digest: Digest) -> bool;

    /// Returns whether the key was new. After an error, the filter holds what it held before.
    fn add(filter: &mut Filter, digest: Digest, repeats: Repeats) -> Result<bool>;
}

/// Evaluates `$work` with `$rules` naming the rules of `$kind`, so that each kind gets its
/// own compiled copy of a loop, with no dispatch inside it.
macro_rules! with_rules {
    ($kind:expr, $rules:ident => $work:expr) => {
        match $kind {
            $crate::Kind::Fixed => {
                type $rules = $crate::kinds::fixed::Fixed;
                $work
            }
            $crate::Kind::Scalable => {
                type $rules = $crate::kinds::scalable::Scalable;
                $work
            }
            $crate::Kind::Counting => {
                type $rules = $crate::kinds::counting::Counting;
                $work
            }
            $crate::Kind::Expiring => {
                type $rules = $crate::kinds::expiring::Expiring;
                $work
            }
        }
    };
}
pub(crate) use with_rules;
