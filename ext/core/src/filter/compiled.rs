//! Compiles a kind's rules into calls for one key and for a batch, once for each processor.
//! A filter picks its copy when it is made, so no call has to ask what it is working on.

use super::batch::{self, Progress};
use crate::Result;
use crate::hash::{BatchItem, Digest, HashedKey, Hasher};
use crate::kind::{Kind, PerKey, Repeats, UsesKind};
use crate::machine::Cpu;

/// # Safety
/// The `unsafe` methods may need instructions that the processor lacks.
trait Calls: Send + Sync {
    unsafe fn contains(&self, key: &[u8]) -> Option<bool>;
    unsafe fn add(&mut self, key: &[u8], repeats: Repeats) -> Option<bool>;
    unsafe fn contains_each(&self, keys: &[&[u8]], answers: &mut [bool]) -> Progress;
    unsafe fn add_each(&mut self, keys: &[&[u8]], how: Repeats, answers: &mut [bool]) -> Progress;
    unsafe fn add_digests(&mut self, digests: &[Digest], answers: &mut [bool]) -> Progress;
    fn prefetch(&self, key: &[u8]);
    fn kind(&self) -> &dyn Kind;
    fn kind_mut(&mut self) -> &mut dyn Kind;
}

macro_rules! compile_for {
    ($name:ident, $cpu:expr $(, #[$features:meta])?) => {
        struct $name<K>(Hasher, K);

        impl<K: PerKey> Calls for $name<K> {
            $(#[$features])?
            unsafe fn contains(&self, key: &[u8]) -> Option<bool> {
                let found = self.1.contains_cold($cpu, HashedKey::of_bytes(self.0, key));
                self.1.check_intact().ok().map(|()| found)
            }

            $(#[$features])?
            unsafe fn add(&mut self, key: &[u8], repeats: Repeats) -> Option<bool> {
                let new = self.1.add($cpu, HashedKey::of_bytes(self.0, key), repeats).ok()?;
                self.1.check_intact().ok().and(new)
            }

            $(#[$features])?
            unsafe fn contains_each(&self, keys: &[&[u8]], answers: &mut [bool]) -> Progress {
                contains_each(&self.1, self.0, $cpu, keys, answers)
            }

            $(#[$features])?
            unsafe fn add_each(
                &mut self,
                keys: &[&[u8]],
                repeats: Repeats,
                answers: &mut [bool],
            ) -> Progress {
                add_each(&mut self.1, self.0, $cpu, keys, repeats, answers)
            }

            $(#[$features])?
            unsafe fn add_digests(&mut self, digests: &[Digest], answers: &mut [bool]) -> Progress {
                add_each(&mut self.1, self.0, $cpu, digests, Repeats::Count, answers)
            }

            fn prefetch(&self, key: &[u8]) {
                self.1.prefetch(HashedKey::of_bytes(self.0, key));
            }

            fn kind(&self) -> &dyn Kind {
                &self.1
            }

            fn kind_mut(&mut self) -> &mut dyn Kind {
                &mut self.1
            }
        }
    };
}

compile_for!(Portable, Cpu::PORTABLE);
#[cfg(target_arch = "x86_64")]
compile_for!(Avx2, Cpu::avx2(), #[target_feature(enable = "avx2,bmi2,popcnt")]);

#[inline(always)]
fn contains_each<K: PerKey>(
    kind: &K,
    hasher: Hasher,
    cpu: Cpu,
    keys: &[&[u8]],
    answers: &mut [bool],
) -> Progress {
    batch::run(
        kind,
        hasher,
        keys,
        answers,
        #[inline(always)]
        |kind, key| Result::Ok(Some(kind.contains(cpu, key))),
    )
}

#[inline(always)]
fn add_each<'a, K: PerKey>(
    kind: &mut K,
    hasher: Hasher,
    cpu: Cpu,
    keys: &[impl BatchItem<'a>],
    repeats: Repeats,
    answers: &mut [bool],
) -> Progress {
    batch::run(
        kind,
        hasher,
        keys,
        answers,
        #[inline(always)]
        |kind, key| kind.add(cpu, key, repeats),
    )
}

pub(super) struct Compiler(pub Hasher, pub Cpu);

impl UsesKind for Compiler {
    type Output = Compiled;

    fn take<K: PerKey>(self, kind: K) -> Compiled {
        let Self(hasher, cpu) = self;
        match cpu.has_avx2() {
            #[cfg(target_arch = "x86_64")]
            true => Compiled(Box::new(Avx2(hasher, kind))),
            _ => Compiled(Box::new(Portable(hasher, kind))),
        }
    }
}

/// Calls that this processor can run. Those for one key give `None` for anything unusual, and
/// a batch of that key then says what it is.
pub(super) struct Compiled(Box<dyn Calls>);

impl Compiled {
    #[inline(always)]
    pub fn contains(&self, key: &[u8]) -> Option<bool> {
        // SAFETY: `Compiler` chose the code by a `Cpu`, which has only what the processor has.
        unsafe { self.0.contains(key) }
    }

    #[inline(always)]
    pub fn add(&mut self, key: &[u8], repeats: Repeats) -> Option<bool> {
        // SAFETY: as in `contains`.
        unsafe { self.0.add(key, repeats) }
    }

    pub fn contains_each(&self, keys: &[&[u8]], answers: &mut [bool]) -> Progress {
        // SAFETY: as in `contains`.
        unsafe { self.0.contains_each(keys, answers) }
    }

    pub fn add_each(&mut self, keys: &[&[u8]], repeats: Repeats, answers: &mut [bool]) -> Progress {
        // SAFETY: as in `contains`.
        unsafe { self.0.add_each(keys, repeats, answers) }
    }

    pub fn add_digests(&mut self, digests: &[Digest], answers: &mut [bool]) -> Progress {
        // SAFETY: as in `contains`.
        unsafe { self.0.add_digests(digests, answers) }
    }

    pub fn prefetch(&self, key: &[u8]) {
        self.0.prefetch(key);
    }

    pub fn kind(&self) -> &dyn Kind {
        self.0.kind()
    }

    pub fn kind_mut(&mut self) -> &mut dyn Kind {
        self.0.kind_mut()
    }
}
