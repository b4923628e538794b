//! Each libc, processor and way of linking, against its ledger. `scripts/matrix.sh` runs them all.

use crate::glibc::{ALL_SHAPES, assert_exact};
use crate::platform::Link::{self, Dynamic, Static, StaticPie};
use crate::platform::{Machine, Platform};
use crate::support::count;

const QEMU_64K: Machine = Machine::QemuUser { page_size: "65536" };
const KERNEL_4K: Machine = Machine::Kernel { folder: "kernel-4k" };
const KERNEL_16K: Machine = Machine::Kernel { folder: "kernel-16k" };

fn shapes(platform: &Platform, link: Link, options: &[&str], tunables: &str) {
    let workload = platform.compile("native/glibc_shapes.c", link).args(options);
    assert_exact(&platform.sample(workload.env("GLIBC_TUNABLES", tunables), "shapes"));
}

fn native(platform: Platform, links: &[Link]) {
    for link in links {
        shapes(&platform, *link, &ALL_SHAPES, "");
    }
    shapes(&platform, links[0], &["sbrk", "nobrk"], "");
    shapes(&platform, links[0], &["mmaponly"], "")
}

fn tunables(sysroot: &str) {
    let platform = Platform::new(sysroot);
    let settings = [
        "tcache_count=0",
        "tcache_count=1000",
        "tcache_max=100",
        "tcache_max=4000000",
        "mxfast=0",
        "mxfast=160",
        "perturb=165",
        "arena_max=1",
        "mmap_max=0",
        "mmap_threshold=4096",
        "top_pad=0",
        "trim_threshold=0",
        "hugetlb=1",
        "hugetlb=2",
    ];
    for setting in settings {
        note!("{setting}");
        shapes(&platform, Dynamic, &ALL_SHAPES, &format!("glibc.malloc.{setting}"));
    }
}

fn python(platform: Platform, version: &str) {
    let sample = platform.sample(platform.python(version, "python/mixed_heap.py"), "python");
    assert_exact(&sample);
    // A row of the statistics: class, size, pools, blocks in use, blocks available.
    let row = |line: &str| {
        let cells: Option<Vec<u64>> =
            line.split_whitespace().map(|cell| cell.parse().ok()).collect();
        cells.filter(|cells| cells.len() == 5).map(|cells| cells[3])
    };
    let expected: u64 = sample.output.lines().filter_map(row).sum();
    let (found, _) = count(&sample.core, "used /allocator pymalloc");
    assert!(expected > 10_000 && found.abs_diff(expected) <= 2, "{found} blocks, not {expected}");
}

fn at(sysroot: &str) -> Platform {
    Platform::new(sysroot)
}

fn on(sysroot: &str, machine: Machine) -> Platform {
    Platform::new(sysroot).on(machine)
}

macro_rules! cells {
    (always { $($name:ident: $check:expr,)* } on request { $($more:ident: $more_check:expr,)* }) => {
        $(#[apply(trial)] fn $name() { $check; })*
        $(#[apply(trial)] #[ignore = "run by scripts/matrix.sh"] fn $more() { $more_check; })*
    };
}

const NO_PIE: &[Link] = &[Dynamic, Static];
const ALL: &[Link] = &[Dynamic, Static, StaticPie];

cells! {
    always {
        amd64_redhat_2_17: native(at("redhat-2.17-amd64"), &[Dynamic]),
        amd64_redhat_2_28: native(at("redhat-2.28-amd64"), &[Dynamic]),
        amd64_sid: native(at("sid-amd64"), ALL),
        i386_bookworm: native(at("bookworm-i386"), ALL),
        i386_python_3_11: python(at("bookworm-i386"), "3.11"),
        arm64_bookworm_64k: native(on("bookworm-arm64", QEMU_64K), NO_PIE),
        arm64_python_3_11: python(at("bookworm-arm64"), "3.11"),
    }
    on request {
        amd64_redhat_2_12: native(at("redhat-2.12-amd64"), NO_PIE),
        amd64_redhat_2_17_static: native(at("redhat-2.17-amd64"), &[Static]),
        amd64_redhat_2_28_static: native(at("redhat-2.28-amd64"), &[Static]),
        amd64_redhat_2_34: native(at("redhat-2.34-amd64"), ALL),
        amd64_redhat_2_39: native(at("redhat-2.39-amd64"), ALL),
        amd64_bullseye: native(at("bullseye-amd64"), ALL),
        amd64_bookworm: native(at("bookworm-amd64"), ALL),
        amd64_trixie: native(at("trixie-amd64"), ALL),
        amd64_experimental: native(at("experimental-amd64"), ALL),
        amd64_tunables_bookworm: tunables("bookworm-amd64"),
        amd64_tunables_trixie: tunables("trixie-amd64"),
        amd64_tunables_sid: tunables("sid-amd64"),
        amd64_tunables_experimental: tunables("experimental-amd64"),
        amd64_python_3_9: python(at("bullseye-amd64"), "3.9"),
        amd64_python_3_11: python(at("bookworm-amd64"), "3.11"),
        amd64_python_3_13: python(at("trixie-amd64"), "3.13"),
        amd64_python_3_14: python(at("sid-amd64"), "3.14"),
        i386_bullseye: native(at("bullseye-i386"), ALL),
        i386_trixie: native(at("trixie-i386"), ALL),
        i386_sid: native(at("sid-i386"), NO_PIE),
        i386_experimental: native(at("experimental-i386"), NO_PIE),
        i386_tunables_bookworm: tunables("bookworm-i386"),
        i386_tunables_experimental: tunables("experimental-i386"),
        i386_python_3_9: python(at("bullseye-i386"), "3.9"),
        i386_python_3_13: python(at("trixie-i386"), "3.13"),
        i386_python_3_14: python(at("sid-i386"), "3.14"),
        arm64_redhat_2_17: native(at("redhat-2.17-arm64"), NO_PIE),
        arm64_redhat_2_28: native(at("redhat-2.28-arm64"), NO_PIE),
        arm64_redhat_2_28_64k: native(on("redhat-2.28-arm64", QEMU_64K), &[Static]),
        arm64_redhat_2_34: native(at("redhat-2.34-arm64"), NO_PIE),
        arm64_redhat_2_39: native(at("redhat-2.39-arm64"), NO_PIE),
        arm64_bullseye: native(at("bullseye-arm64"), NO_PIE),
        arm64_bookworm: native(at("bookworm-arm64"), ALL),
        arm64_trixie: native(at("trixie-arm64"), ALL),
        arm64_sid: native(at("sid-arm64"), ALL),
        arm64_experimental: native(at("experimental-arm64"), ALL),
        arm64_experimental_64k: native(on("experimental-arm64", QEMU_64K), NO_PIE),
        arm64_python_3_9: python(at("bullseye-arm64"), "3.9"),
        arm64_python_3_11_64k: python(on("bookworm-arm64", QEMU_64K), "3.11"),
        arm64_python_3_13: python(at("trixie-arm64"), "3.13"),
        arm64_python_3_14: python(at("sid-arm64"), "3.14"),
        arm64_kernel_4k_bookworm: native(on("bookworm-arm64", KERNEL_4K), NO_PIE),
        arm64_kernel_16k_experimental: native(on("experimental-arm64", KERNEL_16K), NO_PIE),
        arm64_kernel_4k_python_3_11: python(on("bookworm-arm64", KERNEL_4K), "3.11"),
        arm64_kernel_16k_python_3_13: python(on("trixie-arm64", KERNEL_16K), "3.13"),
    }
}
