//! A `BloomFilter` as Ruby passes it, and the only way to reach the filter in it.

mod borrows;
mod journal;
mod life;

use std::sync::atomic::Ordering::Relaxed;

use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{Error, ExceptionClass, IntoValue, RArray, RString, Ruby, TryConvert, Value};
use sbloomfilter_core as core;
use sbloomfilter_core::filter::Filter;
use sbloomfilter_core::hash::KeyRules;

use super::errors::{Failure, Result};
use super::gvl::{retry, sleep};
use super::handle::{Access, Handle, flag};
use super::{KeyBatch, append, keys};

/// Shorter than the wait of a thread that wants to borrow the filter next.
const GUARD_POLL: f64 = 0.0002;

#[derive(Clone, Copy)]
pub struct FilterObject {
    /// Ruby keeps a method's arguments alive, and the GC sees this on the stack.
    value: Value,
    handle: &'static Handle,
}

impl TryConvert for FilterObject {
    fn try_convert(value: Value) -> std::result::Result<Self, Error> {
        // SAFETY: the value is live, and the handle is only ever used beside it.
        let handle = unsafe { Handle::inside(value.as_raw()) };
        handle.map(|handle| Self { value, handle }).ok_or_else(|| {
            let message = format!(
                "this {} is not a filter of sbloomfilter's: another library or an earlier class \
                 has the name BloomFilter too, and the two cannot share a process",
                value.class().inspect()
            );
            Error::new(Ruby::get_with(value).exception_type_error(), message)
        })
    }
}

impl IntoValue for FilterObject {
    fn into_value_with(self, _: &Ruby) -> Value {
        self.value
    }
}

impl FilterObject {
    pub fn read<R>(self, work: impl FnOnce(&Filter) -> core::Result<R> + Send) -> Result<R> {
        self.wait_for(Access::Read)?;
        // SAFETY: nothing has run since `wait_for`.
        unsafe { self.read_now(work) }
    }

    pub fn write<R>(self, work: impl FnOnce(&mut Filter) -> core::Result<R> + Send) -> Result<R> {
        self.wait_for(Access::Write)?;
        // SAFETY: nothing has run since `wait_for`.
        let outcome = unsafe { self.write_now(work) };
        self.pass_keys_on();
        outcome
    }

    /// Makes an attempt to change the filter, with maintenance before each retry.
    #[inline(always)]
    pub fn maintaining<R>(self, attempt: impl FnMut() -> Result<R>) -> Result<R> {
        retry(attempt, |reason| {
            self.change(None, |filter, _, stop| filter.maintain(reason, stop))
        })
    }

    pub fn read_key<R>(
        self,
        key: Value,
        work: impl FnOnce(&Filter, &[u8]) -> core::Result<R> + Send,
    ) -> Result<R> {
        let key = self.prepare_key(key)?;
        self.wait_for(Access::Read)?;
        // SAFETY: nothing has run since `wait_for`, and nothing runs until the bytes are done with.
        unsafe { keys::with_key(key, self.rules(), |key| self.read_now(|it| work(it, key))) }?
    }

    pub fn write_key<R>(
        self,
        key: Value,
        work: impl Fn(&mut Filter, &[u8]) -> core::Result<R> + Sync,
    ) -> Result<R> {
        let key = self.prepare_key(key)?;
        self.maintaining(|| {
            self.wait_for(Access::Write)?;
            // SAFETY: as in `read_key`.
            let outcome = unsafe {
                keys::with_key(key, self.rules(), |key| self.write_now(|it| work(it, key)))
            };
            self.pass_keys_on();
            outcome?
        })
    }

    /// Gives `work` the first of the batch's keys, and as many more as need no Ruby code.
    pub fn read_keys<R>(
        self,
        batch: &mut KeyBatch,
        work: impl FnOnce(&Filter, &[&[u8]]) -> R + Send,
    ) -> Result<R> {
        self.prepare_batch(batch, Access::Read)?;
        // SAFETY: as in `read_key`.
        unsafe { batch.with_keys(self.rules(), |keys| self.read_now(|it| Ok(work(it, keys)))) }?
    }

    /// As `read_keys`.
    pub fn write_keys<R>(
        self,
        batch: &mut KeyBatch,
        work: impl FnOnce(&mut Filter, &[&[u8]]) -> R + Send,
    ) -> Result<R> {
        self.prepare_batch(batch, Access::Write)?;
        // SAFETY: as in `read_key`.
        let outcome = unsafe {
            batch.with_keys(self.rules(), |keys| self.write_now(|it| Ok(work(it, keys))))
        };
        self.pass_keys_on();
        outcome?
    }

    /// Calls the user's clock, if there is one. The system's is read at every borrow.
    pub fn read_own_clock(self) -> Result<()> {
        if self.handle.has(flag::OWN_CLOCK) {
            let seconds = self.value.funcall("current_time", ())?;
            self.wait_for(Access::Read)?;
            // A frozen filter passes its own time on to each newer copy.
            // SAFETY: nothing has run since `wait_for`.
            let timeline = unsafe { self.handle.filter() }.and_then(Filter::timeline);
            timeline.map_or(Ok(()), |it| it.set_time(seconds))?;
        }
        Ok(())
    }

    /// A block that nothing would call is a mistake, such as `add(name, &:downcase)`.
    pub fn refuse_block(self) -> Result<()> {
        match self.ruby().block_given() {
            true => Err(Self::error(
                self.ruby().exception_arg_error(),
                "this method takes no block",
            )),
            false => Ok(()),
        }
    }

    pub fn count_inserts(self, keys: usize) {
        self.handle.count_inserts(keys);
    }

    /// Adds to the count of `work` the keys that its `Answering::ByTally` calls left for later.
    /// `None`, with nothing done, if another caller is doing that.
    pub fn tallying(self, work: impl FnOnce() -> Result<usize>) -> Option<Result<usize>> {
        let count = self.handle.start_tally().then(work)?;
        let late = self.handle.end_tally();
        Some(count.map(|count| count + late))
    }

    pub fn inserts(self) -> u64 {
        self.handle.inserts.load(Relaxed)
    }

    pub fn forget_inserts(self) {
        self.handle.inserts.store(0, Relaxed);
    }

    pub fn is(self, other: Self) -> bool {
        self.value.as_raw() == other.value.as_raw()
    }

    /// Runs all the Ruby code that a key needs, and returns a plain key.
    fn prepare_key(self, key: Value) -> Result<Value> {
        let key = match self.handle.has(flag::CUSTOM_HASH) {
            true => self.custom_positions(key)?,
            // Ruby code is about to run, and could change an Array.
            false if RArray::from_value(key).is_some() => keys::frozen_key(key)?,
            false => keys::plain(key)?,
        };
        self.read_own_clock().map(|()| key)
    }

    fn prepare_batch(self, batch: &mut KeyBatch, access: Access) -> Result<()> {
        match self.handle.has(flag::CUSTOM_HASH) {
            true => batch.convert_first(|key| self.custom_positions(key))?,
            false => batch.make_plain()?,
        }
        self.read_own_clock()?;
        self.wait_for(access)
    }

    /// The user's hash gets a String as it is, unless there are rules.
    fn custom_positions(self, key: Value) -> Result<Value> {
        let (key, rules) = (keys::plain(key)?, self.handle.rules());
        let text = match RString::from_value(key).filter(|_| rules == KeyRules::NONE) {
            Some(text) => text,
            None => {
                let text = self.ruby().str_new("");
                append(text, &keys::with_key_bytes(key, rules, <[u8]>::to_vec)?)?;
                text
            }
        };
        let positions: RString = self.value.funcall("custom_positions", (text,))?;
        Ok(positions.as_value())
    }

    /// Those that have yet to be applied to a prepared key.
    fn rules(self) -> KeyRules {
        match self.handle.has(flag::CUSTOM_HASH) {
            true => KeyRules::NONE,
            false => self.handle.rules(),
        }
    }

    /// Any Ruby code may run here, but none after the last check.
    fn wait_for(self, access: Access) -> Result<()> {
        loop {
            self.wait_for_guards(access)?;
            self.check(access)?;
            // SAFETY: no guard bars reading, and no Ruby code has run since.
            if !unsafe { self.handle.filter() }.is_some_and(Filter::needs_reopening) {
                return Ok(());
            }
            self.reopen()?;
        }
    }

    fn wait_for_guards(self, access: Access) -> Result<()> {
        while self.handle.is_borrowed_against(access) {
            self.handle.set_wanted(true);
            let slept = sleep(&self.ruby(), GUARD_POLL);
            self.handle.set_wanted(false);
            slept?;
        }
        Ok(())
    }

    /// Runs no Ruby code unless it fails.
    fn check(self, access: Access) -> Result<()> {
        if access == Access::Write {
            self.value.check_frozen()?;
        }
        match self.handle.has(flag::CLOSED) {
            true => Err(Self::error(
                self.ruby().exception_io_error(),
                "closed filter",
            )),
            false => Ok(()),
        }
    }

    /// # Safety
    /// No Ruby code may have run since `wait_for`.
    unsafe fn read_now<R>(self, work: impl FnOnce(&Filter) -> core::Result<R> + Send) -> Result<R> {
        self.follow();
        // SAFETY: no guard bars reading, and `work` cannot run Ruby code.
        let filter = unsafe { self.handle.filter() }.ok_or_else(|| self.uninitialized())?;
        filter.tick();
        Ok(work(&*filter.current()?)?)
    }

    /// Lets a filter in a file follow the other processes, if it may be changed just now. If not,
    /// or if that fails, a read uses a newer copy. This thread must have no borrow of the filter.
    #[inline(always)]
    fn follow(self) {
        // SAFETY: nothing is borrowed while a guard could bar it, a frozen filter is only read,
        // and no Ruby code runs.
        unsafe {
            let is_behind = || self.handle.filter().is_some_and(Filter::is_behind);
            if !self.handle.has(Access::Write.barred_by()) && is_behind() && !self.value.is_frozen()
            {
                let _ = self.handle.filter_mut().as_mut().map(Filter::follow);
            }
        }
    }

    /// # Safety
    /// No Ruby code may have run since `wait_for` allowed writing.
    unsafe fn write_now<R>(
        self,
        work: impl FnOnce(&mut Filter) -> core::Result<R> + Send,
    ) -> Result<R> {
        // SAFETY: the object is neither borrowed nor frozen, and `work` can neither run Ruby code nor
        // hold a `FilterObject`.
        let filter = unsafe { self.handle.filter_mut() }.as_mut();
        let filter = filter.ok_or_else(|| self.uninitialized())?;
        filter.tick();
        let outcome = work(filter);
        self.handle.report_memory(filter.private_bytes());
        Ok(outcome?)
    }

    fn ruby(self) -> Ruby {
        Ruby::get_with(self.value)
    }

    fn uninitialized(self) -> Failure {
        let message = "uninitialized BloomFilter; initialize must call super";
        Self::error(self.ruby().exception_type_error(), message)
    }

    fn error(class: ExceptionClass, message: &'static str) -> Failure {
        Error::new(class, message).into()
    }
}
