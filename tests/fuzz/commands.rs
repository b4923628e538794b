//! The input is a script. It is parsed, and run on the core `subject.core`.
#![no_main]

use heapcore::fuzzing::Core;

thread_local! {
    static CORE: Core = Core::open("subject.core".as_ref()).unwrap();
}

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    CORE.with(|core| core.run(script, script.len() % 2 == 1));
});
