//! Safe types over all that is unsafe in talking to Ruby.
//!
//! A filter, or the bytes of a String, is borrowed only to a closure that is `Send`. No Ruby value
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

use sbloomfilter_core::machine::{fork, threads};

pub use direct::{Answering, KeyMethod, Returned, define_key_method};
pub use each::pick_each;
pub use errors::{Failure, Result};
pub use filter_object::FilterObject;
pub use gvl::{blocking, pause, retry};
pub use key_batch::KeyBatch;
pub use keys::{frozen_key, with_key_bytes};
pub use strings::{append, duplicate_file, empty_string, with_bytes};

pub fn start() {
    unsafe extern "C" fn before_exit(_: *mut rb_sys::ruby_vm_t) {
        threads::finish_background();
    }

    // SAFETY: the first only marks the methods defined from here on, and `handle` says why Ractors
    // may call them in parallel. The second's function runs after the last finalizer, and uses no Ruby.
    unsafe {
        rb_sys::rb_ext_ractor_safe(true);
        rb_sys::ruby_vm_at_exit(Some(before_exit));
    }
    fork::install_handlers();
    allocator::has_reserve();
}
