#![no_main]

#[path = "../../ext/core/tests/support/mod.rs"]
mod support;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut forged = data.to_vec();
    support::forge_checksums(&mut forged);
    for bytes in [data, &forged] {
        if let Ok(filter) = support::parse(bytes) {
            support::exercise(filter);
        }
    }
});
