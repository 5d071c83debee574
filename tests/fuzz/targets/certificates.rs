#![no_main]

mod memory;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    kafgate_fuzz::certificates::check(input);
});
