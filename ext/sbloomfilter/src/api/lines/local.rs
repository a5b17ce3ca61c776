//! How a filter in memory or in a file answers a pipeline's keys.

use magnus::value::ReprValue;
use magnus::{Error, IntoValue, Module, RClass, RString, Ruby, Symbol, method};
use sbloomfilter_core::filter::{BATCH, Filter};
use sbloomfilter_core::hash::Hash;
use sbloomfilter_core::ingest::{self, Outcome, Step};
use sbloomfilter_core::kind::Repeats;
use sbloomfilter_core::machine::Stop;

use super::front::NO_CHUNK;
use super::{Pipeline, State, raised, step_name};
use crate::runtime::{FilterObject, Result, with_bytes};

/// How many keys to prefetch together when they are taken one at a time.
const PREFETCHED: usize = 32;

impl Pipeline {
    /// `answer_lines`, for a local filter. One that hashes by itself never gets `:add`, as `round`
    /// and `each_picked` see to that.
    fn answer(
        ruby: &Ruby,
        this: &Self,
        filter: FilterObject,
        mode: Symbol,
        limit: usize,
    ) -> Result<()> {
        let mode = mode.name()?;
        if filter.read(|it| Ok(it.params().hasher.hash))? == Hash::Custom {
            return this.answer_custom(ruby, filter, &mode, limit);
        }
        if mode != "commit" {
            let answer = match &*mode {
                "predict" => ingest::Pipeline::predict,
                _ => ingest::Pipeline::look_ahead,
            };
            filter.read_own_clock()?;
            return filter.scan(|it, _| answer(&mut this.lock()?.lines, it, limit));
        }
        let commit = |it: &mut State, filter: &mut Filter, added: &mut usize, stop: &Stop| {
            it.lines.commit(filter, added, stop)
        };
        this.adding(ruby, filter, commit).map(drop)
    }

    /// Runs a round that adds keys, and counts them as the filter's inserts. `None` if it was cut
    /// short by the filter's maintenance.
    fn adding<R: Send>(
        &self,
        ruby: &Ruby,
        filter: FilterObject,
        mut round: impl FnMut(&mut State, &mut Filter, &mut usize, &Stop) -> Outcome<R> + Send,
    ) -> Result<Option<R>> {
        filter.read_own_clock()?;
        let mut added = 0;
        let outcome = filter.change(None, |it, _, stop| {
            Ok(round(&mut *self.lock()?, it, &mut added, stop))
        });
        filter.count_inserts(added);
        filter.unless_unready(raised(ruby, outcome?))
    }

    /// Reads, answers and consumes for a moment, on all the threads.
    fn round(ruby: &Ruby, this: &Self, filter: FilterObject) -> Result<Symbol> {
        if this.lock()?.operation.adds {
            let step = this.adding(ruby, filter, |it, filter, added, stop| {
                let before = it.sink.keys;
                let step = it.lines.add(filter, it.operation, &mut it.sink, stop);
                *added += (it.sink.keys - before) as usize;
                step
            })?;
            return step_name(ruby, Ok(step.unwrap_or(Step::Working)));
        }
        filter.read_own_clock()?;
        let step = filter.scan(|filter, stop| {
            let it = &mut *this.lock()?;
            Ok(it.lines.look(filter, it.operation, &mut it.sink, stop))
        })?;
        step_name(ruby, step)
    }

    /// False if no key is left.
    pub(super) fn answer_one(&self, filter: FilterObject) -> Result<bool> {
        filter.read_own_clock()?;
        let State {
            lines, operation, ..
        } = &mut *self.lock()?;
        let chunk = lines.front().ok_or(NO_CHUNK)?;
        let (keys, known) = (chunk.unanswered(), &*chunk);
        let Some(index) = keys.clone().next() else {
            return Ok(false);
        };
        let upcoming = keys.take(usize::from(index % PREFETCHED == 0) * PREFETCHED);
        let warm = |filter: &Filter| upcoming.for_each(|it| filter.prefetch(known.key(it)));
        if let Some(answer) = ask(filter, operation.adds, known.key(index), warm)? {
            chunk.set_answers(&[answer]);
        }
        Ok(true)
    }

    /// The user's hash takes a String. Nothing knows its cells ahead, so a prediction is for one key.
    fn answer_custom(
        &self,
        ruby: &Ruby,
        filter: FilterObject,
        mode: &str,
        limit: usize,
    ) -> Result<()> {
        let (predicts, adds) = (mode == "predict", matches!(mode, "add" | "commit"));
        let limit = limit.min(if predicts { 1 } else { BATCH });
        for _ in 0..self.batch_size(limit)? {
            let key = self.with_front(|chunk, _, _| {
                let key = chunk.key(chunk.next_keys().next().ok_or(NO_CHUNK)?);
                Ok(str::from_utf8(key)
                    .map_or_else(|_| ruby.str_from_slice(key), |it| ruby.str_new(it)))
            })?;
            let object = filter.into_value_with(ruby);
            let positions: RString = object.funcall("custom_positions", (key,))?;
            let positions = with_bytes(positions, <[u8]>::to_vec);
            if let Some(answer) = ask(filter, adds, &positions, |_| {})? {
                self.with_front(|it, _, _| Ok(it.set_answers(&[answer != predicts])))?;
            }
        }
        Ok(())
    }
}

/// Whether a key is new if it is added, or else found. `None` if it has to be asked again.
#[inline(always)]
fn ask(
    filter: FilterObject,
    adds: bool,
    key: &[u8],
    warm: impl FnOnce(&Filter) + Send,
) -> Result<Option<bool>> {
    if !adds {
        return filter.read(|it| (warm(it), it.contains(key)).1).map(Some);
    }
    let added = filter.write(|it| {
        warm(it);
        let quick = it.try_add(key, Repeats::Count);
        quick.map_or_else(|| it.add(key, Repeats::Count), Ok)
    });
    let answer = filter.unless_unready(added)?;
    filter.count_inserts(answer.is_some().into());
    Ok(answer)
}

pub fn define(class: RClass) -> std::result::Result<(), Error> {
    class.define_method("answer", method!(Pipeline::answer, 3))?;
    class.define_method("round", method!(Pipeline::round, 1))
}
