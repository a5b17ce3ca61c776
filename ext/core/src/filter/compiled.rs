//! Compiles a kind's rules into calls for one key and for a batch, once for each processor.
//! A filter picks its copy when it is made, so no call has to ask what it is working on.

use super::batch::{self, Items, Progress};
use crate::hash::{BatchItem, Digest, HashedKey, Hasher};
use crate::kind::{Adding, Kind, PerKey, UsesKind, shared};
use crate::machine::Cpu;
use crate::store::Store;
use crate::{Op, Result};

/// Writes each call once. In its body, `$kind`, `$hasher` and `$cpu` are the filter's.
macro_rules! calls {
    ($kind:ident, $hasher:ident, $cpu:ident:
     $(fn $name:ident([$($borrow:tt)+] $(, $argument:ident: $type:ty)*) -> $output:ty $body:block)*) => {
        /// # Safety
        /// The `unsafe` methods may need instructions that the processor lacks.
        trait Calls: Send + Sync {
            $(unsafe fn $name($($borrow)+ self $(, $argument: $type)*) -> $output;)*

            fn kind(&self) -> &dyn Kind;
            fn kind_mut(&mut self) -> &mut dyn Kind;
        }

        impl Compiled {
            $(#[inline(always)]
            pub fn $name($($borrow)+ self $(, $argument: $type)*) -> $output {
                // SAFETY: `Compiler` chose the code by a `Cpu`, which has only what the processor has.
                unsafe { self.0.$name($($argument),*) }
            })*
        }

        impl<K: PerKey> Calls for Portable<K> {
            $(unsafe fn $name($($borrow)+ self $(, $argument: $type)*) -> $output {
                let ($hasher, $kind, $cpu) = (self.0, $($borrow)+ self.1, Cpu::PORTABLE);
                $body
            })*

            fn kind(&self) -> &dyn Kind { &self.1 }
            fn kind_mut(&mut self) -> &mut dyn Kind { &mut self.1 }
        }

        impl<K: PerKey> Calls for Vector<K> {
            $(#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi2,popcnt"))]
            unsafe fn $name($($borrow)+ self $(, $argument: $type)*) -> $output {
                let ($hasher, $kind, $cpu) = (self.0, $($borrow)+ self.1, Cpu::with_vectors());
                $body
            })*

            fn kind(&self) -> &dyn Kind { &self.1 }
            fn kind_mut(&mut self) -> &mut dyn Kind { &mut self.1 }
        }
    };
}

// The calls for one key give `None` for anything unusual, and a batch of that key says what it is.
// After an add, the caller has to see that the file was not overwritten.
calls! { kind, hasher, cpu:
    fn contains([&], key: &[u8]) -> Option<bool> {
        let found = kind.contains_cold(cpu, HashedKey::of_bytes(hasher, key));
        kind.store().check_current().ok().map(|()| found)
    }

    fn add([&mut], key: &[u8], how: Adding) -> Option<bool> {
        add(kind, cpu, HashedKey::of_bytes(hasher, key), how).ok()?
    }

    fn add_ahead([&mut], slot: &mut Digest, is_due: bool, key: &[u8]) -> bool {
        let due = HashedKey::of_digest(std::mem::replace(slot, hasher.digest(key)));
        kind.prefetch(HashedKey::of_digest(*slot));
        is_due && kind.add(cpu, due, Op::Add.into()) == Some(true)
    }

    fn has_room([&]) -> bool {
        let _ = (hasher, cpu);
        kind.has_room(false)
    }

    fn needs_room([&], key: &[u8]) -> bool {
        kind.needs_room(cpu, HashedKey::of_bytes(hasher, key))
    }

    fn retract([&mut], key: &[u8]) -> () {
        kind.retract(cpu, HashedKey::of_bytes(hasher, key));
    }

    fn barrier([&mut]) -> () {
        let _ = (hasher, cpu);
        if K::Store::SHARED {
            shared::barrier(kind);
        }
    }

    fn count([&], key: &[u8]) -> Result<u64> {
        let count = kind.count(cpu, HashedKey::of_bytes(hasher, key))?;
        kind.store().check_current().map(|()| count)
    }

    fn delete([&mut], key: &[u8]) -> Result<bool> {
        kind.store().check_writable()?;
        kind.delete(cpu, HashedKey::of_bytes(hasher, key))
    }

    fn prefetch([&], key: &[u8]) -> () {
        let _ = cpu;
        kind.prefetch(HashedKey::of_bytes(hasher, key));
    }

    fn contains_each([&], items: Items, answers: &mut [bool]) -> Progress {
        match items {
            Items::Bytes(keys) => contains_each(kind, hasher, cpu, keys, answers),
            Items::Digests(digests) => contains_each(kind, hasher, cpu, digests, answers),
        }
    }

    fn add_each([&mut], items: Items, how: Adding, answers: &mut [bool]) -> Progress {
        match items {
            Items::Bytes(keys) => add_each(kind, hasher, cpu, keys, how, answers),
            Items::Digests(digests) => add_each(kind, hasher, cpu, digests, how, answers),
        }
    }
}

#[inline(always)]
fn add<K: PerKey>(kind: &mut K, cpu: Cpu, key: K::Key<'_>, how: Adding) -> Result<Option<bool>> {
    match K::Store::SHARED {
        true => shared::add(kind, cpu, key, how),
        false => Ok(kind.add(cpu, key, how)),
    }
}

#[inline(always)]
fn contains_each<'a, K: PerKey>(
    kind: &K,
    hasher: Hasher,
    cpu: Cpu,
    keys: &[impl BatchItem<'a>],
    answers: &mut [bool],
) -> Progress {
    let Progress { done, outcome } = batch::run(
        kind,
        hasher,
        keys,
        answers,
        #[inline(always)]
        |kind, key| Result::Ok(Some(kind.contains(cpu, key))),
    );
    Progress::all_or_none(done, outcome.and(kind.store().check_current()))
}

#[inline(always)]
fn add_each<'a, K: PerKey>(
    kind: &mut K,
    hasher: Hasher,
    cpu: Cpu,
    keys: &[impl BatchItem<'a>],
    how: Adding,
    answers: &mut [bool],
) -> Progress {
    batch::run(
        kind,
        hasher,
        keys,
        answers,
        #[inline(always)]
        |kind, key| add(&mut **kind, cpu, key, how),
    )
}

struct Portable<K>(Hasher, K);

struct Vector<K>(Hasher, K);

pub(super) struct Compiler(pub Hasher, pub Cpu);

impl UsesKind for Compiler {
    type Output = Compiled;

    fn take<K: PerKey>(self, kind: K) -> Compiled {
        let Self(hasher, cpu) = self;
        match cpu.has_vectors() {
            true => Compiled(Box::new(Vector(hasher, kind))),
            false => Compiled(Box::new(Portable(hasher, kind))),
        }
    }
}

/// Calls that this processor can run.
pub(super) struct Compiled(Box<dyn Calls>);

impl Compiled {
    pub fn kind(&self) -> &dyn Kind {
        self.0.kind()
    }

    pub fn kind_mut(&mut self) -> &mut dyn Kind {
        self.0.kind_mut()
    }
}
