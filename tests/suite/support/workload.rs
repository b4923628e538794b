//! Runs a fixture program and takes a core each time that it prints `SNAP name`.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{self, PTracer, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions};
use tempfile::TempDir;

use super::{build, fixture, require_kernel_cores, require_module, require_ptrace, tool};

/// What scripts import that an interpreter may lack.
const PYTHON_LIBRARIES: [&str; 3] = ["numpy", "pandas", "torch"];

/// A program that is ready to run in a scratch folder of its own, with an empty environment.
pub struct Workload {
    pub command: Command,
    folder: TempDir,
    filter: &'static str,
    /// The program blocks after it asks for a core.
    waits: bool,
}

/// The cores of one run, and all else that the program printed.
pub struct Cores {
    folder: TempDir,
    pub output: String,
}

fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

impl Workload {
    pub fn new(program: impl AsRef<OsStr>) -> Workload {
        Workload::in_folder(program.as_ref(), scratch())
    }

    fn in_folder(program: &OsStr, folder: TempDir) -> Workload {
        let mut command = Command::new(program);
        command.env_clear().current_dir(folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        // Yama lets only a process's ancestors trace it, unless it says otherwise.
        let admit_tracers = || process::set_ptracer(PTracer::Any).or(Ok(()));
        // SAFETY: between fork and exec this makes one system call, and allocates nothing.
        unsafe { command.pre_exec(admit_tracers) };
        Workload { command, folder, filter: "0x33", waits: true }
    }

    /// Compiles a C or C++ file of `tests/fixtures/` into the folder's `program`.
    pub fn compile(source: &str, flags: &[&str]) -> Workload {
        Workload::compile_with(if source.ends_with(".c") { "cc" } else { "c++" }, source, flags)
    }

    pub fn compile_with(compiler: &str, source: &str, flags: &[&str]) -> Workload {
        let folder = scratch();
        let program = folder.path().join("program");
        build(compiler, source, flags, &program);
        Workload::in_folder(program.as_os_str(), folder)
    }

    pub fn compile_rust(source: &str, flags: &[&str]) -> Workload {
        let folder = scratch();
        let program = folder.path().join("program");
        let mut rustc = Command::new(tool("rustc"));
        rustc.args(["--edition", "2024", "-o"]).arg(&program).arg(fixture(source)).args(flags);
        let built = rustc.output().unwrap();
        assert!(built.status.success(), "{source}: {}", String::from_utf8_lossy(&built.stderr));
        Workload::in_folder(program.as_os_str(), folder)
    }

    /// A Go file of `tests/fixtures/runtimes/`.
    pub fn compile_go(go: &Path, source: &str, flags: &[&str]) -> Workload {
        let folder = scratch();
        let (program, mut build) = (folder.path().join("program"), Command::new(go));
        build.args(["build", "-o"]).arg(&program).args(flags).arg(fixture("runtimes").join(source));
        build.env("GOCACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("go-cache"));
        let built = build.envs([("CGO_ENABLED", "1"), ("CC", "cc")]).output().unwrap();
        assert!(built.status.success(), "{source}: {}", String::from_utf8_lossy(&built.stderr));
        Workload::in_folder(program.as_os_str(), folder)
    }

    /// An R script of `tests/fixtures/runtimes/`.
    pub fn r_script(rscript: &Path, script: &str) -> Workload {
        let workload = Workload::new(rscript).args([fixture("runtimes").join(script)]);
        workload.env("PATH", "/usr/bin:/bin").env("FIXTURES", fixture("runtimes"))
    }

    /// Compiles a library, and gives the script its path. The system's headers serve every R, since
    /// newer ones want a newer compiler.
    pub fn with_r_library(self, compiler: &str, source: &str, flags: &[&str]) -> Workload {
        let mut ask = Command::new(tool("Rscript"));
        let headers = ask.args(["-e", r#"cat(R.home("include"))"#]).output().unwrap().stdout;
        let headers = format!("-I{}", String::from_utf8(headers).unwrap());
        let library = self.folder.path().join("package.so");
        build(compiler, source, &[&["-shared", "-fPIC", &headers], flags].concat(), &library);
        self.args([library])
    }

    /// A script of `tests/fixtures/python/`.
    pub fn script(interpreter: &Path, script: &str) -> Workload {
        Workload::script_with(interpreter, &[], script)
    }

    /// As [`Workload::script`], with options for the interpreter.
    pub fn script_with(interpreter: &Path, options: &[&str], script: &str) -> Workload {
        let scripts = fixture("python");
        let source = fs::read_to_string(scripts.join(script)).unwrap();
        for library in PYTHON_LIBRARIES {
            if source.contains(&format!("\nimport {library}")) {
                require_module(interpreter, library);
            }
        }
        let workload = Workload::new(interpreter).args(options).args([scripts.join(script)]);
        workload.env("PYTHONDONTWRITEBYTECODE", "1").env("PYTHONPATH", scripts)
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Workload {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Workload {
        self.command.env(name, value);
        self
    }

    pub fn coredump_filter(self, filter: &'static str) -> Workload {
        Workload { filter, ..self }
    }

    /// Takes every core that the program asks for, with gcore.
    pub fn cores(self) -> Cores {
        let gcore = tool("gcore");
        self.cores_by(|pid, core| {
            let taken =
                Command::new(&gcore).arg("-o").arg(core).arg(pid.to_string()).output().unwrap();
            assert!(taken.status.success(), "gcore: {}", String::from_utf8_lossy(&taken.stderr));
            fs::rename(format!("{}.{pid}", core.display()), core).unwrap();
        })
    }

    /// Has the kernel dump the first core that the program asks for, which ends the program.
    pub fn kernel_core(self) -> Cores {
        require_kernel_cores();
        self.cores_by_signal(|pid, core| {
            let process = Pid::from_raw(pid as i32).unwrap();
            let maximum = process::getrlimit(Resource::Core).maximum;
            process::prlimit(Some(process), Resource::Core, Rlimit { current: maximum, maximum })
                .unwrap();
            process::kill_process(process, Signal::ABORT).unwrap();
            process::waitid(WaitId::Pid(process), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
                .unwrap();
            let names =
                ["core".to_owned(), format!("core.{pid}")].map(|name| core.with_file_name(name));
            fs::rename(names.iter().find(|name| name.exists()).expect("no core was dumped"), core)
                .unwrap();
        })
    }

    /// Calls `take` with the blocked program's pid and the path that its core should get.
    pub fn cores_by(self, take: impl FnMut(u32, &Path)) -> Cores {
        require_ptrace();
        self.cores_by_signal(take)
    }

    /// As [`Workload::cores_by`], for a program that goes on with its work.
    pub fn cores_while_running(self, take: impl FnMut(u32, &Path)) -> Cores {
        Workload { waits: false, ..self }.cores_by(take)
    }

    /// As [`Workload::cores_by`], for a `take` that needs no ptrace.
    pub fn cores_by_signal(mut self, mut take: impl FnMut(u32, &Path)) -> Cores {
        let mut child = self.command.spawn().unwrap();
        let (pid, mut input) = (child.id(), child.stdin.take().unwrap());
        let (mut output, mut ended_by_taking) = (String::new(), false);
        for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
            let Some(name) = line.strip_prefix("SNAP ") else {
                output += &(line + "\n");
                continue;
            };
            while self.waits && state_of(pid) != 'S' {
                assert_ne!(state_of(pid), 'Z', "the program ended before its core was taken");
                std::thread::sleep(Duration::from_millis(5));
            }
            fs::write(format!("/proc/{pid}/coredump_filter"), self.filter).unwrap();
            take(pid, &self.folder.path().join(format!("{name}.core")));
            ended_by_taking = state_of(pid) == 'Z' || input.write_all(b"\n").is_err();
        }
        let status = child.wait().unwrap();
        assert!(status.success() || ended_by_taking, "the program failed with {status}:\n{output}");
        Cores { folder: self.folder, output }
    }
}

fn state_of(pid: u32) -> char {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(") ").unwrap().1.chars().next().unwrap()
}

impl Cores {
    pub fn core(&self, name: &str) -> PathBuf {
        self.file(&format!("{name}.core"))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What the program printed after `key` and a space.
    pub fn said(&self, key: &str) -> &str {
        let value = self.output.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("the program did not say {key}:\n{}", self.output))
    }
}
