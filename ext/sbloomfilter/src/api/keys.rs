//! The calls for one key.

use magnus::{Error, Module, Object, RClass, RModule, Ruby, Value, function};
use sbloomfilter_core::Op;

use crate::runtime::Returned::{False, Nil, Number, Receiver, True};
use crate::runtime::{
    Answering, Failure, FilterObject, KeyMethod, Result, Returned, define_key_method, frozen_key,
};

fn answer(this: FilterObject, key: Value, op: Op) -> Result<u8> {
    match op {
        Op::Contains => this.read_key(key, |it, key| it.contains(key).map(u8::from)),
        Op::Count => this.read_key(key, |it, key| it.count(key).map(|it| it as u8)),
        Op::Delete => this.write_key(key, |it, key| it.delete(key).map(u8::from)),
        _ => (this.write_key(key, |it, key| it.add(key, op).map(u8::from)))
            .inspect(|_| this.count_inserts(1)),
    }
}

/// `None` for what cannot be a key.
fn as_key(ruby: &Ruby, object: Value) -> Result<Option<Value>> {
    match frozen_key(object) {
        Err(Failure::Ruby(error)) if error.is_kind_of(ruby.exception_type_error()) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// `===`, which `case` and `grep` call with any object.
struct Matches;

impl KeyMethod for Matches {
    const OP: Op = Op::Contains;
    const ANSWERING: Answering = Answering::Now;
    const RETURNS: [Returned; 2] = [False, True];

    fn general(this: FilterObject, object: Value) -> Result<u8> {
        as_key(&Ruby::get_with(object), object)?.map_or(Ok(0), |key| answer(this, key, Self::OP))
    }
}

macro_rules! key_methods {
    ($($method:ident => $op:ident, $answering:ident, $returns:expr;)*) => {$(
        pub struct $method;

        impl KeyMethod for $method {
            const OP: Op = Op::$op;
            const ANSWERING: Answering = Answering::$answering;
            const RETURNS: [Returned; 2] = $returns;

            fn general(this: FilterObject, key: Value) -> Result<u8> {
                answer(this, key, Self::OP)
            }
        }
    )*};
}

key_methods! {
    Includes => Contains, Now, [False, True];
    IsNewEntry => Contains, Now, [True, False];
    Insert => Add, Never, [Nil, Nil];
    Add => Add, Never, [Receiver, Receiver];
    AddIfNew => AddIfNew, Now, [Nil, Receiver];
    AddAndAnswer => Add, Now, [Nil, Receiver];
    AddAndTally => Add, ByTally, [Nil, Receiver];
    Count => Count, Now, [Number, Number];
    Delete => Delete, Now, [Receiver, Receiver];
    DeleteIfPresent => Delete, Now, [Nil, Receiver];
}

pub fn define(class: RClass, native: RModule) -> std::result::Result<(), Error> {
    define_key_method::<Includes>(class, c"include?");
    define_key_method::<Includes>(class, c"member?");
    define_key_method::<Matches>(class, c"===");
    define_key_method::<IsNewEntry>(class, c"new_entry?");
    define_key_method::<IsNewEntry>(class, c"exclude?");
    define_key_method::<Insert>(class, c"insert");
    define_key_method::<Add>(class, c"add");
    define_key_method::<Add>(class, c"<<");
    define_key_method::<AddIfNew>(class, c"add?");

    let counting = class.define_class("Counting", class)?;
    define_key_method::<Count>(counting, c"count");
    define_key_method::<Delete>(counting, c"delete");
    define_key_method::<DeleteIfPresent>(counting, c"delete?");

    native.define_singleton_method("as_key", function!(as_key, 1))?;
    native.define_singleton_method("frozen_key", function!(frozen_key, 1))
}
