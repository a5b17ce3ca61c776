//! `Native::Rebuild`: the steps around the Ruby code that fills a filter's replacement.
//!
//! `replacement` is the Ruby object that the block is given.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use magnus::{Error, Module, Object, RModule, Ruby, function, method};
use sbloomfilter_core::config::Feature;
use sbloomfilter_core::file::ReplacementFile;
use sbloomfilter_core::filter::Filter;

use super::config::Config;
use super::filter::verify;
use super::storage::release;
use crate::runtime::{FilterObject, Result, blocking};

#[derive(Default)]
#[magnus::wrap(class = "BloomFilter::Native::Rebuild", free_immediately)]
struct Rebuild(Mutex<State>);

#[derive(Clone, Default)]
enum State {
    #[default]
    Idle,
    InMemory(#[expect(dead_code, reason = "the journal ends when it is dropped")] Arc<u32>),
    InFile(Arc<ReplacementFile>),
}

impl Rebuild {
    fn state(&self) -> State {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    fn enter(&self, state: State) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = state;
    }

    /// Returns false if another is under way.
    fn start(
        ruby: &Ruby,
        job: &Self,
        this: FilterObject,
        config: &Config,
        replacement: FilterObject,
    ) -> Result<bool> {
        this.read_own_clock()?;
        config.0.kind.require(Feature::Add)?;
        let path = this.write(|filter| {
            filter
                .config_without_time()
                .check_same_kind_and_rules(&config.0)?;
            filter.is_mapped().then(|| filter.path()).transpose()
        })?;
        let Some(path) = path else {
            replacement.install(Filter::empty(&config.0)?)?;
            let token = this.start_journal(replacement)?;
            return Ok(token.map(|it| job.enter(State::InMemory(it))).is_some());
        };
        let started = job.start_file(ruby, &path, &path, config, replacement)?;
        (started.then(|| this.change(None, |filter, _, stop| filter.begin_rebuild(stop))))
            .transpose()?;
        Ok(started)
    }

    /// As `start`, for a `path` with no file, which `given` leads to.
    fn start_missing(
        ruby: &Ruby,
        job: &Self,
        (path, given): (PathBuf, PathBuf),
        config: &Config,
        replacement: FilterObject,
    ) -> Result<bool> {
        job.start_file(ruby, &path, &given, config, replacement)
    }

    fn start_file(
        &self,
        ruby: &Ruby,
        path: &Path,
        given: &Path,
        config: &Config,
        replacement: FilterObject,
    ) -> Result<bool> {
        let Some(replacement_file) =
            blocking(ruby, |_| ReplacementFile::new(path, &config.0))?.map(Arc::new)
        else {
            return Ok(false);
        };
        self.enter(State::InFile(replacement_file.clone()));
        replacement.install(blocking(ruby, |stop| {
            Filter::open_replacement(&replacement_file, given, stop)
        })?)?;
        verify(replacement).map(|()| true)
    }

    /// `before` is the filter's config at the start.
    fn finish(
        ruby: &Ruby,
        job: &Self,
        this: FilterObject,
        before: &Config,
        replacement: FilterObject,
    ) -> Result<()> {
        this.read_own_clock()?;
        let before = before.0.params.on_full();
        let State::InFile(replacement_file) = job.state() else {
            let replacement = replacement.take()?;
            return release(
                ruby,
                this.write(|filter| filter.finish_rebuild_in_memory(replacement, before))?,
            );
        };
        replacement.flush()?;
        this.change(None, |filter, _, stop| {
            filter.finish_rebuild(&replacement_file, before, stop)
        })
    }

    /// Returns false if another file has come to the path meanwhile.
    fn finish_missing(ruby: &Ruby, job: &Self) -> Result<bool> {
        match job.state() {
            State::InFile(replacement_file) => {
                blocking(ruby, |_| replacement_file.take_free_path())
            }
            _ => Ok(false),
        }
    }

    /// Ends it, finished or not. `this` is then on the file at its path, with no replacement.
    fn stop(&self, this: Option<FilterObject>, replacement: Option<FilterObject>) -> Result<()> {
        let in_memory = matches!(self.state(), State::InMemory(_));
        let in_file = matches!(self.state(), State::InFile(_));
        self.enter(State::Idle);
        if let Some(this) = this.filter(|_| in_memory) {
            this.pass_keys_on();
        }
        if let Some(this) = this.filter(|_| in_file) {
            // Whoever adds the next key does the same, so a failure here harms no one.
            let _ = this.try_change(|filter, stop| filter.abandon_rebuild(stop));
        }
        replacement.map_or(Ok(()), FilterObject::discard)
    }
}

pub fn define(ruby: &Ruby, native: RModule) -> std::result::Result<(), Error> {
    let class = super::define_class::<Rebuild>(ruby, native, "Rebuild")?;
    class.define_singleton_method("new", function!(Rebuild::default, 0))?;
    class.define_method("start", method!(Rebuild::start, 3))?;
    class.define_method("start_missing", method!(Rebuild::start_missing, 3))?;
    class.define_method("finish", method!(Rebuild::finish, 3))?;
    class.define_method("finish_missing", method!(Rebuild::finish_missing, 0))?;
    class.define_method("stop", method!(Rebuild::stop, 2))
}
