//! The calls for one key.

use magnus::{Error, Object, RClass, RModule, Value, function};
use sbloomfilter_core::kind::Repeats;

use crate::runtime::Returned::{False, Nil, Receiver, True};
use crate::runtime::{FilterObject, KeyMethod, Result, Returned, define_key_method, key_text};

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
        c"include?" | c"member?" | c"===" => None, [False, True];
        c"new_entry?" => None, [True, False];
        c"insert" => Some(Repeats::Count), [Nil, Nil];
        c"add" | c"<<" => Some(Repeats::Count), [Receiver, Receiver];
        c"add?" => Some(Repeats::Ignore), [Nil, Receiver];
    }
    native.define_singleton_method("count", function!(count, 2))?;
    native.define_singleton_method("delete", function!(delete, 2))?;
    native.define_singleton_method("key_text", function!(key_text, 1))
}
