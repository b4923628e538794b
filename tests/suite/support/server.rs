//! gunicorn with `tests/fixtures/python/forks/app.py`, on a socket in a folder of its own.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{Workload, fixture, require_ptrace, toolbox};

pub struct Server {
    master: Child,
    /// Not in the build folder, whose path may be too long for a socket.
    folder: TempDir,
    _workload: Workload,
}

impl Server {
    /// With `--preload`. It returns once each worker has answered.
    pub fn start(workers: usize, settings: &[(&str, &str)]) -> Server {
        require_ptrace();
        let path = env::join_paths([toolbox("gunicorn-23.0.0"), fixture("python/forks")]).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let socket = format!("unix:{}", folder.path().join("socket").display());
        let mut workload = Workload::new(toolbox("python/science/bin/python"))
            .args(["-B", "-m", "gunicorn", "--preload", "--log-level", "error", "--timeout", "0"])
            .args(["--workers", &workers.to_string(), "--bind", &socket, "app"])
            .env("PYTHONPATH", path)
            .env("OPENBLAS_NUM_THREADS", "1");
        let command = workload.command.envs(settings.iter().copied());
        let master = command.stdout(Stdio::null()).spawn().unwrap();
        let server = Server { master, folder, _workload: workload };
        server.ask_each("/", workers);
        server
    }

    pub fn pid(&self) -> u32 {
        self.master.id()
    }

    pub fn workers(&self) -> Vec<u32> {
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.pid()));
        children.unwrap().split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    }

    /// The pid of the worker that answered, or `None` if the request failed.
    pub fn get(&self, target: &str) -> Option<u32> {
        let mut stream = UnixStream::connect(self.folder.path().join("socket")).ok()?;
        stream.write_all(format!("GET {target} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
        let mut response = String::new();
        stream.read_to_string(&mut response).ok()?;
        response.contains(" 200 OK").then(|| response.rsplit('\n').next()?.parse().ok())?
    }

    /// Asks, several at a time, until so many workers have answered.
    pub fn ask_each(&self, target: &str, workers: usize) {
        let (started, mut seen) = (Instant::now(), std::collections::BTreeSet::new());
        while seen.len() < workers {
            assert!(started.elapsed() < Duration::from_secs(120), "only {seen:?} answered");
            thread::scope(|scope| {
                let asking: Vec<_> =
                    (0..workers).map(|_| scope.spawn(|| self.get(target))).collect();
                seen.extend(asking.into_iter().filter_map(|it| it.join().unwrap()));
            });
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.master), Signal::INT);
        let _ = self.master.wait();
    }
}

/// A line of `/proc/PID/smaps_rollup`, in bytes.
pub fn rollup(pid: u32, key: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap();
    value.trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
}
