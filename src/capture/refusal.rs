//! Explains why the kernel refused ptrace, for which it has only one error number.

use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use super::procfs::Task;
use crate::base::Error;

const CAP_SYS_PTRACE: u32 = 19;
const YAMA_SCOPE: &str = "/proc/sys/kernel/yama/ptrace_scope";

#[derive(Clone, Copy, Default)]
struct Circumstances {
    tracer: Option<u32>,
    is_kernel_thread: bool,
    is_ourselves: bool,
    /// The process's user, if that is not ours.
    other_user: Option<u32>,
    is_undumpable: bool,
    may_trace_any: bool,
    yama_scope: u8,
}

pub fn explain(process: Task, thread: Task, cause: io::Error) -> Error {
    let (theirs, ours) = (thread.status(), Task(std::process::id()).status());
    let user = rustix::process::geteuid().as_raw();
    let capabilities = ours.fields("CapEff").find_map(|hex| u64::from_str_radix(hex, 16).ok());
    let circumstances = Circumstances {
        tracer: theirs.number("TracerPid").filter(|tracer| *tracer != 0).map(process_of),
        is_kernel_thread: theirs.fields("VmSize").next().is_none(),
        is_ourselves: process.0 == std::process::id(),
        other_user: theirs.fields("Uid").flat_map(str::parse).find(|theirs| *theirs != user),
        // The kernel gives such a process's files to root.
        is_undumpable: fs::metadata(thread.path("mem")).is_ok_and(|file| file.uid() != user),
        may_trace_any: capabilities.is_some_and(|bits| bits >> CAP_SYS_PTRACE & 1 == 1),
        yama_scope: yama_scope(),
    };
    let reason = circumstances.reason();
    Error::Resource(format!("ptrace cannot stop process {}: {}; {reason}", process.0, cause.kind()))
}

pub fn yama_scope() -> u8 {
    fs::read_to_string(YAMA_SCOPE).map_or(0, |text| text.trim().parse().unwrap_or(0))
}

fn process_of(thread: u32) -> u32 {
    Task(thread).status().number("Tgid").unwrap_or(thread)
}

impl Circumstances {
    fn reason(self) -> String {
        const AS_ROOT: &str = "run heapcore as root or with CAP_SYS_PTRACE";
        match self {
            Self { is_kernel_thread: true, .. } => "it is a kernel thread, and has no heap".into(),
            Self { is_ourselves: true, .. } => "it is this heapcore".into(),
            Self { tracer: Some(tracer), .. } => {
                format!("process {tracer} already traces it, so detach that debugger first")
            }
            Self { yama_scope: 3, .. } => {
                "kernel.yama.ptrace_scope is 3, which forbids ptrace until the next boot".into()
            }
            Self { may_trace_any: true, .. } => {
                "a seccomp filter or a security module such as AppArmor or SELinux forbids it"
                    .into()
            }
            Self { other_user: Some(user), .. } => {
                format!("it belongs to user {user}, so {AS_ROOT}")
            }
            Self { is_undumpable: true, .. } => {
                format!("it changed its user or marked itself not dumpable, so {AS_ROOT}")
            }
            Self { yama_scope: scope @ 1.., .. } => {
                format!("kernel.yama.ptrace_scope is {scope}, so {AS_ROOT}, or set that to 0")
            }
            _ => format!("{AS_ROOT} (in a container: --cap-add SYS_PTRACE)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yama_is_blamed_only_where_it_applies() {
        let blames_yama = |yama_scope, may_trace_any| {
            let case = Circumstances { yama_scope, may_trace_any, ..Default::default() };
            case.reason().contains("ptrace_scope")
        };
        assert!(blames_yama(1, false) && blames_yama(3, true));
        assert!(!blames_yama(0, false) && !blames_yama(1, true));
    }
}
