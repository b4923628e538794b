//! Builds and runs fixture programs on other libcs and processors, from the toolbox's sysroots.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions};

use crate::ledger::{Ledger, Recorder, WRAP_FLAGS};
use crate::support::{Cores, Workload, fixture, require_unlimited_cores, tool, toolbox};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Dynamic,
    Static,
    StaticPie,
}

/// What runs an aarch64 program, and with which size of pages.
#[derive(Clone, Copy)]
pub enum Machine {
    Host,
    QemuUser { page_size: &'static str },
    Kernel { folder: &'static str },
}

pub struct Platform {
    root: PathBuf,
    triplet: &'static str,
    compiler: &'static str,
    loader: &'static str,
    flags: Vec<String>,
    pub machine: Machine,
}

/// A core with its truth.
pub struct Sample {
    pub core: PathBuf,
    pub ledger: Ledger,
    pub output: String,
    _folder: Box<dyn std::any::Any>,
}

impl Sample {
    pub fn of(cores: Cores, ledger: Ledger, name: &str) -> Sample {
        Sample {
            core: cores.core(name),
            ledger,
            output: cores.output.clone(),
            _folder: Box::new(cores),
        }
    }

    pub fn said(&self, key: &str) -> Option<&str> {
        self.output.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '))
    }
}

impl Platform {
    /// `sysroot` is a name such as `bookworm-i386`.
    pub fn new(sysroot: &str) -> Platform {
        let root = toolbox(&format!("sysroot/{sysroot}")).canonicalize().unwrap();
        let (triplet, compiler, loader, machine) = match sysroot.rsplit('-').next().unwrap() {
            "amd64" => ("x86_64-linux-gnu", "cc", "ld-linux-x86-64.so.2", Machine::Host),
            "i386" => ("i386-linux-gnu", "cc", "ld-linux.so.2", Machine::Host),
            _ => {
                let machine = Machine::QemuUser { page_size: "4096" };
                ("aarch64-linux-gnu", "aarch64-linux-gnu-gcc", "ld-linux-aarch64.so.1", machine)
            }
        };
        let mut platform = Platform { root, triplet, compiler, loader, flags: Vec::new(), machine };
        let (root, headers) = (platform.root.display(), toolbox("kernel-headers/usr/include"));
        let mut flags =
            vec![format!("--sysroot={root}"), "-static-libgcc".into(), "-fno-builtin".into()];
        for folder in [platform.root.join("usr/include"), headers] {
            let folders = [folder.join(triplet), folder];
            flags.extend(folders.map(|folder| format!("-isystem{}", folder.display())));
        }
        for folder in platform.libraries() {
            flags.extend(["-B", "-L"].map(|flag| format!("{flag}{}", folder.display())));
        }
        if triplet.starts_with("i386") {
            let runtime = toolbox("gcc-i386/usr/lib/gcc/x86_64-linux-gnu/12/32");
            flags.extend(["-m32".into(), format!("-B{}", runtime.display())]);
        }
        platform.flags = flags;
        platform
    }

    pub fn on(self, machine: Machine) -> Platform {
        Platform { machine, ..self }
    }

    fn libraries(&self) -> Vec<PathBuf> {
        let folders = [&format!("usr/lib/{}", self.triplet), "lib64", "usr/lib64"];
        folders.map(|folder| self.root.join(folder)).into_iter().filter(|at| at.exists()).collect()
    }

    fn library_path(&self) -> String {
        std::env::join_paths(self.libraries()).unwrap().into_string().unwrap()
    }

    fn loader(&self) -> PathBuf {
        let places = self.libraries().into_iter().map(|folder| folder.join(self.loader));
        places.into_iter().find(|loader| loader.exists()).expect("the sysroot has no loader")
    }

    /// A stripped program with the ledger linked in, or preloaded when it runs.
    pub fn compile(&self, source: &str, link: Link) -> Workload {
        let own = match link {
            Link::Dynamic => vec![
                format!("-Wl,--dynamic-linker={}", self.loader().display()),
                format!("-Wl,--disable-new-dtags,-rpath={}", self.library_path()),
                // The oldest sysroots lack the start files for anything else.
                if self.root.join("usr/lib64/crt1.o").exists() { "-no-pie" } else { "-pie" }.into(),
            ],
            Link::Static | Link::StaticPie => {
                let kind = if link == Link::Static { "-static" } else { "-static-pie" };
                let ledger = fixture("native/ledger.c").display().to_string();
                [kind, &ledger].into_iter().chain(WRAP_FLAGS).map(str::to_owned).collect()
            }
        };
        // Debian 12's usual linker makes broken i386 programs from newer libcs. gold does not.
        let linker = (self.triplet.starts_with("i386") && link != Link::StaticPie)
            .then_some("-fuse-ld=gold");
        let flags: Vec<&str> =
            self.flags.iter().chain(&own).map(String::as_str).chain(linker).chain(["-s"]).collect();
        Workload::compile_with(self.compiler, source, &flags)
    }

    /// The sysroot's CPython on a script of the fixtures. Only qemu finds its loader unaided.
    pub fn python(&self, version: &str, script: &str) -> Workload {
        let python = self.root.join(format!("usr/bin/python{version}"));
        let workload = match self.machine {
            Machine::QemuUser { .. } => Workload::new(python),
            _ => Workload::new(self.loader()).args([python]),
        };
        let workload = workload.args(["-S", "-B"]).args([fixture(script)]);
        workload.env("PYTHONHOME", self.root.join("usr"))
    }

    /// Runs the workload under the ledger until it asks for the core `name`, and has that dumped.
    pub fn sample(&self, mut workload: Workload, name: &str) -> Sample {
        let flags: Vec<&str> = self.flags.iter().map(String::as_str).collect();
        let recorder = Recorder::build_with(self.compiler, &flags);
        workload = recorder.attach(workload, None).env("LD_LIBRARY_PATH", self.library_path());
        let cores = match self.machine {
            Machine::Host => workload.kernel_core(),
            Machine::QemuUser { page_size } => {
                require_unlimited_cores();
                let mut qemu = Command::new(tool("qemu-aarch64"));
                qemu.args(["-p", page_size, "-L"]).arg(&self.root);
                qemu.args(settings(&workload.command).flat_map(|setting| ["-E".into(), setting]));
                wrap(&mut workload.command, qemu);
                workload.cores_by_signal(abort_qemu)
            }
            Machine::Kernel { folder } => return self.boot(workload, folder, &recorder.library()),
        };
        let ledger = Ledger::of(&cores);
        Sample::of(cores, ledger, name)
    }

    fn boot(&self, mut workload: Workload, kernel: &str, recorder: &Path) -> Sample {
        let mut boot = Command::new(fixture("native/boot_arm64.sh"));
        boot.args([toolbox("qemu/usr/bin/qemu-system-aarch64"), toolbox(kernel)]);
        boot.args([&self.root, recorder, &fixture("python")]).arg(workload.command.get_program());
        boot.args(["--", "env", "-i"]).args(settings(&workload.command));
        wrap(&mut workload.command, boot);
        assert!(workload.command.status().unwrap().success(), "the machine left no core");
        let folder = workload.command.get_current_dir().unwrap().to_owned();
        let output = fs::read_to_string(folder.join("output")).unwrap();
        let ledger = Ledger::read(&folder.join("ledger"));
        Sample { core: folder.join("core"), ledger, output, _folder: Box::new(workload) }
    }
}

/// The command's environment, as `NAME=value`.
fn settings(command: &Command) -> impl Iterator<Item = OsString> {
    command.get_envs().filter_map(|(name, value)| Some([name, value?].join(OsStr::new("="))))
}

/// Makes `command` the last arguments of `wrapper`.
fn wrap(command: &mut Command, mut wrapper: Command) {
    wrapper.arg(command.get_program()).args(command.get_args());
    wrapper.current_dir(command.get_current_dir().unwrap());
    wrapper.stdin(Stdio::piped()).stdout(Stdio::piped());
    *command = wrapper;
}

/// qemu writes the guest's core itself, under a name of its own.
fn abort_qemu(pid: u32, core: &Path) {
    fs::write(format!("/proc/{pid}/coredump_filter"), "0").unwrap();
    let qemu = Pid::from_raw(pid as i32).unwrap();
    let maximum = process::getrlimit(Resource::Core).maximum;
    process::prlimit(Some(qemu), Resource::Core, Rlimit { current: maximum, maximum }).unwrap();
    process::kill_process(qemu, Signal::ABORT).unwrap();
    process::waitid(WaitId::Pid(qemu), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
    let mut files = fs::read_dir(core.parent().unwrap()).unwrap().map(Result::unwrap);
    let dumped = files.find(|file| file.file_name().to_string_lossy().starts_with("qemu_"));
    fs::rename(dumped.expect("qemu dumped no core").path(), core).unwrap();
}
