//! The calls for one key.

use magnus::{Error, Module, Object, RClass, RModule, Ruby, Value, function};
use sbloomfilter_core::kind::Repeats;

use crate::runtime::Returned::{False, Nil, Number, Receiver, True};
use crate::runtime::{
    Action, Failure, FilterObject, KeyMethod, Result, Returned, define_key_method, held,
};

fn act(this: FilterObject, key: Value, action: Action) -> Result<u8> {
    let repeats = match action {
        Action::Find => return this.read_key(key, |it, key| it.contains(key).map(u8::from)),
        Action::Count => return this.read_key(key, |it, key| it.count(key).map(|it| it as u8)),
        Action::Delete => return this.write_key(key, |it, key| it.delete(key).map(u8::from)),
        Action::Insert | Action::Tally => Repeats::Count,
        Action::Add(repeats) => repeats,
    };
    let new = this.write_key(key, |filter, key| filter.add(key, repeats))?;
    this.count_inserts(1);
    Ok(new.into())
}

/// `None` for what cannot be a key.
fn as_key(ruby: &Ruby, object: Value) -> Result<Option<Value>> {
    match held(object) {
        Err(Failure::Ruby(error)) if error.is_kind_of(ruby.exception_type_error()) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// `===`, which `case` and `grep` call with any object.
struct Matches;

impl KeyMethod for Matches {
    const ACTION: Action = Action::Find;
    const RETURNS: [Returned; 2] = [False, True];

    fn general(this: FilterObject, object: Value) -> Result<u8> {
        as_key(&Ruby::get_with(object), object)?.map_or(Ok(0), |key| act(this, key, Self::ACTION))
    }
}

macro_rules! key_methods {
    ($($method:ident => $action:expr, $returns:expr;)*) => {$(
        pub struct $method;

        impl KeyMethod for $method {
            const ACTION: Action = $action;
            const RETURNS: [Returned; 2] = $returns;

            fn general(this: FilterObject, key: Value) -> Result<u8> {
                act(this, key, Self::ACTION)
            }
        }
    )*};
}

key_methods! {
    Includes => Action::Find, [False, True];
    IsNewEntry => Action::Find, [True, False];
    Insert => Action::Insert, [Nil, Nil];
    Add => Action::Insert, [Receiver, Receiver];
    AddIfNew => Action::Add(Repeats::Ignore), [Nil, Receiver];
    AddAndAnswer => Action::Add(Repeats::Count), [Nil, Receiver];
    AddAndTally => Action::Tally, [Nil, Receiver];
    Count => Action::Count, [Number, Number];
    Delete => Action::Delete, [Receiver, Receiver];
    DeleteIfPresent => Action::Delete, [Nil, Receiver];
}

pub fn define(class: RClass, native: RModule) -> std::result::Result<(), Error> {
    define_key_method::<Includes>(class, c"include?");
    define_key_method::<Includes>(class, c"member?");
    define_key_method::<Matches>(class, c"===");
    define_key_method::<IsNewEntry>(class, c"new_entry?");
    define_key_method::<Insert>(class, c"insert");
    define_key_method::<Add>(class, c"add");
    define_key_method::<Add>(class, c"<<");
    define_key_method::<AddIfNew>(class, c"add?");

    let counting = class.define_class("Counting", class)?;
    define_key_method::<Count>(counting, c"count");
    define_key_method::<Delete>(counting, c"delete");
    define_key_method::<DeleteIfPresent>(counting, c"delete?");

    native.define_singleton_method("as_key", function!(as_key, 1))?;
    native.define_singleton_method("held", function!(held, 1))
}
