//! How a filter in memory or in a file answers a pipeline's keys.

use magnus::value::ReprValue;
use magnus::{Error, IntoValue, Module, RClass, RString, Ruby, Symbol, method};
use sbloomfilter_core::Op;
use sbloomfilter_core::filter::{BATCH, Filter};
use sbloomfilter_core::hash::Hash;
use sbloomfilter_core::ingest::{self, Outcome};
use sbloomfilter_core::machine::Stop;

use super::front::NO_CHUNK;
use super::{Pipeline, State, raised, step_name};
use crate::api::op::op_at;
use crate::runtime::{FilterObject, Result, with_bytes};

/// How many keys to prefetch together when they are taken one at a time.
const PREFETCHED: usize = 32;

impl Pipeline {
    /// `answer_lines`, for a local filter. Unless that has a custom hash, it gets `Add` here only for
    /// pending keys, as `round` and `each_picked` add the others.
    fn answer(
        ruby: &Ruby,
        this: &Self,
        filter: FilterObject,
        op: usize,
        limit: usize,
    ) -> Result<()> {
        let answer = match op_at(op) {
            op if filter.read(|it| Ok(it.params().hasher.hash))? == Hash::Custom => {
                return this.answer_custom(ruby, filter, op, limit);
            }
            Op::Add => {
                return this.adding(ruby, filter, |it, filter, added, stop| {
                    it.lines.commit(filter, added, stop)
                });
            }
            Op::Predict => ingest::Pipeline::predict,
            _ => ingest::Pipeline::look_ahead,
        };
        filter.read_own_clock()?;
        filter.scan(|it, _| answer(&mut this.lock()?.lines, it, limit))
    }

    /// Runs a round that adds keys, and counts them as the filter's inserts.
    fn adding<R: Send>(
        &self,
        ruby: &Ruby,
        filter: FilterObject,
        mut round: impl FnMut(&mut State, &mut Filter, &mut usize, &Stop) -> Outcome<R> + Send,
    ) -> Result<R> {
        filter.maintaining(|| {
            filter.read_own_clock()?;
            let mut added = 0;
            let outcome = filter.change(None, |it, _, stop| {
                Ok(round(&mut *self.lock()?, it, &mut added, stop))
            });
            filter.count_inserts(added);
            raised(ruby, outcome?)
        })
    }

    /// Reads, answers and consumes for a moment, on all the threads.
    fn round(ruby: &Ruby, this: &Self, filter: FilterObject) -> Result<Symbol> {
        if this.lock()?.sink.op.adds() {
            let step = this.adding(ruby, filter, |it, filter, added, stop| {
                let before = it.sink.keys;
                let step = it.lines.add(filter, &mut it.sink, stop);
                *added += (it.sink.keys - before) as usize;
                step
            })?;
            return step_name(ruby, Ok(step));
        }
        filter.read_own_clock()?;
        let step = filter.scan(|filter, stop| {
            let it = &mut *this.lock()?;
            Ok(it.lines.look_up(filter, &mut it.sink, stop))
        })?;
        step_name(ruby, step)
    }

    /// False if no key is left.
    pub(super) fn answer_one(&self, filter: FilterObject) -> Result<bool> {
        filter.read_own_clock()?;
        let State { lines, sink } = &mut *self.lock()?;
        let chunk = lines.front().ok_or(NO_CHUNK)?;
        let (keys, known) = (chunk.unanswered(), &*chunk);
        let Some(index) = keys.clone().next() else {
            return Ok(false);
        };
        let upcoming = keys.take(usize::from(index % PREFETCHED == 0) * PREFETCHED);
        let prefetch = |it: &Filter| upcoming.clone().for_each(|at| it.prefetch(known.key(at)));
        let answer = answer_key(filter, sink.op, known.key(index), prefetch)?;
        chunk.set_answers(&[answer]);
        Ok(true)
    }

    /// The user's hash takes a String. Nothing knows its cells ahead, so a prediction is for one key.
    fn answer_custom(&self, ruby: &Ruby, filter: FilterObject, op: Op, limit: usize) -> Result<()> {
        let predicts = op == Op::Predict;
        let limit = limit.min(if predicts { 1 } else { BATCH });
        for _ in 0..self.batch_size(limit)? {
            let key = self.with_front(|chunk, _| {
                let key = chunk.key(chunk.next_keys().next().ok_or(NO_CHUNK)?);
                Ok(str::from_utf8(key)
                    .map_or_else(|_| ruby.str_from_slice(key), |it| ruby.str_new(it)))
            })?;
            let object = filter.into_value_with(ruby);
            let positions: RString = object.funcall("custom_positions", (key,))?;
            let positions = with_bytes(positions, <[u8]>::to_vec);
            let answer = answer_key(filter, op, &positions, |_| {})?;
            self.with_front(|it, _| Ok(it.set_answers(&[answer != predicts])))?;
        }
        Ok(())
    }
}

/// Whether a key is new if `op` adds it, or else found.
#[inline(always)]
fn answer_key(
    filter: FilterObject,
    op: Op,
    key: &[u8],
    prefetch: impl Fn(&Filter) + Sync,
) -> Result<bool> {
    if !op.adds() {
        return filter.read(|it| (prefetch(it), it.contains(key)).1);
    }
    let add = |it: &mut Filter| {
        prefetch(it);
        it.try_add(key, op).map_or_else(|| it.add(key, op), Ok)
    };
    (filter.maintaining(|| filter.write(add))).inspect(|_| filter.count_inserts(1))
}

pub fn define(class: RClass) -> std::result::Result<(), Error> {
    class.define_method("answer", method!(Pipeline::answer, 3))?;
    class.define_method("round", method!(Pipeline::round, 1))
}
