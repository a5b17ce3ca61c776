//! `Native::Builder`: a static filter on its way, which takes lines and keys.

use std::path::PathBuf;

use magnus::{Error, Module, Object, RArray, RModule, Ruby, Symbol, function, method};
use sbloomfilter_core::file::Destination;
use sbloomfilter_core::filter::BATCH;
use sbloomfilter_core::hash::Digest;
use sbloomfilter_core::{self as core, Error as Core, build};

use super::per_process::PerProcess;
use super::{IN_USE, Pipeline, step_name};
use crate::api::config::Config;
use crate::api::define_class;
use crate::runtime::{FilterObject, KeyBatch, Result, blocking, pause};

/// `None` once it is closed.
#[magnus::wrap(class = "BloomFilter::Native::Builder", free_immediately)]
struct Builder(PerProcess<Option<build::Builder>>);

impl Builder {
    fn new(
        ruby: &Ruby,
        config: &Config,
        folder: PathBuf,
        path: Option<PathBuf>,
        threads: usize,
    ) -> Result<Self> {
        let builder = blocking(ruby, |_| {
            // A file that cannot be replaced should fail before the work.
            path.as_deref().map(Destination::hold).transpose()?;
            build::Builder::new(&config.0, &folder, path.is_some(), threads)
        })?;
        Ok(Self(PerProcess::new(Some(builder))))
    }

    fn with<R>(
        &self,
        work: impl FnOnce(&mut build::Builder) -> core::Result<R>,
    ) -> core::Result<R> {
        let builder = self.0.is_ours().then(|| self.0.try_lock());
        work(
            builder
                .ok_or(Core::Forked)?
                .ok_or(IN_USE)?
                .as_mut()
                .ok_or(IN_USE)?,
        )
    }

    /// `load` fills the batch with the keys from an index on.
    fn add_batches(&self, ruby: &Ruby, load: impl Fn(&mut KeyBatch, usize) -> bool) -> Result<()> {
        let params = self.with(|it| Ok(it.config().params))?;
        let add = |keys: &[&[u8]]| {
            let mut digests = [Digest::default(); BATCH];
            for (digest, key) in digests.iter_mut().zip(keys) {
                *digest = params.hasher.digest(key);
            }
            self.with(|it| it.add(&digests[..keys.len()]).map(|()| keys.len()))
        };
        KeyBatch::on_stack(ruby, |batch| {
            let mut start = 0;
            while load(batch, start) {
                start += batch.with_bytes(params.rules, add)??;
                pause(ruby)?;
            }
            Ok(())
        })
    }

    fn add_array(ruby: &Ruby, this: &Self, keys: RArray) -> Result<()> {
        this.add_batches(ruby, |batch, start| batch.load(keys, None, start))
    }

    /// For the Integers from `first` up to `end`, which must be small ones.
    fn add_range(ruby: &Ruby, this: &Self, (first, end): (i64, i64)) -> Result<()> {
        this.add_batches(ruby, |batch, start| {
            batch.load_integers(first + start as i64..end)
        })
    }

    fn round(ruby: &Ruby, this: &Self, pipeline: &Pipeline) -> Result<Symbol> {
        let step = blocking(ruby, |stop| {
            let state = &mut *pipeline.lock()?;
            this.with(|it| {
                Ok((state.lines).collect(|digests| it.add(digests), &mut state.sink, stop))
            })
        });
        step_name(ruby, step?)
    }

    fn step(ruby: &Ruby, this: &Self) -> Result<Option<f64>> {
        blocking(ruby, |_| this.with(build::Builder::step))
    }

    fn install(ruby: &Ruby, this: &Self, object: FilterObject) -> Result<()> {
        object.install(blocking(ruby, |_| this.with(|it| it.filter()))?)
    }

    fn publish(ruby: &Ruby, this: &Self, path: PathBuf) -> Result<()> {
        blocking(ruby, |_| this.with(|it| it.publish(&path)))
    }

    /// Gives back the scratch space now, and not at some later collection.
    fn close(&self) {
        let builder = self.0.try_lock().filter(|_| self.0.is_ours());
        let builder = builder.and_then(|mut it| it.take());
        drop(builder);
    }
}

pub fn define(ruby: &Ruby, native: RModule) -> std::result::Result<(), Error> {
    let class = define_class::<Builder>(ruby, native, "Builder")?;
    class.define_singleton_method("new", function!(Builder::new, 4))?;
    class.define_method("add_array", method!(Builder::add_array, 1))?;
    class.define_method("add_range", method!(Builder::add_range, 1))?;
    class.define_method("round", method!(Builder::round, 1))?;
    class.define_method("step", method!(Builder::step, 0))?;
    class.define_method("install", method!(Builder::install, 1))?;
    class.define_method("publish", method!(Builder::publish, 1))?;
    class.define_method("close", method!(Builder::close, 0))
}
