//! Rust ends the process when an allocation fails. Large ones are made so that they can fail,
//! and small ones live on a reserve until the next check can raise `NoMemoryError`.
//! Without that, a program that makes many small filters under `ulimit -v` aborts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// Never touched, so it takes only addresses.
const RESERVE_SIZE: Layout = Layout::new::<[u8; 2 << 20]>();

/// What is larger can fail.
const SMALL: usize = 64 << 10;

static RESERVE: AtomicPtr<u8> = AtomicPtr::new(null_mut());

struct WithReserve;

#[global_allocator]
static ALLOCATOR: WithReserve = WithReserve;

// SAFETY: each call goes to `System` with the caller's own arguments.
unsafe impl GlobalAlloc for WithReserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from the caller.
        or_from_reserve(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: passed on from the caller. A failure leaves `old` as it was.
        or_from_reserve(size, || unsafe { System.realloc(old, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(block, layout) }
    }
}

fn or_from_reserve(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if block.is_null() && size <= SMALL {
        replace_reserve(null_mut());
        return allocate();
    }
    block
}

/// Gets the reserve back if it was spent. False if memory is still too short for that.
pub fn has_reserve() -> bool {
    if RESERVE.load(Acquire).is_null() {
        // SAFETY: the size is not zero.
        replace_reserve(unsafe { System.alloc(RESERVE_SIZE) });
    }
    !RESERVE.load(Acquire).is_null()
}

fn replace_reserve(new: *mut u8) {
    let old = RESERVE.swap(new, AcqRel);
    if !old.is_null() {
        // SAFETY: it came from `System` with this layout, and the swap made it ours alone.
        unsafe { System.dealloc(old, RESERVE_SIZE) };
    }
}
