//! The front chunk, whose keys a filter in any place answers a batch at a time.

use magnus::encoding::{Encoding, Index};
use magnus::{Error, Module, RClass, RString, Ruby, Symbol, Value, method};
use sbloomfilter_core::hash::{Digest, Hasher};
use sbloomfilter_core::ingest::{Chunk, Sink};
use sbloomfilter_core::machine::memory;
use sbloomfilter_core::{self as core, Error as Core, Op};

use super::{Pipeline, State, step_name};
use crate::api::op::op_at;
use crate::runtime::{FilterObject, Result, append, blocking, empty_string};

pub(super) const NO_CHUNK: Core = Core::Unsupported("no lines are ready");

impl Pipeline {
    pub(super) fn with_front<R>(
        &self,
        work: impl FnOnce(&mut Chunk, &mut Sink) -> core::Result<R>,
    ) -> core::Result<R> {
        let State { lines, sink } = &mut *self.lock()?;
        work(lines.front().ok_or(NO_CHUNK)?, sink)
    }

    /// Gives `:ready` once there is a front chunk, which the calls below need.
    fn fetch(ruby: &Ruby, this: &Self) -> Result<Symbol> {
        let is_ready = || this.with_front(|it, _| Ok(!it.is_consumed())) == Ok(true);
        if !is_ready() {
            let step = blocking(ruby, |stop| Ok(this.lock()?.lines.fetch(stop)))?;
            if !is_ready() {
                return step_name(ruby, step);
            }
        }
        Ok(ruby.to_symbol("ready"))
    }

    fn keys_within(&self, bytes: usize) -> Result<usize> {
        Ok(self.with_front(|it, _| Ok(it.keys_within(bytes)))?)
    }

    /// How many keys are next, up to `limit`.
    pub(super) fn batch_size(&self, limit: usize) -> Result<usize> {
        Ok(self.with_front(|it, _| Ok(it.next_keys().take(limit).count()))?)
    }

    /// Appends the digests of the next `count` keys. They are hashed again only for another hasher.
    pub fn digests(&self, count: usize, hasher: Hasher, out: &mut Vec<Digest>) -> Result<()> {
        let is_same = self.lock()?.lines.keying().hasher == hasher;
        memory::reserve(out, count)?;
        Ok(self.with_front(|chunk, _| {
            out.extend(chunk.next_keys().take(count).map(|key| match is_same {
                true => chunk.digest(key),
                false => hasher.digest(chunk.key(key)),
            }));
            Ok(())
        })?)
    }

    /// Takes the answers to the next keys, with nil for each that a failure left without one.
    /// Returns how many keys were added, or needed no adding.
    fn set_answers(&self, op: usize, answers: Vec<Option<bool>>) -> Result<usize> {
        let in_order: Vec<_> = answers.iter().map_while(|&it| it).collect();
        Ok(self.with_front(|chunk, sink| {
            let is_commit = chunk.has_pending();
            let (answered, rest) = (chunk.set_answers(&in_order), &answers[in_order.len()..]);
            match op_at(op) {
                Op::Add if is_commit => Ok(answered + rest.iter().flatten().count()),
                Op::Add => Ok(answered + chunk.consume_out_of_order(rest, sink)?),
                _ => Ok(0),
            }
        })?)
    }

    fn take_back_answers(&self) -> Result<usize> {
        Ok(self.with_front(|it, sink| Ok(it.take_back_answers(sink)))?)
    }

    /// Puts the answered records that are picked into `out`, and consumes none.
    fn preview(&self, out: RString) -> Result<()> {
        let mut text = Vec::new();
        self.with_front(|it, sink| it.preview(sink, &mut text))?;
        empty_string(out)?;
        append(out, &text)
    }

    fn consume(&self) -> Result<()> {
        Ok(self.with_front(Chunk::consume)?)
    }

    fn consume_unadded(&self, only_new: bool) -> Result<()> {
        Ok(self.with_front(|it, sink| it.consume_unadded(only_new, sink))?)
    }

    fn has_pending(&self) -> Result<bool> {
        let lines = &mut self.lock()?.lines;
        Ok(lines.front().is_some_and(|it| it.has_pending()))
    }

    /// Yields each answered record that is picked. With a filter, it also answers the front
    /// chunk's keys, each only once the block has had the record before. Returns how many it yielded.
    fn each_picked(
        ruby: &Ruby,
        this: &Self,
        filter: Option<FilterObject>,
        encoding: Encoding,
    ) -> Result<usize> {
        let (encoding, mut count) = (Index::from(encoding), 0);
        loop {
            let picked: Option<RString> = this.with_front(|chunk, sink| {
                Ok(chunk
                    .take_picked(sink)
                    .map(|it| ruby.enc_str_new(it, encoding)))
            })?;
            match (picked, filter) {
                (Some(record), _) => {
                    let _: Value = ruby.yield_value(record)?;
                    count += 1;
                }
                (None, Some(filter)) if this.answer_one(filter)? => {}
                _ => return Ok(count),
            }
        }
    }
}

pub fn define(class: RClass) -> std::result::Result<(), Error> {
    class.define_method("fetch", method!(Pipeline::fetch, 0))?;
    class.define_method("keys_within", method!(Pipeline::keys_within, 1))?;
    class.define_method("batch_size", method!(Pipeline::batch_size, 1))?;
    class.define_method("set_answers", method!(Pipeline::set_answers, 2))?;
    class.define_method("take_back_answers", method!(Pipeline::take_back_answers, 0))?;
    class.define_method("preview", method!(Pipeline::preview, 1))?;
    class.define_method("consume", method!(Pipeline::consume, 0))?;
    class.define_method("consume_unadded", method!(Pipeline::consume_unadded, 1))?;
    class.define_method("pending?", method!(Pipeline::has_pending, 0))?;
    class.define_method("each_picked", method!(Pipeline::each_picked, 2))
}
