//! A `BloomFilter` as Ruby passes it, and the only way to reach the filter in it.

mod life;
mod loans;

use std::sync::atomic::Ordering::Relaxed;

use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{Error, ExceptionClass, IntoValue, RString, Ruby, TryConvert, Value};
use sbloomfilter_core::filter::Filter;
use sbloomfilter_core::{self as core, file};

use super::errors::{Failure, Result};
use super::gvl::{blocking, sleep};
use super::handle::{Access, Handle, flag};
use super::keys::{self, KeyBatch};

/// Shorter than the wait of a thread that wants the next loan.
const LOAN_POLL: f64 = 0.0002;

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
        unsafe { self.write_now(work) }
    }

    pub fn read_key<R>(
        self,
        key: Value,
        work: impl FnOnce(&Filter, &[u8]) -> core::Result<R> + Send,
    ) -> Result<R> {
        let key = self.prepare_key(key, Access::Read)?;
        // SAFETY: nothing has run since `wait_for`, and nothing runs until the bytes are done with.
        unsafe { keys::with_key(key, |key| self.read_now(|filter| work(filter, key))) }
    }

    pub fn write_key<R>(
        self,
        key: Value,
        work: impl FnOnce(&mut Filter, &[u8]) -> core::Result<R> + Send,
    ) -> Result<R> {
        let key = self.prepare_key(key, Access::Write)?;
        // SAFETY: as in `read_key`.
        unsafe { keys::with_key(key, |key| self.write_now(|filter| work(filter, key))) }
    }

    /// Gives `work` the first of the batch's keys, and as many more as need no Ruby code.
    pub fn read_keys<R>(
        self,
        batch: &mut KeyBatch,
        work: impl FnOnce(&Filter, &[&[u8]]) -> R + Send,
    ) -> Result<R> {
        self.prepare_batch(batch, Access::Read)?;
        // SAFETY: as in `read_key`.
        unsafe { batch.with_keys(|keys| self.read_now(|filter| Ok(work(filter, keys)))) }
    }

    /// As `read_keys`.
    pub fn write_keys<R>(
        self,
        batch: &mut KeyBatch,
        work: impl FnOnce(&mut Filter, &[&[u8]]) -> R + Send,
    ) -> Result<R> {
        self.prepare_batch(batch, Access::Write)?;
        // SAFETY: as in `read_key`.
        unsafe { batch.with_keys(|keys| self.write_now(|filter| Ok(work(filter, keys)))) }
    }

    /// Calls the user's clock, if there is one. The system's is read at every borrow.
    pub fn read_own_clock(self) -> Result<()> {
        if self.handle.has(flag::OWN_CLOCK) {
            let seconds = self.value.funcall("current_time", ())?;
            self.read(|filter| filter.timeline().map_or(Ok(()), |it| it.tell(seconds)))?;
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

    pub fn inserts(self) -> u64 {
        self.handle.inserts.load(Relaxed)
    }

    pub fn forget_inserts(self) {
        self.handle.inserts.store(0, Relaxed);
    }

    pub fn is(self, other: Self) -> bool {
        self.value.as_raw() == other.value.as_raw()
    }

    /// Checks a file that is open for writing and lifts its seal, unless that is done.
    pub fn verify(self) -> Result<()> {
        let store = self.read(|filter| Ok(filter.mapped().cloned()))?;
        // The writer's lock keeps others from sealing, even if another thread closes the filter.
        let writer = self.handle.writer().clone();
        if let Some(store) = store.filter(|_| writer.is_some() && self.handle.has(flag::UNVERIFIED))
        {
            blocking(&self.ruby(), |stop| file::verify(&store, stop))?;
            self.handle.lower(flag::UNVERIFIED);
        }
        Ok(())
    }

    /// Runs all the Ruby code that a key needs, and returns a String or a small Integer.
    fn prepare_key(self, key: Value, access: Access) -> Result<Value> {
        let key = self.convert(key)?;
        self.read_own_clock()?;
        self.wait_for(access).map(|()| key)
    }

    fn prepare_batch(self, batch: &mut KeyBatch, access: Access) -> Result<()> {
        batch.convert(self.handle.has(flag::CUSTOM_HASH), |key| self.convert(key))?;
        self.read_own_clock()?;
        self.wait_for(access)
    }

    fn convert(self, key: Value) -> Result<Value> {
        if !self.handle.has(flag::CUSTOM_HASH) {
            return keys::plain(key);
        }
        let positions: RString = self
            .value
            .funcall("custom_positions", (keys::key_text(key)?,))?;
        Ok(positions.as_value())
    }

    /// Any Ruby code may run here, but none after the last check.
    fn wait_for(self, access: Access) -> Result<()> {
        if access == Access::Write && self.handle.has(flag::UNVERIFIED) {
            self.value.check_frozen()?;
            self.verify()?;
        }
        self.wait_for_loans(access)?;
        self.check(access)
    }

    fn wait_for_loans(self, access: Access) -> Result<()> {
        while self.handle.is_lent_against(access) {
            self.handle.wanted.store(true, Relaxed);
            sleep(&self.ruby(), LOAN_POLL)?;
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
        // SAFETY: no loan bars reading, and `work` cannot run Ruby code.
        let filter = unsafe { self.handle.filter() }.ok_or_else(|| self.uninitialized())?;
        filter.tick();
        Ok(work(filter)?)
    }

    /// # Safety
    /// No Ruby code may have run since `wait_for` allowed writing.
    unsafe fn write_now<R>(
        self,
        work: impl FnOnce(&mut Filter) -> core::Result<R> + Send,
    ) -> Result<R> {
        // SAFETY: the object is neither lent nor frozen, and `work` can neither run Ruby code nor
        // hold a `FilterObject`.
        let filter = unsafe { self.handle.slot() }.as_mut();
        let filter = filter.ok_or_else(|| self.uninitialized())?;
        filter.tick();
        let outcome = work(filter);
        self.handle.report(filter.private_bytes());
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
