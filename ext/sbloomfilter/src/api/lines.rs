//! `Native::Splitter`, the native half of a `BloomFilter::Lines`, and the calls on its lines.
//!
//! Ruby owns all the memory here, so a fiber that is abandoned in a block leaks none.

use std::sync::{Mutex, MutexGuard};

use magnus::encoding::Encoding;
use magnus::{
    Error, Module, Object, RArray, RModule, RString, Ruby, Symbol, Value, function, method,
};
use sbloomfilter_core::filter::{BATCH, Filter, Progress};
use sbloomfilter_core::ingest::{self, DistinctEstimate, Framing, Lines, Step};
use sbloomfilter_core::machine::{Cpu, memory};
use sbloomfilter_core::{self as core, Error as Core};

use super::batches::{Question, count_of};
use crate::runtime::{FilterObject, Result, append, empty_string, pause, with_bytes};

/// How many lines to prefetch together when they are taken one at a time.
const PREFETCHED: usize = 32;

#[magnus::wrap(class = "BloomFilter::Native::Splitter", free_immediately)]
struct Splitter(Mutex<State>);

struct State {
    lines: Lines,
    /// The picked lines, on their way to a Ruby String.
    text: Vec<u8>,
}

fn framing(terminator: Option<u8>) -> Framing {
    terminator.map_or(Framing::Text, Framing::Exact)
}

fn lock<T>(state: &Mutex<T>) -> core::Result<MutexGuard<'_, T>> {
    let in_use = Core::Unsupported("another thread is reading these lines");
    state.try_lock().map_err(|_| in_use)
}

impl Splitter {
    fn new(terminator: Option<u8>) -> Self {
        let lines = Lines::new(framing(terminator), Cpu::detect());
        let text = Vec::new();
        Self(State { lines, text }.into())
    }

    fn is_compressed(start: RString) -> bool {
        with_bytes(start, Lines::is_compressed)
    }

    /// Takes the bytes out of `chunk`, so that they are in one place whenever an interrupt comes.
    fn supply(&self, chunk: RString) -> Result<()> {
        with_bytes(chunk, |bytes| lock(&self.0)?.lines.supply(bytes))?;
        empty_string(chunk)
    }

    fn end_file(&self) -> Result<()> {
        lock(&self.0)?.lines.end_file();
        Ok(())
    }

    fn step(ruby: &Ruby, this: &Self) -> Result<Symbol> {
        loop {
            pause(ruby)?;
            let name = match lock(&this.0)?.lines.step()? {
                Step::Working => continue,
                Step::Lines => "lines",
                Step::Hungry => "hungry",
                Step::FileEnded => "file_ended",
            };
            return Ok(ruby.to_symbol(name));
        }
    }

    fn unread(ruby: &Ruby, this: &Self) -> Result<Option<RString>> {
        let (state, text) = (lock(&this.0)?, ruby.str_buf_new(0));
        let parts = state.lines.unread();
        parts
            .iter()
            .flatten()
            .try_for_each(|part| append(text, part))?;
        Ok(parts.and(Some(text)))
    }

    /// The lines that are ready, as Strings.
    fn peek(ruby: &Ruby, this: &Self, encoding: Encoding) -> Result<RArray> {
        let (state, strings, encoding) = (
            lock(&this.0)?,
            ruby.ary_new(),
            magnus::encoding::Index::from(encoding),
        );
        for line in state.lines.splitter.lines() {
            strings.push(ruby.enc_str_new(line, encoding))?;
        }
        Ok(strings)
    }

    fn consume(&self, count: usize) -> Result<()> {
        lock(&self.0)?.lines.splitter.consume(count);
        Ok(())
    }
}

/// Gives a batch of keys to a filter, in the way that a question needs.
type Ask<'a> = &'a mut dyn FnMut(&[&[u8]], &mut [bool]) -> Progress;

/// Runs `work`, which returns how many keys it has asked for.
fn with_filter(
    this: FilterObject,
    question: Question,
    work: impl FnOnce(Ask) -> Progress + Send,
) -> Result<()> {
    this.read_own_clock()?;
    let progress = match question.adds {
        None => this.read(|filter| Ok(work(&mut |keys, out| filter.contains_each(keys, out))))?,
        Some(repeats) => {
            let progress =
                this.write(|it| Ok(work(&mut |keys, out| it.add_each(keys, repeats, out))))?;
            this.count_inserts(progress.done);
            progress
        }
    };
    this.unless_unready(progress.outcome.map_err(Into::into))
        .map(drop)
}

/// Consumes the lines that are ready, and returns how many the question picks. `out` gets their
/// text, even if a later line fails.
fn pick_lines(
    this: FilterObject,
    question: Question,
    splitter: &Splitter,
    out: Option<RString>,
) -> Result<usize> {
    let State { lines, text } = &mut *lock(&splitter.0)?;
    let (splitter, keeps_text, mut count) = (&mut lines.splitter, out.is_some(), 0);
    text.clear();
    if keeps_text {
        // Once a line is added, nothing may keep it from `out`.
        memory::reserve(text, splitter.unread().len() + 1)?;
    }
    let outcome = with_filter(this, question, |ask| {
        let (mut answers, mut asked) = ([false; BATCH], 0);
        loop {
            let mut batch = [&[][..]; BATCH];
            let batch = splitter.fill(&mut batch);
            let Progress { done, outcome } = ask(batch, &mut answers);
            count += count_of(&answers[..done], question.wanted);
            for (line, &answer) in batch.iter().zip(&answers[..done * usize::from(keeps_text)]) {
                if answer == question.wanted {
                    text.extend_from_slice(line);
                    text.push(splitter.terminator());
                }
            }
            splitter.consume(done);
            asked += done;
            if done < BATCH {
                return Progress {
                    done: asked,
                    outcome,
                };
            }
        }
    });
    if let Some(out) = out {
        append(out, text)?;
    }
    outcome.map(|()| count)
}

/// As `pick_lines`, but yields each line before it touches the next. So however the block ends,
/// no line is added or consumed that it has not had.
fn yield_lines(
    ruby: &Ruby,
    this: FilterObject,
    question: Question,
    splitter: &Splitter,
    encoding: Encoding,
) -> Result<usize> {
    let (encoding, mut count, mut asked) = (magnus::encoding::Index::from(encoding), 0, 0);
    loop {
        let line = {
            let splitter = &mut lock(&splitter.0)?.lines.splitter;
            let splitter_ref = &*splitter;
            let Some(line) = splitter_ref.lines().next() else {
                return Ok(count);
            };
            let warm = |filter: &Filter| {
                let upcoming = usize::from(asked % PREFETCHED == 0) * PREFETCHED;
                splitter_ref
                    .lines()
                    .take(upcoming)
                    .for_each(|it| filter.prefetch(it));
            };
            this.read_own_clock()?;
            let answer = match question.adds {
                None => this.read(|filter| (warm(filter), filter.contains(line)).1)?,
                Some(repeats) => {
                    let added = this.write(|filter| (warm(filter), filter.add(line, repeats)).1);
                    let Some(new) = this.unless_unready(added)? else {
                        continue;
                    };
                    new
                }
            };
            this.count_inserts(question.adds.is_some().into());
            let text = (answer == question.wanted).then(|| ruby.enc_str_new(line, encoding));
            splitter.consume(1);
            text
        };
        asked += 1;
        if let Some(line) = line {
            count += 1;
            let _: Value = ruby.yield_value(line)?;
        }
    }
}

/// `Native::Estimate`: of the distinct lines in any number of sources.
#[derive(Default)]
#[magnus::wrap(class = "BloomFilter::Native::Estimate", free_immediately)]
struct Estimate(Mutex<DistinctEstimate>);

impl Estimate {
    /// Consumes the lines that are ready.
    fn add(&self, splitter: &Splitter) -> Result<()> {
        let splitter = &mut lock(&splitter.0)?.lines.splitter;
        lock(&self.0)?.add_each(splitter.lines())?;
        splitter.consume(usize::MAX);
        Ok(())
    }

    fn at_most(&self) -> Result<u64> {
        Ok(lock(&self.0)?.at_most())
    }
}

pub fn define(ruby: &Ruby, native: RModule) -> std::result::Result<(), Error> {
    native.define_singleton_method("pick_lines", function!(pick_lines, 4))?;
    native.define_singleton_method("yield_lines", function!(yield_lines, 4))?;

    let class = super::define_class::<Splitter>(ruby, native, "Splitter")?;
    class.const_set("CHUNK", ingest::CHUNK)?;
    class.define_singleton_method("new", function!(Splitter::new, 1))?;
    class.define_singleton_method("compressed?", function!(Splitter::is_compressed, 1))?;
    class.define_method("supply", method!(Splitter::supply, 1))?;
    class.define_method("end_file", method!(Splitter::end_file, 0))?;
    class.define_method("step", method!(Splitter::step, 0))?;
    class.define_method("unread", method!(Splitter::unread, 0))?;
    class.define_method("peek", method!(Splitter::peek, 1))?;
    class.define_method("consume", method!(Splitter::consume, 1))?;

    let class = super::define_class::<Estimate>(ruby, native, "Estimate")?;
    class.define_singleton_method("new", function!(Estimate::default, 0))?;
    class.define_method("add", method!(Estimate::add, 1))?;
    class.define_method("at_most", method!(Estimate::at_most, 0))
}
