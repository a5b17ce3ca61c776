//! `Native::Transaction`: lines that reach a filter only if they are committed.

use magnus::{Error, Module, Object, RModule, Ruby, Symbol, function, method};
use sbloomfilter_core::filter as core;

use super::per_process::PerProcess;
use super::{IN_USE, Pipeline, step_name};
use crate::api::config::Config;
use crate::api::define_class;
use crate::runtime::{FilterObject, Result};

#[magnus::wrap(class = "BloomFilter::Native::Transaction", free_immediately)]
struct Transaction(PerProcess<core::Transaction>);

impl Transaction {
    fn new(config: &Config) -> Self {
        Self(PerProcess::new(core::Transaction::new(&config.0)))
    }

    fn round(
        ruby: &Ruby,
        this: &Self,
        pipeline: &Pipeline,
        filter: FilterObject,
    ) -> Result<Symbol> {
        let step = filter.scan(|filter, stop| {
            let (it, transaction) = (
                &mut *pipeline.lock()?,
                &mut *this.0.try_lock().ok_or(IN_USE)?,
            );
            Ok((it.lines).add_to_transaction(transaction, filter, &mut it.sink, stop))
        });
        step_name(ruby, step?)
    }

    fn commit(&self, filter: FilterObject, threads: usize) -> Result<()> {
        filter.change(None, |filter, _, stop| {
            (self.0.try_lock().ok_or(IN_USE)?).commit(filter, threads, stop)
        })
    }
}

pub fn define(ruby: &Ruby, native: RModule) -> std::result::Result<(), Error> {
    let class = define_class::<Transaction>(ruby, native, "Transaction")?;
    class.define_singleton_method("new", function!(Transaction::new, 1))?;
    class.define_method("round", method!(Transaction::round, 2))?;
    class.define_method("commit", method!(Transaction::commit, 2))
}
