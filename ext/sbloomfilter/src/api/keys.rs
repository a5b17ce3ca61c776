//! The calls for one key.

use magnus::{Error, Object, RClass, RModule, Ruby, Value, function};
use sbloomfilter_core::kind::Repeats;

use crate::runtime::Returned::{False, Nil, Receiver, True};
use crate::runtime::{Failure, FilterObject, KeyMethod, Result, Returned, define_key_method, held};

/// Tells whether the key was new, if `adds` says how to add it, or else whether it is found.
pub fn ask(this: FilterObject, key: Value, adds: Option<Repeats>) -> Result<bool> {
    let Some(repeats) = adds else {
        return this.read_key(key, |filter, key| filter.contains(key));
    };
    let new = this.write_key(key, |filter, key| filter.add(key, repeats))?;
    this.count_inserts(1);
    Ok(new)
}

fn count(this: FilterObject, key: Value) -> Result<u64> {
    this.refuse_block()?;
    this.read_key(key, |filter, key| filter.count(key))
}

fn delete(this: FilterObject, key: Value) -> Result<bool> {
    this.refuse_block()?;
    this.write_key(key, |filter, key| filter.delete(key))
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
    const ADDS: Option<Repeats> = None;
    const RETURNS: [Returned; 2] = [False, True];

    fn general(this: FilterObject, object: Value) -> Result<bool> {
        as_key(&Ruby::get_with(object), object)?.map_or(Ok(false), |key| ask(this, key, None))
    }
}

macro_rules! key_methods {
    ($class:ident: $($($name:literal)|+ => $adds:expr, $returns:expr;)*) => {$({
        struct Method;

        impl KeyMethod for Method {
            const ADDS: Option<Repeats> = $adds;
            const RETURNS: [Returned; 2] = $returns;

            fn general(this: FilterObject, key: Value) -> Result<bool> {
                ask(this, key, Self::ADDS)
            }
        }

        $(define_key_method::<Method>($class, $name);)+
    })*};
}

pub fn define(class: RClass, native: RModule) -> std::result::Result<(), Error> {
    key_methods! { class:
        c"include?" | c"member?" => None, [False, True];
        c"new_entry?" => None, [True, False];
        c"insert" => Some(Repeats::Count), [Nil, Nil];
        c"add" | c"<<" => Some(Repeats::Count), [Receiver, Receiver];
        c"add?" => Some(Repeats::Ignore), [Nil, Receiver];
    }
    define_key_method::<Matches>(class, c"===");
    native.define_singleton_method("count", function!(count, 2))?;
    native.define_singleton_method("delete", function!(delete, 2))?;
    native.define_singleton_method("as_key", function!(as_key, 1))?;
    native.define_singleton_method("held", function!(held, 1))
}
