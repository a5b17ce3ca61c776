//! Compiles each kind's rules into calls for one key and for a batch, once for each processor.

use std::ops::Deref;

use crate::cpu::Cpu;
use crate::filter::{Filter, Repeats};
use crate::hash::Digest;
use crate::key::{Input, Key};
use crate::kinds::Rules;
use crate::params::Params;
use crate::{Error, Result};

/// The keys that callers should pass at a time: their slices and answers stay in the L1 cache.
pub const BATCH: usize = 512;

/// How many keys lie between a prefetch and its use.
const AHEAD: usize = 32;

/// How far a batch got. The keys before `done` were added and answered, even after an error.
#[must_use]
pub struct Progress {
    pub done: usize,
    pub error: Option<Error>,
}

type AddEach = unsafe fn(&mut Filter, &[&[u8]], Repeats, &mut [bool]) -> Progress;

/// The functions are `unsafe` only as they may need instructions that `of` has checked for.
#[derive(Clone, Copy)]
pub struct Calls {
    contains: unsafe fn(&Filter, &[u8]) -> bool,
    add: unsafe fn(&mut Filter, &[u8], Repeats) -> Result<bool>,
    prefetch: unsafe fn(&Filter, &[u8]),
    contains_each: unsafe fn(&Filter, &[&[u8]], &mut [bool]),
    add_each: AddEach,
    add_digests: unsafe fn(&mut Filter, &[Digest], &mut [bool]) -> Progress,
}

macro_rules! compile_for {
    ($module:ident, $cpu:expr $(, #[$features:meta])?) => {
        mod $module {
            use super::*;

            pub fn calls<R: Rules>() -> Calls {
                Calls {
                    contains: contains::<R>,
                    add: add::<R>,
                    prefetch: |filter, key| R::prefetch(filter, hashed::<R>(filter, key)),
                    contains_each: contains_each::<R>,
                    add_each: add_each::<R>,
                    add_digests: add_digests::<R>,
                }
            }

            $(#[$features])?
            fn contains<R: Rules>(filter: &Filter, key: &[u8]) -> bool {
                R::contains_alone(filter, $cpu, hashed::<R>(filter, key))
            }

            $(#[$features])?
            fn add<R: Rules>(filter: &mut Filter, key: &[u8], repeats: Repeats) -> Result<bool> {
                R::add(filter, $cpu, hashed::<R>(filter, key), repeats)
            }

            $(#[$features])?
            fn contains_each<R: Rules>(filter: &Filter, keys: &[&[u8]], answers: &mut [bool]) {
                let _ = query_all::<R>(filter, $cpu, keys, answers);
            }

            $(#[$features])?
            fn add_each<R: Rules>(
                filter: &mut Filter,
                keys: &[&[u8]],
                repeats: Repeats,
                answers: &mut [bool],
            ) -> Progress {
                add_all::<R, _>(filter, $cpu, keys, repeats, answers)
            }

            $(#[$features])?
            fn add_digests<R: Rules>(
                filter: &mut Filter,
                digests: &[Digest],
                answers: &mut [bool],
            ) -> Progress {
                add_all::<R, _>(filter, $cpu, digests, Repeats::Ignore, answers)
            }
        }
    };
}

compile_for!(portable, Cpu::PORTABLE);
#[cfg(target_arch = "x86_64")]
compile_for!(avx2, Cpu::avx2(), #[target_feature(enable = "avx2,bmi2,popcnt")]);

impl Calls {
    pub fn of<R: Rules>() -> Self {
        #[cfg(target_arch = "x86_64")]
        if Cpu::detect().has_avx2() {
            return avx2::calls::<R>();
        }
        portable::calls::<R>()
    }
}

impl Filter {
    #[inline(always)]
    pub fn contains(&self, key: &[u8]) -> bool {
        // SAFETY: `Calls::of` chose code that this processor can run.
        unsafe { (self.calls.contains)(self, key) }
    }

    /// Returns whether the key was new.
    #[inline(always)]
    pub fn add(&mut self, key: &[u8], repeats: Repeats) -> Result<bool> {
        // SAFETY: `Calls::of` chose code that this processor can run.
        unsafe { (self.calls.add)(self, key, repeats) }
    }

    /// Warms the cache for a key that will soon be added by itself.
    pub fn prefetch(&self, key: &[u8]) {
        // SAFETY: `Calls::of` chose code that this processor can run.
        unsafe { (self.calls.prefetch)(self, key) }
    }

    /// Sets each answer to whether its key may be present.
    pub fn contains_each(&self, keys: &[&[u8]], answers: &mut [bool]) {
        // SAFETY: `Calls::of` chose code that this processor can run.
        unsafe { (self.calls.contains_each)(self, keys, answers) }
    }

    /// Adds the keys in order, and sets each answer to whether its key was new.
    pub fn add_each(&mut self, keys: &[&[u8]], repeats: Repeats, answers: &mut [bool]) -> Progress {
        // SAFETY: `Calls::of` chose code that this processor can run.
        unsafe { (self.calls.add_each)(self, keys, repeats, answers) }
    }

    /// As `add_each`, ignoring repeats, for keys that were hashed by this filter's `Params`.
    pub fn add_digests(&mut self, digests: &[Digest], answers: &mut [bool]) -> Progress {
        assert!(self.params.hash.is_xxh3());
        // SAFETY: `Calls::of` chose code that this processor can run.
        unsafe { (self.calls.add_digests)(self, digests, answers) }
    }
}

#[inline(always)]
fn hashed<'a, R: Rules>(filter: &Filter, key: &'a [u8]) -> R::Key<'a> {
    Key::of_bytes(key, filter.params.hash, filter.params.seed)
}

#[inline(always)]
fn query_all<R: Rules>(
    filter: &Filter,
    cpu: Cpu,
    keys: &[&[u8]],
    answers: &mut [bool],
) -> Progress {
    pipeline::<R, _, _>(
        filter,
        keys,
        answers,
        #[inline(always)]
        |filter, key| Ok(R::contains(filter, cpu, key)),
    )
}

#[inline(always)]
fn add_all<'a, R: Rules, I: Input<'a>>(
    filter: &mut Filter,
    cpu: Cpu,
    keys: &[I],
    repeats: Repeats,
    answers: &mut [bool],
) -> Progress {
    pipeline::<R, _, _>(
        filter,
        keys,
        answers,
        #[inline(always)]
        |filter, key| R::add(filter, cpu, key, repeats),
    )
}

/// Hashes and prefetches each key `AHEAD` steps before `apply` gets it, so that the cache
/// misses overlap. Keys are applied in order, so the answers are those of single calls.
#[inline(always)]
fn pipeline<'a, R: Rules, F: Deref<Target = Filter>, I: Input<'a>>(
    mut filter: F,
    keys: &[I],
    answers: &mut [bool],
    apply: impl Fn(&mut F, R::Key<'a>) -> Result<bool>,
) -> Progress {
    let answers = &mut answers[..keys.len()];
    let Params { hash, seed, .. } = filter.params;
    let mut ring = [R::Key::default(); AHEAD];
    for step in 0..keys.len() + AHEAD {
        let due = ring[step % AHEAD];
        if let Some(key) = keys.get(step) {
            let upcoming = key.hashed(hash, seed);
            R::prefetch(&filter, upcoming);
            ring[step % AHEAD] = upcoming;
        }
        if let Some(done) = step.checked_sub(AHEAD) {
            match apply(&mut filter, due) {
                Ok(answer) => answers[done] = answer,
                Err(error) => {
                    let error = Some(error);
                    return Progress { done, error };
                }
            }
        }
    }
    Progress {
        done: keys.len(),
        error: None,
    }
}
