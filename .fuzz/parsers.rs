//! Every translator and log reader, on the same bytes.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| side_question::parse_everything(bytes));
