//! What tests need the kernel to allow. Each function ends a test that cannot have it.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use rustix::process::{Resource, geteuid, getrlimit};

use super::require;

/// A container's seccomp profile, or Yama, may forbid it.
pub fn require_ptrace() {
    static IS_ALLOWED: LazyLock<bool> = LazyLock::new(|| {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        // SAFETY: PTRACE_SEIZE without options reads and writes none of our memory.
        let result = unsafe { libc::ptrace(libc::PTRACE_SEIZE, child.id(), 0usize, 0usize) };
        child.kill().and_then(|()| child.wait()).unwrap();
        result == 0
    });
    require(*IS_ALLOWED, "permission to use ptrace");
}

pub fn require_root(purpose: &str) {
    require(geteuid().is_root(), &format!("root, {purpose}"));
}

/// An emulator, which writes its guest's core itself, needs no more than this.
pub fn require_unlimited_cores() {
    require(getrlimit(Resource::Core).maximum.is_none(), "no hard limit on `ulimit -c`");
}

pub fn require_kernel_cores() {
    let pattern = fs::read_to_string("/proc/sys/kernel/core_pattern").unwrap_or_default();
    require(pattern.trim() == "core", "the setting kernel.core_pattern=core");
    require_unlimited_cores();
}
