//! Makes one call for some keys, so that `rake bench:arm` can count its instructions.
//! The arguments are the kind, the call, `portable` or `vectors`, and how many keys.

use std::hint::black_box;

use sbloomfilter_core::Op;
use sbloomfilter_core::filter::Keys;
use sbloomfilter_core::machine::Cpu;

#[path = "../tests/support/mod.rs"]
mod support;

const KEYS: usize = 256;

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, kind, call, cpu, count] = &arguments[..] else {
        panic!("usage: probes KIND CALL CPU COUNT");
    };
    let cpu = match cpu.as_str() {
        "portable" => Cpu::PORTABLE,
        _ => Cpu::detect(),
    };
    let mut filter = support::empty(&support::sized(kind, 100_000, 0.01), cpu);
    let keys: Vec<_> = (0..KEYS as u128).map(u128::to_le_bytes).collect();
    let keys: Vec<_> = keys.iter().map(|key| &key[..]).collect();
    let mut answers = [false; KEYS];
    if !call.starts_with("add") {
        let added = filter.add_each(Keys::Bytes(&keys), Op::Add, &mut answers);
        added.outcome.unwrap();
    }

    let count = count.parse().unwrap();
    let (keys, answers) = (&keys[..count], &mut answers[..count]);
    match call.as_str() {
        "add" => each(keys, |key| filter.try_add(key, Op::Add)),
        "contains" => each(keys, |key| filter.try_contains(key)),
        "count" => each(keys, |key| filter.count(key).ok()),
        "delete" => each(keys, |key| filter.delete(key).ok()),
        "add_each" => (filter.add_each(Keys::Bytes(keys), Op::Add, answers).outcome).unwrap(),
        "contains_each" => filter
            .contains_each(Keys::Bytes(keys), answers)
            .outcome
            .unwrap(),
        _ => panic!("no such call: {call}"),
    }
}

fn each<R>(keys: &[&[u8]], mut call: impl FnMut(&[u8]) -> Option<R>) {
    for key in keys {
        black_box(call(key).unwrap());
    }
}
