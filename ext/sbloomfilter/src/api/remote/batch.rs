//! `Remote::View` and `Remote::Batch`.

use std::cell::RefCell;
use std::sync::Arc;

use magnus::value::ReprValue;
use magnus::{
    Error, Module, Object, RArray, RModule, RString, Ruby, Symbol, TryConvert, Value, function,
    method,
};
use sbloomfilter_core::filter::BATCH;
use sbloomfilter_core::remote::{self as core, Call, Claim, Phase, Script};
use sbloomfilter_core::{Error as Core, Retry};

use super::keys;
use crate::api::config::Config;
use crate::api::define_class;
use crate::api::op::op_at;
use crate::runtime::{KeyBatch, Result, with_bytes};

/// Ruby names each of these by its index, as a constant of `Remote`.
const PHASES: [(&str, Phase); 7] = [
    ("ONLY", Phase::Only),
    ("TRIAL", Phase::Trial),
    ("MIRROR_NEW", Phase::MirrorNew),
    ("MIRROR_REST", Phase::MirrorRest),
    ("LAST", Phase::Last),
    ("UNCOUNT_LOSERS", Phase::UncountLosers),
    ("COUNT_WINNERS", Phase::CountWinners),
];

#[magnus::wrap(class = "BloomFilter::Native::Remote::View", free_immediately)]
struct View(Arc<core::View>);

impl View {
    fn new(
        config: &Config,
        name: String,
        tables: RArray,
        ends: f64,
        one_server: bool,
    ) -> Result<Self> {
        let mut ordinals = Vec::new();
        for table in tables {
            let table = Option::<(u32, RString)>::try_convert(table)?;
            let read =
                |(ordinal, stamp)| with_bytes(stamp, |it| it.try_into()).map(|it| (ordinal, it));
            let ordinal = table.map(read).transpose();
            ordinals.push(ordinal.or(Err(Core::Damaged("a stamp is unreadable")))?);
        }
        let view = core::View::new(&config.0, name, &ordinals, ends, one_server);
        Ok(Self(view.into()))
    }

    fn slice_size(&self) -> usize {
        self.0.slice_size()
    }
}

/// No Ruby code runs while the batch is borrowed.
#[magnus::wrap(class = "BloomFilter::Native::Remote::Batch", free_immediately)]
struct Batch(RefCell<core::Batch>);

impl Batch {
    fn new(op: usize, len: usize) -> Result<Self> {
        let batch = core::Batch::new(op_at(op), len)?;
        Ok(Self(batch.into()))
    }

    /// If a key is bad, this raises, and the pass has begun with the keys before that one.
    fn start(
        ruby: &Ruby,
        this: &Self,
        view: &View,
        keys: Value,
        phase: usize,
        timed: bool,
    ) -> Result<()> {
        let (mut digests, phase) = (Vec::new(), PHASES[phase % PHASES.len()].1);
        let hashed = keys::hash(ruby, keys, &view.0, &mut digests);
        (this.0.borrow_mut()).start(view.0.clone(), digests, phase, timed);
        hashed
    }

    /// The commands to send. `scripts` has their SHAs, and `prefix` goes before each key.
    fn commands(
        ruby: &Ruby,
        this: &Self,
        request_id: RString,
        scripts: RArray,
        prefix: RString,
    ) -> Result<RArray> {
        let calls = {
            let batch = &mut *this.0.borrow_mut();
            with_bytes(request_id, |request_id| batch.calls(request_id))
        };
        let commands = calls.iter().map(|it| command(ruby, it, scripts, prefix));
        Ok(ruby.ary_try_from_iter(commands)?)
    }

    fn waits_for(&self, phase: usize) -> bool {
        self.0.borrow().waits_for(PHASES[phase % PHASES.len()].1)
    }

    /// Each as `claim.lua` reads it.
    fn claims(ruby: &Ruby, this: &Self) -> RArray {
        let claims = this.0.borrow().claims();
        let pack = |claim: &Claim| {
            let (low, high) = (
                claim.digest.low.to_be_bytes(),
                claim.digest.high.to_be_bytes(),
            );
            ruby.str_from_slice(&[&[claim.by_old_filter.into()][..], &low, &high].concat())
        };
        ruby.ary_from_iter(claims.iter().map(pack))
    }

    fn decide(&self, results: Vec<bool>) {
        self.0.borrow_mut().decide(&results);
    }

    fn go_on(&self) -> bool {
        self.0.borrow_mut().go_on()
    }

    fn take(&self, call: usize, reply: RString) -> Result<()> {
        let batch = &mut *self.0.borrow_mut();
        Ok(with_bytes(reply, |reply| batch.take(call, reply))?)
    }

    fn retry_reason(ruby: &Ruby, this: &Self) -> Option<Symbol> {
        Some(ruby.to_symbol(match this.0.borrow().outcome().err()? {
            Core::Retry(Retry::Expired) => "expired",
            Core::Retry(Retry::NeedsRoom) => "needs_room",
            Core::Retry(_) => "stale",
            _ => "damaged",
        }))
    }

    /// Gives the memory back now, as the GC does not know how much it is.
    fn finish(&self) {
        self.0.borrow_mut().finish();
    }

    fn size(&self) -> usize {
        self.0.borrow().answers().count()
    }

    /// How many keys have their answers.
    fn answered(&self) -> usize {
        self.0.borrow().answers().flatten().count()
    }

    fn first(&self) -> Option<u8> {
        self.0.borrow().answers().next()?
    }

    fn booleans(&self) -> Vec<Option<bool>> {
        let batch = self.0.borrow();
        batch.answers().map(|it| Some(it? > 0)).collect()
    }

    fn found(ruby: &Ruby, this: &Self) -> RArray {
        ruby.ary_from_iter(this.booleans())
    }

    /// Counts the keys whose answer is `wanted`, and appends their items to `picked` if given.
    fn pick(
        ruby: &Ruby,
        this: &Self,
        wanted: bool,
        items: RArray,
        picked: Option<RArray>,
    ) -> Result<usize> {
        let picks: Vec<_> = this
            .booleans()
            .iter()
            .map(|it| *it == Some(wanted))
            .collect();
        if let Some(picked) = picked {
            KeyBatch::on_stack(ruby, |batch| {
                for (index, picks) in picks.chunks(BATCH).enumerate() {
                    if batch.load(items, Some(items), index * BATCH) {
                        picked.cat(batch.pick(picks, true))?;
                    }
                }
                Ok::<_, Error>(())
            })?;
        }
        Ok(picks.iter().filter(|&&it| it).count())
    }
}

/// Its name is a lowercase Symbol, or redis-rb 4.8 sends it to the wrong cluster node. The rest are
/// binary Strings, which clients need not convert.
fn command(
    ruby: &Ruby,
    call: &Call,
    scripts: RArray,
    prefix: RString,
) -> std::result::Result<RArray, Error> {
    let text = |bytes: &[u8]| ruby.str_from_slice(bytes);
    let number = |number: usize| text(itoa::Buffer::new().format(number).as_bytes());
    let key = |key: &String| text(&with_bytes(prefix, |it| [it, key.as_bytes()].concat()));
    let script = match call.script {
        Script::Fetch(len) => {
            let command = ruby.ary_new_from_values(&[ruby.sym_new("getrange")]);
            command.cat(&[key(&call.keys[0]), number(0), number(len - 1)])?;
            return Ok(command);
        }
        Script::Gather => 0,
        Script::Write => 1,
        Script::Replace => 2,
    };
    let sha: RString = scripts.entry(script)?;
    let command = ruby.ary_new_capa(5 + call.keys.len());
    let name = ruby.sym_new("evalsha").as_value();
    command.cat(&[name, sha.as_value(), number(call.keys.len()).as_value()])?;
    call.keys.iter().try_for_each(|it| command.push(key(it)))?;
    command.push(text(&call.packed))?;
    if !call.cells.is_empty() {
        command.push(text(&call.cells))?;
    }
    Ok(command)
}

pub fn define(ruby: &Ruby, remote: RModule) -> std::result::Result<(), Error> {
    for (index, (name, _)) in PHASES.into_iter().enumerate() {
        remote.const_set(name, index)?;
    }
    let view = define_class::<View>(ruby, remote, "View")?;
    view.define_singleton_method("new", function!(View::new, 5))?;
    view.define_method("slice_size", method!(View::slice_size, 0))?;
    let batch = define_class::<Batch>(ruby, remote, "Batch")?;
    batch.define_singleton_method("new", function!(Batch::new, 2))?;
    batch.define_method("start", method!(Batch::start, 4))?;
    batch.define_method("commands", method!(Batch::commands, 3))?;
    batch.define_method("waits_for?", method!(Batch::waits_for, 1))?;
    batch.define_method("claims", method!(Batch::claims, 0))?;
    batch.define_method("decide", method!(Batch::decide, 1))?;
    batch.define_method("go_on", method!(Batch::go_on, 0))?;
    batch.define_method("take", method!(Batch::take, 2))?;
    batch.define_method("retry_reason", method!(Batch::retry_reason, 0))?;
    batch.define_method("finish", method!(Batch::finish, 0))?;
    batch.define_method("size", method!(Batch::size, 0))?;
    batch.define_method("answered", method!(Batch::answered, 0))?;
    batch.define_method("first", method!(Batch::first, 0))?;
    batch.define_method("found", method!(Batch::found, 0))?;
    batch.define_method("pick", method!(Batch::pick, 3))
}
