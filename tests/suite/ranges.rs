//! Every range gets the use that the program gave it.

use crate::support::*;

#[apply(trial)]
fn ranges_are_labelled_in_cores_from_gcore_and_from_the_kernel() {
    let workload = || Workload::compile("native/mappings.c", &[]);
    let takers = [Workload::cores, Workload::kernel_core];
    for cores in takers.map(|take| take(workload())) {
        let ranges = json(&cores.core("mappings"), "list writable");
        let range_of = |name| {
            let address = hex(cores.said(name));
            let holds = |range: &&serde_json::Value| {
                address.wrapping_sub(hex(range["address"].as_str().unwrap()))
                    < range["bytes"].as_u64().unwrap()
            };
            ranges["ranges"]
                .as_array()
                .unwrap()
                .iter()
                .find(holds)
                .unwrap_or_else(|| panic!("no range holds {name}"))
        };
        for (name, label) in [
            ("main_stack", "main stack"),
            ("used_stack", "used pthread stack"),
            ("cached_stack", "cached pthread stack"),
            ("tls", "thread-local storage"),
            ("module", "used by module"),
            ("main_heap", "libc malloc main arena pages"),
            ("thread_heap", "libc malloc heap"),
            ("mmapped", "libc malloc mmapped allocation"),
            ("file", "mapped file"),
            ("shared", "shared memory"),
            ("buffer", "anonymous memory of program"),
        ] {
            assert_eq!(range_of(name)["use"], label, "{name}");
        }
        assert_eq!(range_of("second_buffer")["bytes"], 2 << 20);
        let unwritable =
            text(&cores.core("mappings"), "summarize readonly\nsummarize inaccessible");
        assert!(
            unwritable.contains("2 ranges take 0x2000 bytes for use: pthread stack overflow guard"),
            "{unwritable}"
        );
        assert!(unwritable.contains("libc malloc heap tail reservation"));
    }
}
