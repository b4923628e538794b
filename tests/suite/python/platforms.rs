//! The program of `versions.rs` on Debian's CPythons for other processors.

use super::versions::check_holders;
use crate::platform::Platform;

fn check(sysroot: &str, version: &str) -> Option<()> {
    let platform = Platform::new(sysroot)?;
    let workload = platform.python(version, "python/holders.py").env("MALLOC_ARENA_MAX", "1");
    let sample = platform.sample(workload, "holders")?;
    check_holders(&sample.core, &sample.output);
    Some(())
}

macro_rules! cells {
    ($($(#[$attribute:meta])* $name:ident: $sysroot:literal, $version:literal;)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            check($sysroot, $version);
        }
    )*};
}

cells! {
    i386_3_11: "bookworm-i386", "3.11";
    arm64_3_11: "bookworm-arm64", "3.11";
}

/// scripts/python-matrix.sh installs and runs these.
mod on_request {
    use super::check;

    cells! {
        #[ignore] amd64_2_7_debug: "bullseye-amd64", "2.7-dbg";
        #[ignore] amd64_3_9: "bullseye-amd64", "3.9";
        #[ignore] amd64_3_13: "trixie-amd64", "3.13";
        #[ignore] amd64_3_14: "sid-amd64", "3.14";
        #[ignore] i386_2_7: "bullseye-i386", "2.7";
        #[ignore] i386_3_9: "bullseye-i386", "3.9";
        #[ignore] i386_3_13: "trixie-i386", "3.13";
        #[ignore] i386_3_14: "sid-i386", "3.14";
        #[ignore] arm64_3_9: "bullseye-arm64", "3.9";
        #[ignore] arm64_3_13: "trixie-arm64", "3.13";
        #[ignore] arm64_3_14: "sid-arm64", "3.14";
    }
}
