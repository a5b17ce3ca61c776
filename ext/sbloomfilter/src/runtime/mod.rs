//! Safe types over all that is unsafe in talking to Ruby.
//!
//! A filter, or the bytes of a String, is lent only to a closure that is `Send`. No Ruby value
//! is `Send`, and every call into Ruby needs one. So the compiler makes sure that no Ruby code,
//! and so no GC and no other thread of this Ractor, runs while anything is borrowed.

mod allocator;
mod direct;
mod each;
mod errors;
mod filter_object;
mod gvl;
mod handle;
mod key_batch;
mod keys;
mod strings;

pub use direct::{Action, KeyMethod, Returned, define_key_method};
pub use each::pick_each;
pub use errors::{Failure, Result};
pub use filter_object::FilterObject;
pub use gvl::{blocking, pause};
pub use key_batch::KeyBatch;
pub use keys::{held, with_key_bytes};
pub use strings::{append, duplicate_file, empty_string, with_bytes};

pub fn start() {
    // SAFETY: this only marks the methods defined from here on. `handle` says why Ractors
    // may call them in parallel.
    unsafe { rb_sys::rb_ext_ractor_safe(true) };
    allocator::has_reserve();
}
