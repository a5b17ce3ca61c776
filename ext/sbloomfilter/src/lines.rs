//! Calls on the lines of a `BloomFilter::LineSource`.

use std::cell::RefCell;

use magnus::value::ReprValue;
use magnus::{Error, Module, Object, RArray, RModule, Ruby, Value, function, method};
use sbloomfilter_core::lines::hash_file;
use sbloomfilter_core::{BATCH, DistinctEstimate, Hash, Progress, Repeats};

use crate::arrays::{Question, ask};
use crate::clock;
use crate::errors::{Result, pause};
use crate::handle::{self, This};
use crate::line_source::{Lines, append};
use crate::single;
use crate::stored::{duplicate, yield_bytes};

const IS_NEW: Question = Question::IsNew(Repeats::Ignore);

/// How many lines to prefetch together when they are added one at a time.
const PREFETCHED: usize = 32;

/// Returns how many lines were new, and yields each of them if there is a block.
fn add_lines(ruby: &Ruby, this: This, source: Value) -> Result<usize> {
    let mut lines = Lines::new(source)?;
    let mut answers = [false; BATCH];
    // Even with no lines, a frozen filter refuses to add.
    let _ = ask(this, IS_NEW, &[], &mut answers)?;
    if ruby.block_given() || handle::params(this)?.hash == Hash::Given {
        return add_lines_in_turn(ruby, this, lines);
    }
    if let Some(new) = add_large_file(ruby, this, &lines)? {
        return Ok(new);
    }
    let mut new = 0;
    while !lines.ended {
        lines.step(
            || clock::tick(this),
            |batch| {
                new += count_new(ask(this, IS_NEW, batch, &mut answers)?, &answers)?;
                Ok(())
            },
        )?;
    }
    Ok(new)
}

fn count_new(progress: Progress, answers: &[bool]) -> Result<usize> {
    progress.error.map_or(Ok(()), Err)?;
    Ok(answers[..progress.done].iter().filter(|&&it| it).count())
}

/// Adds the lines with the help of a second thread. `None` if the source or hash does not suit.
fn add_large_file(ruby: &Ruby, this: This, lines: &Lines) -> Result<Option<usize>> {
    let params = handle::params(this)?;
    let Some(file) = lines.large_file()?.filter(|_| params.hash.is_xxh3()) else {
        return Ok(None);
    };
    let (mut answers, mut new) = (Vec::new(), 0);
    let threaded = hash_file(&duplicate(file)?, lines.framing, &params, |digests| {
        pause(ruby)?;
        clock::tick(this)?;
        answers.resize(digests.len(), false);
        let progress = handle::write(this, |filter| filter.add_digests(digests, &mut answers))?;
        this.count_inserts(progress.done);
        new += count_new(progress, &answers)?;
        Result::Ok(())
    })?;
    Ok(threaded.then_some(new))
}

/// Adds no line before the block has had the one before, so a `break` or an error in the
/// block leaves no line remembered but unseen.
fn add_lines_in_turn(ruby: &Ruby, this: This, lines: Lines) -> Result<usize> {
    let encoding = lines.encoding()?;
    let custom_hash = handle::params(this)?.hash == Hash::Given;
    let yields = ruby.block_given();
    let mut new = 0;
    lines.each_copied(|batch| {
        for (index, &line) in batch.iter().enumerate() {
            if index % PREFETCHED == 0 {
                let upcoming = &batch[index..batch.len().min(index + PREFETCHED)];
                handle::read(this, |filter| {
                    upcoming.iter().for_each(|it| filter.prefetch(it))
                })?;
            }
            let text = || ruby.enc_str_new(line, encoding).as_value();
            let is_new = if custom_hash {
                single::add(this, text(), Repeats::Ignore)?
            } else {
                clock::tick(this)?;
                single::add_bytes(this, line, Repeats::Ignore)?
            };
            new += usize::from(is_new);
            if is_new && yields {
                let _: Value = ruby.yield_value(text())?;
            }
        }
        Ok(())
    })?;
    Ok(new)
}

/// For each chunk, yields the text of the lines whose answer is `wanted`. Returns their count.
fn sift(this: This, source: Value, question: Question, wanted: bool) -> Result<usize> {
    let ruby = Ruby::get_with(this);
    let mut lines = Lines::new(source)?;
    let terminator = lines.framing.terminator();
    let (mut answers, mut text, mut count) = ([false; BATCH], Vec::new(), 0);
    let buffer = ruby.str_buf_new(0);
    while !lines.ended {
        let outcome = lines.step(
            || clock::tick(this),
            |batch| {
                let progress = ask(this, question, batch, &mut answers)?;
                for (line, &answer) in batch.iter().zip(&answers[..progress.done]) {
                    if answer == wanted {
                        append(&mut text, line, terminator)?;
                        count += 1;
                    }
                }
                Ok(progress.error.map_or(Ok(()), Err)?)
            },
        );
        // The lines before an error were added, so they are owed to the block.
        if !text.is_empty() {
            yield_bytes(buffer, &text)?;
            text.clear();
        }
        outcome?;
    }
    Ok(count)
}

fn each_new_text(this: This, source: Value) -> Result<usize> {
    sift(this, source, IS_NEW, true)
}

fn each_checked_text(this: This, source: Value, included: bool) -> Result<usize> {
    sift(this, source, Question::IsIncluded, included)
}

/// Yields the lines as Arrays of Strings, one Array for each chunk.
fn each_line_batch(ruby: &Ruby, source: Value) -> Result<()> {
    let lines = Lines::new(source)?;
    let encoding = lines.encoding()?;
    lines.each_copied(|batch| {
        let strings: RArray = ruby.ary_new_capa(batch.len());
        for line in batch {
            strings.push(ruby.enc_str_new(line, encoding))?;
        }
        let _: Value = ruby.yield_value(strings)?;
        Ok(())
    })
}

/// `BloomFilter::Native::DistinctLines`: an estimate over any number of sources.
#[derive(Default)]
#[magnus::wrap(class = "BloomFilter::Native::DistinctLines", free_immediately)]
struct DistinctLines(RefCell<DistinctEstimate>);

impl DistinctLines {
    fn add(&self, source: Value) -> Result<()> {
        let mut lines = Lines::new(source)?;
        while !lines.ended {
            lines.step(
                || Ok(()),
                |batch| {
                    self.0.borrow_mut().add_each(batch);
                    Ok(())
                },
            )?;
        }
        Ok(())
    }

    fn at_most(&self) -> u64 {
        self.0.borrow().at_most()
    }
}

pub fn define(native: RModule) -> std::result::Result<(), Error> {
    native.define_singleton_method("add_lines", function!(add_lines, 2))?;
    native.define_singleton_method("each_new_text", function!(each_new_text, 2))?;
    native.define_singleton_method("each_checked_text", function!(each_checked_text, 3))?;
    native.define_singleton_method("each_line_batch", function!(each_line_batch, 1))?;
    let class = native.define_class("DistinctLines", Ruby::get_with(native).class_object())?;
    class.define_singleton_method("new", function!(DistinctLines::default, 0))?;
    class.define_method("add", method!(DistinctLines::add, 1))?;
    class.define_method("at_most", method!(DistinctLines::at_most, 0))
}
