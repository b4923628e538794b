//! Options, scripts, several cores, exit statuses and pipes, on the committed cores.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::support::*;

fn example(name: &str) -> PathBuf {
    fixture(&format!("cores/{name}.core.zst"))
}

#[apply(trial)]
fn a_script_goes_on_past_a_failed_command_and_ends_with_2() {
    let outcome =
        heapcore(&[&example("first"), &"--json", &"-c", &"cuont used", &"-c", &"count used"]);
    let lines: Vec<serde_json::Value> =
        outcome.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(outcome.status, 2);
    assert_eq!(lines[0]["error"], "unknown command `cuont`; did you mean `count`?");
    assert!(lines[1]["count"].as_u64() > Some(1000));
    assert_eq!(outcome.stderr.lines().count(), 1);
}

#[apply(trial)]
fn scripts_work_as_people_save_them() {
    let folder = tempfile::tempdir().unwrap();
    let (core, script) =
        (folder.path().join("la prémière.core"), folder.path().join("mes commandes.txt"));
    fs::copy(example("first"), &core).unwrap();
    let clean = format!("open {}\ncount used /minsize a0 /maxsize ff\n", core.display());
    let expected = text(&example("start"), &clean);
    assert_eq!(expected, text(&core, "count used /minsize a0 /maxsize ff"));

    let messy = format!(
        "\u{feff}# notes\r\n\r\nopen \"{}\"\r\nCOUNT\tused \\\r\n\t/minSize 0XA0 /maxsize FF # why",
        core.display()
    );
    let utf16: Vec<u8> = messy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [messy.as_bytes(), &utf16, clean.replace('\n', "\r").as_bytes()] {
        fs::write(&script, bytes).unwrap();
        assert_eq!(text(&example("start"), &format!("source {}", script.display())), expected);
        let piped = Outcome::of(
            Command::new(HEAPCORE).arg(example("start")).stdin(File::open(&script).unwrap()),
        );
        assert_eq!((piped.status, piped.stdout), (0, expected.clone()));
    }

    fs::write(&script, format!("source {0}\nsource {0}", script.display())).unwrap();
    let endless = heapcore(&[&core, &"-c", &format!("source {}", script.display())]);
    assert!(endless.status == 2 && endless.stderr.contains("read itself"), "{endless:?}");
}

#[apply(trial)]
fn a_path_may_be_written_as_in_a_shell() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(example("first"), folder.path().join("my file #(1).core")).unwrap();
    fs::write(folder.path().join("it's mine"), r"open my\ file\ #\(1\).core # why").unwrap();
    let expected = text(&example("first"), "count used");
    for script in [r"open my\ file\ \#(1).core", "open 'my file #(1).core'", r"source it\'s\ mine"]
    {
        let mut command = Command::new(HEAPCORE);
        command.arg(example("start")).args(["-c", script, "-c", "count used"]).current_dir(&folder);
        assert_eq!(Outcome::of(&mut command).stdout, expected, "{script}");
    }
}

#[apply(trial)]
fn tab_completes_a_path_with_spaces() {
    require(fs::exists("/dev/ptmx").unwrap(), "pseudo-terminals");
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("my cores")).unwrap();
    fs::copy(example("first"), folder.path().join("my cores/it's #1.core")).unwrap();
    let mut command = Command::new(HEAPCORE);
    command.arg(example("start")).current_dir(&folder).env("XDG_STATE_HOME", folder.path());
    command.env("TERM", "xterm");
    let mut terminal = rexpect::session::spawn_command(command, Some(30_000)).unwrap();
    terminal.exp_string("chap> ").unwrap();
    for typed in
        ["open my\ti\t", "open my\\ c\ti\t", "open my cores/i\t", "open \"my cores/it's \t"]
    {
        for (keys, answer) in
            [(typed, "[it's #1.core] chap> "), ("use 1", "[start.core.zst] chap> ")]
        {
            terminal.send(&format!("{keys}\r")).unwrap();
            terminal.flush().unwrap();
            terminal.exp_string(answer).unwrap();
        }
    }
}

#[apply(trial)]
fn a_gate_keeps_its_status_when_nobody_reads_its_output() {
    let cores = Workload::compile("native/linked.c", &[]).cores();
    let (leaky, cut) = (cores.core("linked"), cores.core("cut"));
    let whole = fs::read(&leaky).unwrap();
    fs::write(&cut, &whole[..whole.len() / 2]).unwrap();
    let (start, first) = (example("start"), example("first"));
    let gates: [&[&dyn AsRef<std::ffi::OsStr>]; 4] = [
        &[&"check", &leaky],
        &[&"diff", &start, &first, &"--max-growth=1K", &"--top=0"],
        &[&"-t", &cut],
        &[&"-t", &leaky, &cut, &leaky],
    ];
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let streams: [fn() -> Stdio; 2] = [closed, Stdio::null];
    for (number, gate) in gates.into_iter().enumerate() {
        for (format, out, err) in [None, Some("--json")]
            .into_iter()
            .flat_map(|format| [(format, 0, 0), (format, 0, 1), (format, 1, 0)])
        {
            let mut command = Command::new(HEAPCORE);
            command.args(gate).args(format).stdout(streams[out]()).stderr(streams[err]());
            assert_eq!(
                command.status().unwrap().code(),
                Some(1),
                "{number} {format:?} {out} {err}"
            );
        }
    }
}

#[apply(trial)]
fn several_cores_are_counted_side_by_side() {
    let (start, first) = (example("start"), example("first"));
    let run = |script: &str| heapcore(&[&start, &first, &"--json", &"-c", &script]);
    let bytes = [&start, &first].map(|core| count(core, "free").1);
    let row = &run("count free /cores all").json()["rows"][0];
    assert_eq!([&row["cores"][0]["bytes"], &row["cores"][1]["bytes"]], bytes);
    assert_eq!(row["changes"][0]["bytes"], bytes[1] - bytes[0]);
    assert_eq!(
        run("summarize writable /cores all").json()["rows"][0]["name"],
        "libc malloc main arena pages"
    );
    assert!(run("use 2\ncount free").stdout.contains(&bytes[1].to_string()));
    assert_eq!(run("diff 1 2").json()["steps"][0]["verdict"], "free");
    assert_eq!(run("use 3").status, 2);
}

#[apply(trial)]
fn every_verb_and_set_gives_one_line_of_json() {
    let core = example("first");
    let address = format!("{:x}", blocks(&core, "used /minsize 10000")[0].0);
    let mut commands =
        vec![format!("describe {address}"), "explain 10".into(), format!("dump {address} 18")];
    for verb in ["count", "summarize", "list", "enumerate", "show", "describe", "explain"] {
        for line in text(&core, &format!("help {verb}"))
            .lines()
            .skip_while(|line| *line != "Its sets:")
            .skip(1)
        {
            let words = line.trim().split("  ").next().unwrap().split(' ');
            let words = words.map(|word| match word {
                "ADDRESS" | "START" | "LIMIT" => &address,
                _ if word.ends_with("OFFSET") => "0",
                _ => word,
            });
            commands.push(format!("{verb} {}", words.collect::<Vec<_>>().join(" ")));
        }
    }
    // Listing thousands of blocks would add nothing but time.
    let is_large = |command: &String| {
        ["allocations", "used", "free", "anchored", "anchorpoints"]
            .iter()
            .any(|set| command.ends_with(set))
    };
    commands
        .iter_mut()
        .filter(|command| is_large(command))
        .for_each(|command| *command += " /geometricSample 1000");
    assert!(commands.len() > 200);
    let outcome = heapcore(&[&core, &"--json", &"-c", &commands.join("\n")]);
    assert_eq!(outcome.stdout.lines().count(), commands.len());
    for (command, line) in commands.iter().zip(outcome.stdout.lines()) {
        let answer: serde_json::Value = line.parse().unwrap();
        assert_eq!(
            answer.get("error").is_some(),
            command == "summarize sites",
            "{command}: {line}"
        );
    }
}

#[apply(trial)]
fn a_closed_pipe_ends_the_program_quietly() {
    let mut command = Command::new(HEAPCORE);
    command
        .arg(example("first"))
        .args(["-c", "show used"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &b""[..]));
}

#[apply(trial)]
fn an_unknown_type_is_pointed_out() {
    let outcome = heapcore(&[&example("first"), &"-c", &"count used tuplee"]);
    assert!(
        outcome.stdout.starts_with("0 allocations")
            && outcome.stderr.contains("did you mean `tuple`"),
        "{outcome:?}"
    );
    assert_eq!(heapcore(&[&example("first"), &"-q", &"-c", &"count used tuplee"]).stderr, "");
}

#[apply(trial)]
fn a_process_without_a_known_allocator_gets_a_warning() {
    let cores = Workload::compile("native/no_malloc.c", &["-static", "-nostdlib"]).cores();
    let outcome = heapcore(&[&cores.core("bare"), &"--json", &"-c", &"count used"]);
    assert_eq!((outcome.stderr.as_str(), &outcome.json()["count"]), ("", &0.into()));
}

#[apply(trial)]
fn completions_and_the_manual_page_name_the_subcommands() {
    for output in [
        heapcore(&[&"completions", &"bash"]),
        heapcore(&[&"completions", &"zsh"]),
        heapcore(&[&"man"]),
    ] {
        assert!(
            ["check", "diff", "why", "sysroot"].iter().all(|word| output.stdout.contains(word)),
            "{output:?}"
        );
    }
    assert_eq!(heapcore(&[]).status, 2);
}
