//! Puts a pipeline's keys to a filter: a round at a time, or those of its front parcel.

use std::sync::Mutex;

use magnus::encoding::{Encoding, Index};
use magnus::{
    Error, Module, Object, RArray, RClass, RModule, RString, Ruby, Symbol, Value, function, method,
};
use sbloomfilter_core::filter::Filter;
use sbloomfilter_core::ingest::{Delivery, DistinctEstimate, Outcome, Parcel, Question, Step};
use sbloomfilter_core::machine::Stop;
use sbloomfilter_core::{self as core, Error as Core};

use super::{Pipeline, State, raised, step_name};
use crate::runtime::{FilterObject, Result, append, blocking, empty_string, pause};

/// How many keys to prefetch together when they are taken one at a time.
const PREFETCHED: usize = 32;

const NO_PARCEL: Core = Core::Unsupported("no lines are ready");

impl Pipeline {
    fn with_front<R>(
        &self,
        work: impl FnOnce(&mut Parcel, Question, &mut Delivery) -> core::Result<R>,
    ) -> core::Result<R> {
        let State {
            lines,
            question,
            delivery,
        } = &mut *self.lock()?;
        work(lines.front().ok_or(NO_PARCEL)?, *question, delivery)
    }

    /// Runs a round that may add keys, and counts them as the filter's inserts. `None` if it was
    /// cut short by the filter's upkeep.
    fn adding<R: Send>(
        &self,
        ruby: &Ruby,
        filter: FilterObject,
        mut round: impl FnMut(&mut State, &mut Filter, &Stop) -> Outcome<R> + Send,
    ) -> Result<Option<R>> {
        filter.read_own_clock()?;
        let before = self.lock()?.delivery.keys;
        let outcome = filter.change(None, |it, _, stop| Ok(round(&mut *self.lock()?, it, stop)));
        filter.count_inserts((self.lock()?.delivery.keys - before) as usize);
        filter.unless_unready(raised(ruby, outcome?))
    }

    fn round(ruby: &Ruby, this: &Self, filter: FilterObject) -> Result<Symbol> {
        if this.lock()?.question.adds.is_some() {
            let step = this.adding(ruby, filter, |it, filter, stop| {
                it.lines.add(filter, it.question, &mut it.delivery, stop)
            })?;
            return step_name(ruby, Ok(step.unwrap_or(Step::Working)));
        }
        filter.read_own_clock()?;
        let step = filter.scan(|filter, stop| {
            let it = &mut *this.lock()?;
            Ok(it.lines.look(filter, it.question, &mut it.delivery, stop))
        })?;
        step_name(ruby, step)
    }

    /// Gives `:ready` once there is a front parcel, which the calls below need.
    fn fetch(ruby: &Ruby, this: &Self) -> Result<Symbol> {
        let is_ready = || this.with_front(|it, _, _| Ok(!it.is_consumed())) == Ok(true);
        if !is_ready() {
            let step = blocking(ruby, |stop| Ok(this.lock()?.lines.fetch(stop)))?;
            if !is_ready() {
                return step_name(ruby, step);
            }
        }
        Ok(ruby.to_symbol("ready"))
    }

    fn keys_within(&self, bytes: usize) -> Result<usize> {
        Ok(self.with_front(|it, _, _| Ok(it.keys_within(bytes)))?)
    }

    /// At most `count` of the unanswered keys. A key of several parts is an Array.
    fn keys(ruby: &Ruby, this: &Self, count: usize) -> Result<RArray> {
        let (state, keys) = (&mut *this.lock()?, ruby.ary_new());
        let parcel = &*state.lines.front().ok_or(NO_PARCEL)?;
        for index in parcel.unanswered().take(count) {
            match parcel.parts(index) {
                Some(parts) => {
                    keys.push(ruby.ary_from_iter(parts.map(|it| ruby.str_from_slice(it))))?
                }
                None => keys.push(ruby.str_from_slice(parcel.key(index)))?,
            }
        }
        Ok(keys)
    }

    /// Answers the next `count` keys: yes for those at these places among them.
    fn tell(&self, count: usize, yes: Vec<usize>) -> Result<()> {
        let mut answers = vec![false; count];
        yes.into_iter().for_each(|place| answers[place] = true);
        self.lock()?.lines.front().ok_or(NO_PARCEL)?.tell(&answers);
        Ok(())
    }

    /// Answers up to `count` keys, as many as there is room to add, with whether they are found.
    fn look(&self, filter: FilterObject, count: usize) -> Result<()> {
        filter.read_own_clock()?;
        filter.scan(|it, _| self.lock()?.lines.look_ahead(it, count))
    }

    /// After `look`, answers as adding the keys would.
    fn foresee_adding(&self) -> Result<()> {
        Ok(self.with_front(|it, _, _| it.foresee_adding())?)
    }

    /// Puts the answered records that are picked into `out`, and consumes none.
    fn preview(&self, out: RString) -> Result<()> {
        let mut text = Vec::new();
        self.with_front(|it, question, _| it.preview(question, &mut text))?;
        empty_string(out)?;
        append(out, &text)
    }

    fn deliver(&self) -> Result<()> {
        Ok(self.with_front(Parcel::deliver)?)
    }

    /// Consumes the answered records, and adds their keys.
    fn remember(ruby: &Ruby, this: &Self, filter: FilterObject, only_new: bool) -> Result<()> {
        let before = this.lock()?.delivery.keys;
        this.with_front(Parcel::deliver_unadded)?;
        filter.count_inserts((this.lock()?.delivery.keys - before) as usize);
        let pay = |it: &mut State, filter: &mut Filter, stop: &Stop| {
            it.lines.add_owed(filter, only_new, stop)
        };
        while this.adding(ruby, filter, pay)? != Some(true) {
            pause(ruby)?;
        }
        Ok(())
    }

    /// Yields each answered record that is picked. With a filter, it also answers the front
    /// parcel's keys, each only once the block has had the record before.
    fn each_picked(
        ruby: &Ruby,
        this: &Self,
        filter: Option<FilterObject>,
        encoding: Encoding,
    ) -> Result<()> {
        let encoding = Index::from(encoding);
        loop {
            let picked: Option<RString> = this.with_front(|parcel, question, delivery| {
                Ok(parcel
                    .take_picked(question, delivery)
                    .map(|it| ruby.enc_str_new(it, encoding)))
            })?;
            match (picked, filter) {
                (Some(record), _) => drop(ruby.yield_value::<_, Value>(record)?),
                (None, Some(filter)) if this.answer_one(filter)? => {}
                _ => return Ok(()),
            }
        }
    }

    /// False if no key is left.
    fn answer_one(&self, this: FilterObject) -> Result<bool> {
        this.read_own_clock()?;
        let State {
            lines, question, ..
        } = &mut *self.lock()?;
        let parcel = lines.front().ok_or(NO_PARCEL)?;
        let (keys, known) = (parcel.unanswered(), &*parcel);
        let Some(index) = keys.clone().next() else {
            return Ok(false);
        };
        let upcoming = keys.take(usize::from(index % PREFETCHED == 0) * PREFETCHED);
        let warm = |filter: &Filter| upcoming.for_each(|it| filter.prefetch(known.key(it)));
        let answer = match question.adds {
            None => this.read(|filter| (warm(filter), filter.contains(known.key(index))).1)?,
            Some(repeats) => {
                let added = this.write(|it| (warm(it), it.add(known.key(index), repeats)).1);
                let Some(new) = this.unless_unready(added)? else {
                    return Ok(true);
                };
                new
            }
        };
        this.count_inserts(question.adds.is_some().into());
        parcel.tell(&[answer]);
        Ok(true)
    }
}

/// `Native::Estimate`: of the distinct keys in any number of sources.
#[derive(Default)]
#[magnus::wrap(class = "BloomFilter::Native::Estimate", free_immediately)]
struct Estimate(Mutex<DistinctEstimate>);

impl Estimate {
    fn with<R>(&self, work: impl FnOnce(&mut DistinctEstimate) -> R) -> core::Result<R> {
        self.0
            .try_lock()
            .map(|mut it| work(&mut it))
            .map_err(|_| Core::Busy)
    }

    fn round(ruby: &Ruby, this: &Self, pipeline: &Pipeline) -> Result<Symbol> {
        let step = blocking(ruby, |stop| {
            let lines = &mut pipeline.lock()?.lines;
            this.with(|it| lines.estimate(it, stop))
        });
        step_name(ruby, step?)
    }

    fn at_most(&self) -> Result<u64> {
        Ok(self.with(|it| it.at_most())?)
    }
}

pub fn define(ruby: &Ruby, native: RModule, class: RClass) -> std::result::Result<(), Error> {
    class.define_method("round", method!(Pipeline::round, 1))?;
    class.define_method("fetch", method!(Pipeline::fetch, 0))?;
    class.define_method("keys_within", method!(Pipeline::keys_within, 1))?;
    class.define_method("keys", method!(Pipeline::keys, 1))?;
    class.define_method("tell", method!(Pipeline::tell, 2))?;
    class.define_method("look", method!(Pipeline::look, 2))?;
    class.define_method("foresee_adding", method!(Pipeline::foresee_adding, 0))?;
    class.define_method("preview", method!(Pipeline::preview, 1))?;
    class.define_method("deliver", method!(Pipeline::deliver, 0))?;
    class.define_method("remember", method!(Pipeline::remember, 2))?;
    class.define_method("each_picked", method!(Pipeline::each_picked, 2))?;

    let class = super::super::define_class::<Estimate>(ruby, native, "Estimate")?;
    class.define_singleton_method("new", function!(Estimate::default, 0))?;
    class.define_method("round", method!(Estimate::round, 1))?;
    class.define_method("at_most", method!(Estimate::at_most, 0))
}
