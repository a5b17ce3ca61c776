//! `Native::Pipeline`, the native half of a call that reads lines. This file has its input and
//! output. `front` gives its keys to a filter in any place, and `local` answers them here.
//!
//! Ruby owns all the memory here, so a fiber that is abandoned in a block leaks none.

mod builder;
mod estimate;
mod front;
mod local;
mod per_process;
mod transaction;

use std::sync::MutexGuard;

use magnus::{
    Error, ExceptionClass, Module, Object, RArray, RClass, RFile, RHash, RModule, RString, Ruby,
    Symbol, TryConvert, Value, function, method,
};
use sbloomfilter_core::hash::KeyRules;
use sbloomfilter_core::ingest::{
    self, Cause, Column, Fault, Format, Keying, Outcome, Reading, Sink, Step, TextEncoding, Warning,
};
use sbloomfilter_core::{self as core, Error as Core};

use self::per_process::PerProcess;
use super::config::Config;
use super::op::op_at;
use crate::runtime::{Result, append, blocking, duplicate_file, empty_string, with_bytes};

const IN_USE: Core = Core::Unsupported("another thread is reading these lines");

/// Both processes would read from one position.
const FORKED: Core = Core::Unsupported("a forked process cannot go on reading its parent's lines");

#[magnus::wrap(class = "BloomFilter::Native::Pipeline", free_immediately)]
pub struct Pipeline(PerProcess<State>);

#[magnus::wrap(class = "BloomFilter::Native::Checkpoint", free_immediately)]
struct Checkpoint(ingest::Checkpoint);

struct State {
    lines: ingest::Pipeline,
    sink: Sink,
}

fn column(value: Value) -> std::result::Result<Column, Error> {
    Ok(match RString::from_value(value) {
        Some(name) => Column::Name(with_bytes(name, <[u8]>::to_vec)),
        None => Column::Number(usize::try_convert(value)?),
    })
}

/// `options` is what `Reading#for` gives.
fn reading(options: RHash, prints: bool) -> Result<Reading> {
    fn get<T: TryConvert>(options: RHash, name: &str) -> std::result::Result<T, Error> {
        options.fetch(Ruby::get_with(options).to_symbol(name))
    }
    let format = match &*get::<Symbol>(options, "format")?.name()? {
        "delimited" => Format::Delimited,
        "csv" => Format::Csv,
        "tsv" => Format::Tsv,
        "jsonl" => Format::JsonLines,
        _ => Format::Lines,
    };
    let key = get::<RArray>(options, "key")?.into_iter().map(column);
    Ok(Reading {
        terminator: get(options, "terminator")?,
        encoding: get::<Option<RString>>(options, "encoding")?
            .and_then(encoding)
            .unwrap_or_default(),
        format,
        delimiter: get(options, "delimiter")?,
        has_header: get(options, "header")?,
        has_quotes: get(options, "quotes")?,
        skip: get(options, "skip")?,
        skips_bad: get(options, "skip_bad")?,
        key: key.collect::<std::result::Result<_, _>>()?,
        prints,
    })
}

fn encoding(label: RString) -> Option<TextEncoding> {
    with_bytes(label, TextEncoding::named)
}

fn raised<T>(ruby: &Ruby, outcome: Outcome<T>) -> Result<T> {
    match outcome {
        Ok(value) => Ok(value),
        Err(Fault::Core(error)) => Err(error.into()),
        Err(fault) => {
            let namespace: RClass = ruby.class_object().const_get("BloomFilter")?;
            let class: ExceptionClass = namespace.const_get("FormatError")?;
            Err(Error::new(class, fault.to_string()).into())
        }
    }
}

fn step_name(ruby: &Ruby, step: Outcome<Step>) -> Result<Symbol> {
    Ok(ruby.to_symbol(match raised(ruby, step)? {
        Step::Working => "working",
        Step::NeedsInput => "needs_input",
        Step::FileEnded => "file_ended",
    }))
}

impl Pipeline {
    fn new(options: RHash, prints: bool, size: usize) -> Result<Self> {
        let reading = reading(options, prints)?;
        let state = State {
            lines: ingest::Pipeline::new(reading, size),
            sink: Sink::default(),
        };
        Ok(Self(PerProcess::new(state)))
    }

    fn lock(&self) -> core::Result<MutexGuard<'_, State>> {
        match self.is_ours() {
            true => self.0.try_lock().ok_or(IN_USE),
            false => Err(FORKED),
        }
    }

    fn is_ours(&self) -> bool {
        self.0.is_ours()
    }

    fn is_compressed(start: RString) -> bool {
        with_bytes(start, ingest::is_compressed)
    }

    /// The digests are those of the config, if there is one and it takes digests.
    fn start(
        &self,
        config: Option<&Config>,
        (ignore_case, trim): (bool, bool),
        (op, wanted): (usize, bool),
        threads: usize,
    ) -> Result<()> {
        let mut keying = Keying::any(KeyRules { ignore_case, trim });
        let hasher = config.map(|it| it.0.params.hasher);
        keying.hasher = (hasher.filter(|it| it.hash.is_xxh3())).unwrap_or(keying.hasher);
        let state = &mut *self.lock()?;
        state.lines.start(threads, keying);
        state.sink = Sink::new(op_at(op), wanted);
        Ok(())
    }

    fn continue_after(&self, earlier: &Self) -> Result<()> {
        let earlier = earlier.0.try_lock().ok_or(IN_USE)?;
        self.lock()?.lines.continue_after(&earlier.lines);
        Ok(())
    }

    /// Takes the bytes out of `buffer`, so that they are in one place whenever an interrupt comes.
    fn supply(&self, buffer: RString) -> Result<()> {
        with_bytes(buffer, |bytes| self.lock()?.lines.supply(bytes))?;
        empty_string(buffer)
    }

    /// Unlike Ruby's own read, this loses no bytes to a signal handler that raises.
    fn read_once(ruby: &Ruby, this: &Self, io: RFile, len: usize) -> Result<Option<u8>> {
        let file = PerProcess::new(duplicate_file(io)?);
        blocking(ruby, |_| {
            let lines = &mut this.lock()?.lines;
            lines.read_once(&*file.try_lock().ok_or(IN_USE)?, len)
        })
    }

    fn attach(&self, io: Option<RFile>) -> Result<()> {
        let file = io.map(duplicate_file).transpose()?;
        self.lock()?.lines.attach(file);
        Ok(())
    }

    fn end_file(&self) -> Result<()> {
        self.lock()?.lines.end_file();
        Ok(())
    }

    fn close(&self) -> Result<()> {
        let state = &mut *self.lock()?;
        state.lines.close();
        state.sink.text = None;
        Ok(())
    }

    fn is_transcoded(&self) -> Result<bool> {
        Ok(self.lock()?.lines.is_transcoded())
    }

    fn unread(ruby: &Ruby, this: &Self) -> Result<Option<RString>> {
        let (bytes, text) = (this.lock()?.lines.unread()?, ruby.str_buf_new(0));
        bytes.map(|it| append(text, &it).map(|()| text)).transpose()
    }

    fn checkpoint(&self) -> Result<Checkpoint> {
        Ok(Checkpoint(self.lock()?.lines.checkpoint()))
    }

    fn resume_at(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.lock()?.lines.resume_at(checkpoint.0.clone());
        Ok(())
    }

    fn note_idle(&self) -> Result<()> {
        self.lock()?.lines.note_idle();
        Ok(())
    }

    /// The members of `LineReader::Counts`.
    fn counts(&self) -> Result<Vec<u64>> {
        let State { lines, sink } = &mut *self.lock()?;
        Ok(vec![
            lines.bytes_read(),
            sink.picked,
            sink.printed(),
            sink.repeated(),
            sink.keys,
            sink.keyless,
            sink.broken,
            sink.findings.title_rows,
            sink.findings.warnings.len() as u64,
        ])
    }

    /// Each warning, and whether it matters only to a filter that is kept.
    fn warnings(&self) -> Result<Vec<(String, bool)>> {
        let entry = |Warning { cause, line, text }: &Warning| {
            (
                format!("line {line}: {text}"),
                matches!(cause, Cause::NonUtf8 | Cause::HeaderLikeWord),
            )
        };
        Ok(self
            .lock()?
            .sink
            .findings
            .warnings
            .iter()
            .map(entry)
            .collect())
    }

    /// The indices of the key's parts that no record has had.
    fn missing_parts(&self) -> Result<Vec<usize>> {
        let has_part = &self.lock()?.sink.findings.has_part;
        Ok((0..has_part.len()).filter(|&it| !has_part[it]).collect())
    }

    /// Puts into `out` the records that were picked since the last call. The first call starts to
    /// keep them.
    fn take_text(&self, out: RString) -> Result<()> {
        let state = &mut *self.lock()?;
        let text = state.sink.text.get_or_insert_default();
        empty_string(out)?;
        append(out, text).map(|()| text.clear())
    }
}

pub fn define(ruby: &Ruby, native: RModule) -> std::result::Result<(), Error> {
    super::define_class::<Checkpoint>(ruby, native, "Checkpoint")?;
    let class = super::define_class::<Pipeline>(ruby, native, "Pipeline")?;
    class.const_set("CHUNK", ingest::CHUNK)?;
    class.define_singleton_method("new", function!(Pipeline::new, 3))?;
    class.define_singleton_method("compressed?", function!(Pipeline::is_compressed, 1))?;
    class.define_singleton_method("encoding?", function!(|label| encoding(label).is_some(), 1))?;
    class.define_method("ours?", method!(Pipeline::is_ours, 0))?;
    class.define_method("start", method!(Pipeline::start, 4))?;
    class.define_method("continue_after", method!(Pipeline::continue_after, 1))?;
    class.define_method("supply", method!(Pipeline::supply, 1))?;
    class.define_method("read_once", method!(Pipeline::read_once, 2))?;
    class.define_method("attach", method!(Pipeline::attach, 1))?;
    class.define_method("end_file", method!(Pipeline::end_file, 0))?;
    class.define_method("close", method!(Pipeline::close, 0))?;
    class.define_method("transcoded?", method!(Pipeline::is_transcoded, 0))?;
    class.define_method("unread", method!(Pipeline::unread, 0))?;
    class.define_method("checkpoint", method!(Pipeline::checkpoint, 0))?;
    class.define_method("resume_at", method!(Pipeline::resume_at, 1))?;
    class.define_method("note_idle", method!(Pipeline::note_idle, 0))?;
    class.define_method("warnings", method!(Pipeline::warnings, 0))?;
    class.define_method("missing_parts", method!(Pipeline::missing_parts, 0))?;
    class.define_method("counts", method!(Pipeline::counts, 0))?;
    class.define_method("take_text", method!(Pipeline::take_text, 1))?;
    front::define(class)?;
    local::define(class)?;
    transaction::define(ruby, native)?;
    builder::define(ruby, native)?;
    estimate::define(ruby, native)
}
