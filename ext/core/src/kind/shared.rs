//! Adding a key while other processes add theirs, for every kind.
//!
//! A caller wins a key by putting a claim into the key's slot, and only then sets its cells. The
//! swap succeeds only if the slot has not changed since before the caller found the key absent, and
//! a claim leaves its slot only once its cells are set. So a key has one winner, and other keys'
//! cells have no say in who that is. Whoever finds a claim pending completes it, as its owner may
//! be paused or dead.

use super::{Adding, PerKey};
use crate::Result;
use crate::hash::HashedKey;
use crate::machine::Cpu;
use crate::store::{SlotValue, Store};

/// As `PerKey::add`. After an error, this call has added nothing.
#[inline(always)]
pub fn add<K: PerKey>(
    kind: &mut K,
    cpu: Cpu,
    key: K::Key<'_>,
    how: Adding,
) -> Result<Option<bool>> {
    let digest = key.to_digest();
    let slot = SlotValue::slot_of(digest);
    loop {
        let seen = kind.store().load_slot(slot);
        // Coming second, this shows that we have every table that earlier claims went into.
        kind.store().check_writable()?;
        if seen.is_pending() {
            help(kind, slot, seen);
        } else if kind.contains(cpu, key) {
            return Ok(match kind.adds_present_keys(how) {
                true => kind.add(cpu, key, how).map(|_| false),
                false => Some(false),
            });
        } else if !kind.has_room(how.past_limit) {
            return Ok(None);
        } else if (kind.store()).swap_slot(slot, seen, seen.claim(digest)) {
            complete(
                kind,
                cpu,
                key,
                slot,
                [seen.claim(digest), seen.next_version()],
            );
            return Ok(Some(true));
        }
    }
}

/// Completes every pending claim, and changes every slot. Afterwards no caller can win a key
/// without a new look at the file's state.
pub fn barrier<K: PerKey>(kind: &mut K) {
    for slot in 0..=u8::MAX {
        let seen = kind.store().load_slot(slot);
        // A claim that gets in first is as good, once it is complete.
        if seen.is_pending() || !kind.store().swap_slot(slot, seen, seen.next_version()) {
            let seen = kind.store().load_slot(slot);
            if seen.is_pending() {
                help(kind, slot, seen);
            }
        }
    }
}

#[cold]
#[inline(never)]
fn help<K: PerKey>(kind: &mut K, slot: u8, claim: SlotValue) {
    let key = HashedKey::of_digest(claim.digest(slot));
    complete(
        kind,
        Cpu::PORTABLE,
        key,
        slot,
        [claim, SlotValue::unique_version()],
    );
}

/// Several callers may insert one claim's key. All but the one that ends the claim take theirs back.
#[inline(always)]
fn complete<K: PerKey>(
    kind: &mut K,
    cpu: Cpu,
    key: K::Key<'_>,
    slot: u8,
    [claim, version]: [SlotValue; 2],
) {
    kind.insert(cpu, key);
    if !kind.store().swap_slot(slot, claim, version) {
        kind.retract(cpu, key);
    }
}
