//! The operations, as constants of `Native`.

use magnus::{Error, Module, RModule};
use sbloomfilter_core::Op;

/// Each constant is its operation's index here.
const OPS: [(&str, Op); 6] = [
    ("CONTAINS", Op::Contains),
    ("COUNT", Op::Count),
    ("ADD", Op::Add),
    ("ADD_IF_NEW", Op::AddIfNew),
    ("PREDICT", Op::Predict),
    ("DELETE", Op::Delete),
];

pub fn op_at(index: usize) -> Op {
    OPS[index % OPS.len()].1
}

pub fn define(native: RModule) -> Result<(), Error> {
    (OPS.iter().enumerate()).try_for_each(|(index, (name, _))| native.const_set(*name, index))
}
