//! Binaries and debug files: found where they are, and never taken from another build.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread};

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::*;

const FIELD: &str = "settings.limits[1].names[2]";

struct Subject(Cores);

impl Subject {
    fn new(flags: &[&str]) -> Subject {
        Subject(Workload::compile("cpp/statics.c", flags).cores())
    }

    fn program(&self) -> PathBuf {
        self.0.file("program")
    }

    /// Runs a tool in the program's folder, and returns what it prints.
    fn run(&self, line: &str) -> String {
        let words: Vec<_> = line.split(' ').collect();
        let outcome = Outcome::of(
            Command::new(tool(words[0])).args(&words[1..]).current_dir(self.0.file("")),
        );
        assert_eq!(outcome.status, 0, "{outcome:?}");
        outcome.stdout
    }

    fn build_id(&self) -> String {
        let notes = self.run("readelf -n program");
        require(notes.contains("Build ID: "), "a compiler that gives programs a build id");
        notes.split_once("Build ID: ").unwrap().1.lines().next().unwrap().into()
    }

    /// The path to the held block, and the warnings.
    fn ask(&self, configure: impl FnOnce(&mut Command) -> &mut Command) -> (String, String) {
        let mut command = Command::new(HEAPCORE);
        command.env_clear().arg(self.0.core("statics")).args(["--json", "-c"]);
        let outcome = Outcome::of(configure(command.arg(format!("path {}", self.0.said("held")))));
        assert_eq!(outcome.status, 0, "{outcome:?}");
        (outcome.json()["path"].as_str().unwrap().into(), outcome.stderr)
    }

    fn path(&self) -> String {
        self.ask(|command| command).0
    }

    /// What `describe modules` says of the program's file. It never warns.
    fn file_status(&self) -> serde_json::Value {
        let outcome = heapcore(&[&self.0.core("statics"), &"--json", &"-c", &"describe modules"]);
        assert_eq!(outcome.stderr, "");
        let modules = outcome.json()["modules"].as_array().unwrap().clone();
        let program =
            modules.iter().find(|module| module["path"].as_str() == self.program().to_str());
        program.unwrap()["file"].clone()
    }

    fn path_with_sysroot(&self) -> String {
        self.ask(|command| command.arg("--sysroot").arg(self.0.file("root"))).0
    }

    fn assert_unnamed(&self, warning: &str) {
        let (path, warnings) = self.ask(|command| command);
        assert!(path.starts_with("program+0x") && warnings.contains(warning), "{path}\n{warnings}");
    }

    /// Moves a file of the folder to `place` below the sysroot.
    fn install(&self, name: &str, place: &Path) {
        let target = self.0.file("root").join(place.strip_prefix("/").unwrap_or(place));
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::rename(self.0.file(name), target).unwrap();
    }

    fn replace_with_another_build(&self, flags: &[&str]) {
        let flags = [flags, &["-DVARIABLE=impostor", "-DLARGER"]].concat();
        let other = Workload::compile("cpp/statics.c", &flags);
        fs::copy(other.command.get_program(), self.program()).unwrap();
    }
}

#[apply(trial)]
fn fields_come_from_every_kind_of_dwarf() {
    for flags in [
        &["-gdwarf-4", "-no-pie"][..],
        &["-gdwarf-5", "-gz=zlib"],
        &["-g", "-gz=zlib-gnu"],
        &["-g", "-flto"],
    ] {
        let subject = Subject::new(flags);
        assert_eq!(subject.ask(|command| command), (FIELD.into(), String::new()), "{flags:?}");
    }
}

#[apply(trial)]
fn a_stripped_program_gets_its_names_from_its_debug_file() {
    let subject = Subject::new(&["-g"]);
    let id = subject.build_id();
    require(subject.run("objcopy --help").contains("zstd"), "an objcopy with zstd");
    subject.run("objcopy --only-keep-debug --compress-debug-sections=zstd program aside");
    subject.run("strip --strip-debug program");
    assert_eq!(subject.path(), "settings");
    subject.run("strip program");
    subject
        .assert_unnamed(&format!("no symbols in {} (build-id {id})", subject.program().display()));

    subject.run("objcopy --add-gnu-debuglink=aside program");
    assert_eq!(subject.path(), FIELD);

    let by_id = format!("usr/lib/debug/.build-id/{}/{}.debug", &id[..2], &id[2..]);
    subject.install("aside", by_id.as_ref());
    fs::remove_file(subject.program()).unwrap();
    assert_eq!(subject.path_with_sysroot(), FIELD);
}

#[apply(trial)]
fn a_stripped_program_gets_its_names_from_its_mini_debug_info() {
    let subject = Subject::new(&[]);
    subject.run("objcopy --only-keep-debug program mini");
    subject.run("strip program");
    subject.assert_unnamed("no symbols in");
    assert_eq!(subject.file_status()["symbols"], false);
    subject.run("xz mini");
    subject.run("objcopy --add-section .gnu_debugdata=mini.xz program");
    assert_eq!(subject.file_status()["symbols"], true);
    assert_eq!(subject.path(), "settings");
}

#[apply(trial)]
fn types_that_dwz_moved_to_a_shared_file_are_followed() {
    let subject = Subject::new(&["-g"]);
    fs::copy(subject.program(), subject.0.file("twin")).unwrap();
    subject.run("dwz -m shared program twin");
    assert_eq!(subject.path(), FIELD);
    fs::remove_file(subject.0.file("shared")).unwrap();
    assert_eq!(subject.path(), "settings");
}

#[apply(trial)]
fn a_core_from_another_machine_takes_only_its_own_build() {
    let subject = Subject::new(&["-g"]);
    subject.install("program", &subject.program());
    subject.assert_unnamed("cannot find");
    assert_eq!(subject.file_status()["status"], "missing");
    assert_eq!(subject.path_with_sysroot(), FIELD);

    subject.replace_with_another_build(&["-g"]);
    subject.assert_unnamed("another build");
    assert_eq!(subject.file_status()["status"], "other build");
    assert_eq!(subject.path_with_sysroot(), FIELD);

    fs::write(subject.program(), b"\x7fELF\x02\x01\x01 and no more").unwrap();
    subject.assert_unnamed("cannot find");
    // Opening a pipe would wait for ever.
    fs::remove_file(subject.program()).unwrap();
    subject.run("mkfifo program");
    subject.assert_unnamed("cannot find");
}

#[apply(trial)]
fn without_a_build_id_the_cores_bytes_decide() {
    let flags = ["-g", "-Wl,--build-id=none"];
    let subject = Subject::new(&flags);
    let (path, warnings) = subject.ask(|command| command);
    assert_eq!((path.as_str(), warnings.as_str()), (FIELD, ""));
    assert_eq!(subject.file_status()["status"], "unchecked");
    assert!(text(&subject.0.core("statics"), "describe modules").contains("program, unchecked"));
    subject.replace_with_another_build(&flags);
    subject.assert_unnamed("another build");
}

#[apply(trial)]
fn a_symdefs_file_from_gdb_names_variables() {
    let subject = Subject::new(&["-no-pie"]);
    let symbols = subject.run("nm program");
    let line = symbols.lines().find(|line| line.ends_with(" settings")).unwrap();
    let field = hex(&line[..16]) + 72;
    let script = format!("printf \"ANCHOR {field:x}\\n\"\ninfo symbol {field:#x}\n");
    fs::write(subject.0.file("requests"), script).unwrap();
    let answers = subject.run("gdb -nx -batch -x requests program");
    fs::write(subject.0.file("statics.core.symdefs"), answers).unwrap();
    fs::remove_file(subject.program()).unwrap();
    assert_eq!(subject.path(), "settings");
}

#[apply(trial)]
fn a_damaged_binary_costs_names_and_nothing_else() {
    let subject = Subject::new(&["-g"]);
    let intact = fs::read(subject.program()).unwrap();
    let used: Vec<usize> = (0..intact.len()).filter(|at| intact[*at] != 0).collect();
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut paths = BTreeSet::new();
    for _ in 0..40 {
        let mut damaged = intact.clone();
        for _ in 0..25 {
            damaged[used[random.next_u32() as usize % used.len()]] = random.next_u32() as u8;
        }
        fs::write(subject.program(), damaged).unwrap();
        let (core, path) = (subject.0.core("statics"), format!("path {}", subject.0.said("held")));
        let outcome = heapcore(&[&core, &"-c", &path, &"-c", &"describe threads"]);
        assert_eq!(outcome.status, 0, "{outcome:?}");
        paths.insert(outcome.stdout.contains(FIELD));
    }
    assert_eq!(paths.len(), 2, "some damage should reach the names, and some should not");
}

/// A server on loopback that has one file, at `route`, for those who send `headers`.
/// Returns its URL.
fn serve(route: String, headers: &'static [&str], file: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let is_known = request[0].split(' ').nth(1) == Some(&route)
                && headers.iter().all(|header| request.contains(&header.to_string()));
            let (status, body) =
                if is_known { ("200 OK", &file[..]) } else { ("404 Not Found", &[][..]) };
            let head = format!(
                "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            );
            client.write_all(&[head.as_bytes(), body].concat()).unwrap();
        }
    });
    url
}

#[apply(trial)]
fn debuginfod_is_used_when_asked_for_and_its_files_are_checked() {
    let subject = Subject::new(&["-g"]);
    let id = subject.build_id();
    let serve_program =
        || serve(format!("/buildid/{id}/debuginfo"), &[], fs::read(subject.program()).unwrap());
    let right = serve_program();
    subject.replace_with_another_build(&["-g"]);
    let wrong = serve_program();
    let cache = subject.0.file("cache");
    let with_servers = |command: &mut Command, urls: &str| {
        command.env("DEBUGINFOD_URLS", urls).env("DEBUGINFOD_CACHE_PATH", &cache);
    };
    let ask = |urls: &str| {
        subject.ask(|command| {
            with_servers(command, urls);
            command.arg("--debuginfod")
        })
    };

    let (path, warnings) = ask(&wrong);
    assert!(
        path.starts_with("program+0x") && warnings.contains("it sent a file of another build"),
        "{warnings}"
    );
    assert_eq!(ask(&format!("{wrong} {right}/")).0, FIELD);
    assert_eq!(ask(&wrong), (FIELD.into(), ask(&right).1), "the cache answers");
    let unasked = subject.ask(|command| {
        with_servers(command, &right);
        command
    });
    assert!(unasked.0.starts_with("program+0x"));
}

/// The path and the warnings, with the program gone and these variables set.
fn ask_debuginfod(subject: &Subject, variables: &[(&str, &str)]) -> (String, String) {
    subject.ask(|command| {
        command.env("DEBUGINFOD_CACHE_PATH", subject.0.file("cache"));
        command.envs(variables.iter().copied()).arg("--debuginfod")
    })
}

#[apply(trial)]
fn a_folder_serves_as_debuginfod() {
    let subject = Subject::new(&["-g"]);
    subject
        .install("program", format!("my files/buildid/{}/debuginfo", subject.build_id()).as_ref());
    let root = subject.0.file("root").display().to_string().replace(' ', "%20");
    let ask = |urls: String| ask_debuginfod(&subject, &[("DEBUGINFOD_URLS", &urls)]);
    assert_eq!(ask(format!("file://{root} file://{root}/my%20files/")).0, FIELD);
    assert_eq!(ask(format!("file://localhost{root}/my%20files")).0, FIELD);
    let (path, warnings) = ask(format!("file://{root}/absent"));
    assert!(path != FIELD && warnings.contains("/absent: io: No such file"), "{warnings}");
}

#[apply(trial)]
fn debuginfod_gets_the_headers_of_a_file() {
    let subject = Subject::new(&["-g"]);
    let route = format!("/buildid/{}/debuginfo", subject.build_id());
    let wanted = &["authorization: Bearer a:b", "x-team: heap"];
    let url = serve(route, wanted, fs::read(subject.program()).unwrap());
    fs::remove_file(subject.program()).unwrap();
    let file = subject.0.file("headers");
    let variables =
        [("DEBUGINFOD_URLS", &*url), ("DEBUGINFOD_HEADERS_FILE", file.to_str().unwrap())];
    let (path, warnings) = ask_debuginfod(&subject, &variables);
    assert!(
        path != FIELD && warnings.contains("cannot read DEBUGINFOD_HEADERS_FILE"),
        "{warnings}"
    );

    fs::write(&file, "Authorization: Bearer a:b\r\n\nhunter2\nX-Team:heap").unwrap();
    let (path, warnings) = ask_debuginfod(&subject, &variables);
    assert_eq!(path, FIELD);
    assert!(warnings.contains("line 3 of") && !warnings.contains("hunter2"), "{warnings}");
}

#[apply(trial)]
fn a_stripped_interpreter_gets_no_warning() {
    for (name, is_warned) in [("node", false), ("python3.12", false), ("node_exporter", true)] {
        let built = Workload::compile("cpp/statics.c", &["-s", "-Wl,--build-id"]);
        let program = Path::new(built.command.get_program()).with_file_name(name);
        fs::rename(built.command.get_program(), &program).unwrap();
        let (_, warnings) = Subject(Workload::new(program).cores()).ask(|command| command);
        assert_eq!(warnings.contains("no symbols in"), is_warned, "{name}: {warnings}");
    }
}

#[apply(trial)]
fn an_https_server_needs_a_trusted_certificate() {
    let (subject, openssl) = (Subject::new(&["-g"]), tool("openssl"));
    let id = subject.build_id();
    let site = subject.0.file("site");
    fs::create_dir_all(site.join(format!("buildid/{id}"))).unwrap();
    // This server never answers 404, so it has whatever is asked for.
    for artifact in ["executable", "debuginfo"] {
        fs::copy(subject.program(), site.join(format!("buildid/{id}/{artifact}"))).unwrap();
    }
    subject.replace_with_another_build(&["-g"]);
    let openssl = |arguments: &str| {
        let mut command = Command::new(&openssl);
        command.args(arguments.split_whitespace()).current_dir(&site).stderr(Stdio::null());
        command.stdout(Stdio::piped()).spawn().unwrap()
    };
    for name in ["server", "stranger"] {
        let mut request = openssl(&format!(
            "req -x509 -newkey ed25519 -nodes -keyout {name}.key -out {name}.pem -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        ));
        assert!(request.wait().unwrap().success());
    }
    let mut server = openssl("s_server -WWW -accept 127.0.0.1:0 -key server.key -cert server.pem");
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let url = lines.find_map(|line| Some(format!("https://{}", line.strip_prefix("ACCEPT ")?)));
    let [refused, trusted] = ["stranger.pem", "server.pem"].map(|authority| {
        subject.ask(|command| {
            command.env("DEBUGINFOD_URLS", url.as_ref().unwrap()).arg("--debuginfod");
            command.env("DEBUGINFOD_CACHE_PATH", site.join("cache"));
            command.env("SSL_CERT_FILE", site.join(authority)).env_remove("SSL_CERT_DIR")
        })
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(
        refused.0.starts_with("program+0x") && refused.1.contains("certificate"),
        "{refused:?}"
    );
    assert_eq!(trusted.0, FIELD, "{trusted:?}");
}
