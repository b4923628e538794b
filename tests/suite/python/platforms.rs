//! The program of `versions.rs` on Debian's CPythons for other processors.

use super::versions::check_holders;
use crate::platform::Platform;

fn check(sysroot: &str, version: &str) {
    let platform = Platform::new(sysroot);
    let workload = platform.python(version, "python/holders.py").env("MALLOC_ARENA_MAX", "1");
    let sample = platform.sample(workload, "holders");
    check_holders(&sample.core, &sample.output);
}

macro_rules! cells {
    ($(#[ignore = $why:literal])?) => {};
    ($(#[ignore = $why:literal])? $name:ident: $sysroot:literal, $version:literal; $($rest:tt)*) => {
        #[apply(trial)]
        $(#[ignore = $why])?
        fn $name() {
            check($sysroot, $version);
        }
        cells! { $(#[ignore = $why])? $($rest)* }
    };
}

cells! {
    i386_3_11: "bookworm-i386", "3.11";
    arm64_3_11: "bookworm-arm64", "3.11";
}

mod on_request {
    use super::check;

    cells! {
        #[ignore = "run by scripts/python-matrix.sh"]
        amd64_2_7_debug: "bullseye-amd64", "2.7-dbg";
        amd64_3_9: "bullseye-amd64", "3.9";
        amd64_3_13: "trixie-amd64", "3.13";
        amd64_3_14: "sid-amd64", "3.14";
        i386_2_7: "bullseye-i386", "2.7";
        i386_3_9: "bullseye-i386", "3.9";
        i386_3_13: "trixie-i386", "3.13";
        i386_3_14: "sid-i386", "3.14";
        arm64_3_9: "bullseye-arm64", "3.9";
        arm64_3_13: "trixie-arm64", "3.13";
        arm64_3_14: "sid-arm64", "3.14";
    }
}
