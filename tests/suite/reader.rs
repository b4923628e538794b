//! Cores of every kind that the reader must make sense of.

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use goblin::elf::ProgramHeader;
use goblin::elf::note::NT_FILE;
use goblin::elf::program_header::{PT_LOAD, PT_NOTE};

use crate::damage_plan::program_headers;
use crate::support::*;

// In a 64-bit ELF header.
const E_PHOFF: usize = 32;
const E_SHOFF: usize = 40;
const E_PHNUM: usize = 56;

fn subject(flags: &[&str]) -> Workload {
    Workload::compile("native/subject.c", flags).env("MALLOC_ARENA_MAX", "1")
}

fn put(bytes: &mut [u8], offset: usize, field: &[u8]) {
    bytes[offset..][..field.len()].copy_from_slice(field);
}

fn note_segment(core: &[u8]) -> ProgramHeader {
    program_headers(core).into_iter().find(|segment| segment.p_type == PT_NOTE).unwrap()
}

/// Gives `NT_FILE` an unknown type, which makes a core like those before Linux 3.7.
fn without_file_note(core: &Path) {
    let mut bytes = fs::read(core).unwrap();
    let notes = note_segment(&bytes).file_range();
    let header = [&NT_FILE.to_le_bytes()[..], b"CORE"].concat();
    let at = notes.start + memchr::memmem::find(&bytes[notes], &header).unwrap();
    bytes[at] = 0;
    fs::write(core, bytes).unwrap();
}

/// The same core with other program headers, at its end, and their count in a section header.
fn with_segments(core: &[u8], segments: &[ProgramHeader]) -> Vec<u8> {
    let mut bytes = core.to_vec();
    let (section, table) = (bytes.len(), bytes.len() + 64);
    bytes.resize(table, 0);
    put(&mut bytes, section + 44, &(segments.len() as u32).to_le_bytes());
    for s in segments {
        let kind = u64::from(s.p_type) | u64::from(s.p_flags) << 32;
        let fields = [kind, s.p_offset, s.p_vaddr, 0, s.p_filesz, s.p_memsz, 1];
        bytes.extend(fields.iter().flat_map(|field| field.to_le_bytes()));
    }
    put(&mut bytes, E_PHOFF, &table.to_le_bytes());
    put(&mut bytes, E_SHOFF, &section.to_le_bytes());
    put(&mut bytes, E_PHNUM, &u16::MAX.to_le_bytes());
    bytes
}

/// Checks the modules against those that the program found in itself, and returns their names.
fn assert_modules(core: &Path, output: &str) -> Vec<String> {
    let span =
        |line: &str| line.strip_prefix("module ")?.split_once(' ').map(|(a, b)| (hex(a), hex(b)));
    let mut truth: Vec<(u64, u64)> = output.lines().filter_map(span).collect();
    truth.sort();
    let mut modules = json(core, "list modules")["modules"].as_array().unwrap().clone();
    modules.sort_by_key(|module| hex(module["ranges"][0]["address"].as_str().unwrap()));
    assert!(!truth.is_empty() && modules.len() == truth.len(), "{truth:x?}: {modules:#?}");
    for (module, truth) in modules.iter().zip(truth) {
        let ranges = module["ranges"].as_array().unwrap();
        let (first, last) = (&ranges[0], &ranges[ranges.len() - 1]);
        let end = hex(last["address"].as_str().unwrap()) + last["bytes"].as_u64().unwrap();
        assert_eq!((hex(first["address"].as_str().unwrap()), end), truth, "{module}");
    }
    let name = |path: &str| path.rsplit('/').next().unwrap().to_owned();
    modules.iter().map(|module| name(module["path"].as_str().unwrap())).collect()
}

fn warnings(core: &Path) -> String {
    heapcore(&[&core, &"-c", &"count used"]).stderr
}

#[apply(trial)]
fn modules_are_exact_with_and_without_their_headers_and_the_file_note() {
    let linkages: [&[&str]; 5] =
        [&[], &["-no-pie"], &["-Wl,-z,max-page-size=0x200000"], &["-static"], &["-static-pie"]];
    for flags in linkages {
        let is_static = flags.iter().any(|flag| flag.starts_with("-static"));
        for (filter, by_kernel) in [("0x33", false), ("0x33", true), ("0x3", true)] {
            if is_static && filter != "0x33" {
                continue;
            }
            let workload = subject(flags).args(["reader"]).coredump_filter(filter);
            let cores = if by_kernel { workload.kernel_core() } else { workload.cores() };

            let core = cores.core("subject");
            let (names, used) = (assert_modules(&core, &cores.output), count(&core, "used"));
            assert!(names.contains(&"program".into()) && used.0 > 6000, "{flags:?}: {names:?}");
            without_file_note(&core);
            let by_linker = assert_modules(&core, &cores.output);
            assert!(by_linker.contains(&"program".into()), "{flags:?}: {by_linker:?}");
            assert_eq!(by_linker.contains(&"libc.so.6".into()), !is_static);
            assert_eq!((count(&core, "used"), warnings(&core)), (used, String::new()));
        }
    }
}

#[apply(trial)]
fn a_script_is_not_taken_for_its_interpreter() {
    let built = subject(&[]);
    let folder = built.command.get_current_dir().unwrap();
    let script = folder.join("script");
    // Written by another process, lest one of our threads' children hold it open.
    let write = format!("echo '#!{}/program idle' >script", folder.display());
    assert!(
        Command::new("sh").args(["-c", &write]).current_dir(folder).status().unwrap().success()
    );
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let cores = Workload::new(script).env("MALLOC_ARENA_MAX", "1").cores();
    let core = cores.core("subject");
    assert_eq!(assert_modules(&core, &cores.output)[0], "program");
    assert!(text(&core, "cores").contains("program idle /"));
    without_file_note(&core);
    assert_eq!(assert_modules(&core, &cores.output)[0], "program");
}

#[apply(trial)]
fn an_emulators_core_has_neither_file_note_nor_headers() {
    let built = Workload::compile_with("aarch64-linux-gnu-gcc", "native/subject.c", &[]);
    let qemu = tool("qemu-aarch64");
    require_unlimited_cores();
    let folder = built.command.get_current_dir().unwrap();
    let loader = "/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1 --argv0 program";
    for options in ["", "-p 65536", loader] {
        let script = r#"ulimit -c 30000; "$0" -L /usr/aarch64-linux-gnu $1 ./program abort
                        mv qemu_*.core guest"#;
        let mut shell = Command::new(tool("bash"));
        let run = Outcome::of(
            shell.env_clear().args(["-c", script]).arg(&qemu).arg(options).current_dir(folder),
        );
        let core = folder.join("guest");
        let listed = text(&core, "list modules");
        assert!(listed.contains("/program uses") && listed.contains("/libc.so.6 uses"), "{listed}");
        // qemu maps only the used part of a last 64K page.
        if !options.starts_with("-p") {
            assert_modules(&core, &run.stdout);
        }
        let block = hex(run.stdout.lines().next().unwrap().strip_prefix("block ").unwrap());
        assert!(blocks(&core, "used").iter().any(|found| found.0 == block), "{options}");
        assert_eq!(count(&core, "leaked"), (0, 0));
    }
}

#[apply(trial)]
fn segments_are_all_read_whatever_the_header_counts() {
    let cores = subject(&[]).args(["idle"]).cores();
    let (core, edited) = (cores.core("subject"), cores.core("edited"));
    let bytes = fs::read(&core).unwrap();
    let answers = |core| (count(core, "used"), count(core, "leaked"), count(core, "writable"));
    let (truth, segments) = (answers(&core), program_headers(&bytes));

    for wrong in [0, 3, segments.len() - 1, segments.len() + 1, 5000, 0xffff] {
        let mut bytes = bytes.clone();
        put(&mut bytes, E_PHNUM, &(wrong as u16).to_le_bytes());
        fs::write(&edited, bytes).unwrap();
        assert_eq!(answers(&edited), truth, "{wrong}");
        assert!(warnings(&edited).contains(&format!("there are {}", segments.len())), "{wrong}");
    }

    // The process's own segments come after 70,000 others.
    let blank =
        ProgramHeader { p_type: PT_LOAD, p_flags: 0, p_memsz: 0x1000, ..Default::default() };
    let extra = (1..=70_000).map(|page| ProgramHeader { p_vaddr: page << 13, ..blank });
    let mut many = with_segments(&bytes, &extra.chain(segments.clone()).collect::<Vec<_>>());
    for count_field in [u16::MAX, (70_000 + segments.len()) as u16] {
        put(&mut many, E_PHNUM, &count_field.to_le_bytes());
        fs::write(&edited, &many).unwrap();
        assert_eq!((answers(&edited), count(&edited, "inaccessible").0), (truth, 70_000));
    }

    // With the table first, a packed core's size must not be judged from part of it.
    let table = &many[bytes.len() + 64..];
    let mut wrapped = [&many[..64], table, &bytes].concat();
    put(&mut wrapped, E_PHOFF, &64u64.to_le_bytes());
    for entry in wrapped[64..][..table.len()].chunks_mut(56) {
        let offset = u64::from_le_bytes(entry[8..16].try_into().unwrap());
        put(entry, 8, &(offset + 64 + table.len() as u64).to_le_bytes());
    }
    put(&mut wrapped, E_PHNUM, &((70_000 + segments.len()) as u16).to_le_bytes());
    fs::write(&edited, zstd::encode_all(&wrapped[..], 1).unwrap()).unwrap();
    assert_eq!(answers(&edited), truth);
}

#[apply(trial)]
fn a_gcore_that_lost_its_notes_still_gives_its_heap_and_modules() {
    let cores = subject(&[]).args(["idle"]).cores();
    let (core, cut) = (cores.core("subject"), cores.core("cut"));
    let bytes = fs::read(&core).unwrap();
    let notes = note_segment(&bytes).file_range();
    for (len, lost) in
        [(notes.start, "all threads' registers"), (notes.end - 1, "end of the notes")]
    {
        fs::write(&cut, &bytes[..len]).unwrap();
        assert_eq!(heapcore(&[&"-t", &cut]).status, 1);
        let said = warnings(&cut);
        for part in [&len.to_string(), &notes.end.to_string(), lost] {
            assert!(said.contains(part), "{part}: {said}");
        }
        assert_eq!(assert_modules(&cut, &cores.output), assert_modules(&core, &cores.output));
        assert_eq!(count(&cut, "allocations"), count(&core, "allocations"));
        assert!(text(&cut, "summarize writable").contains("main stack"));
    }
    assert_eq!(heapcore(&[&"-t", &core]).status, 0);
}

#[apply(trial)]
fn a_core_cut_at_a_size_limit_says_what_was_lost() {
    let cores = subject(&[]).args(["idle"]).kernel_core();
    let (core, block) = (cores.core("subject"), hex(cores.said("block")));
    let bytes = fs::read(&core).unwrap();
    let holds_block = |s: &ProgramHeader| s.vm_range().contains(&(block as usize));
    let heap = program_headers(&bytes).into_iter().find(holds_block).unwrap();
    let len = heap.p_offset + heap.p_filesz / 2;
    fs::write(&core, &bytes[..len as usize]).unwrap();
    let said = warnings(&core);
    let first_lost = format!("from {:#x} up", heap.p_vaddr + heap.p_filesz / 2);
    for part in [&len.to_string(), &bytes.len().to_string(), &first_lost, "main stack", "libc.so"] {
        assert!(said.contains(part), "{part}: {said}");
    }
    assert!(blocks(&core, "allocations").iter().any(|found| found.0 == block));
}

/// The same core with its memory ordered by size, as under `kernel.core_sort_vma`.
fn sorted_by_size(core: &[u8]) -> Vec<u8> {
    let mut segments = program_headers(core);
    segments.sort_by_key(|segment| (segment.p_type == PT_LOAD, segment.p_filesz));
    let start = with_segments(core, &segments).len();
    let mut contents = Vec::new();
    for segment in &mut segments {
        let bytes = &core[segment.file_range()];
        segment.p_offset = (start + contents.len()) as u64;
        contents.extend(bytes);
    }
    [with_segments(core, &segments), contents].concat()
}

#[apply(trial)]
fn a_cut_core_that_is_sorted_by_size_loses_its_largest_mappings() {
    let cores = subject(&[]).args(["idle"]).cores_by(crate::capture::take);
    let core = cores.core("subject");
    let bytes = fs::read(&core).unwrap();
    let largest = program_headers(&bytes).iter().map(|it| it.p_filesz as usize).max().unwrap();
    let sorted = sorted_by_size(&bytes);
    for (cut, extent) in
        [(largest / 2, "in its largest mapping"), (largest + 100, "largest mapping")]
    {
        fs::write(&core, &sorted[..sorted.len() - cut]).unwrap();
        let said = warnings(&core);
        assert!(said.contains(extent) && !said.contains(" up;"), "{said}");
        assert!(cut > largest || !said.contains("main stack"), "{said}");
    }
}

#[apply(trial)]
fn a_core_without_anonymous_memory_names_the_filter() {
    let filtered =
        |workload: Workload| workload.args(["idle"]).coredump_filter("0x10").kernel_core();
    let cores = filtered(subject(&[]));
    assert!(warnings(&cores.core("subject")).contains("coredump_filter"));
}

#[apply(trial)]
fn the_stated_limits_are_kept() {
    let cores = subject(&[]).args(["idle"]).kernel_core();
    let (bytes, edited) = (fs::read(cores.core("subject")).unwrap(), cores.core("edited"));
    let segments = program_headers(&bytes);
    let assert_refused = |head: &[u8], tail: &[u8], holes: u64, what: &str| {
        const TAIL_AT: u64 = 16 << 20;
        let file = fs::File::create(&edited).unwrap();
        file.write_all_at(head, 0).unwrap();
        file.write_all_at(tail, TAIL_AT).unwrap();
        file.set_len(TAIL_AT + tail.len() as u64 + holes).unwrap();
        let outcome = heapcore(&[&edited, &"-c", &"count used"]);
        assert_eq!((outcome.status, outcome.stderr.lines().count()), (2, 1), "{outcome:?}");
        assert!(
            outcome.stderr.contains(&format!("{what}, which is heapcore's limit")),
            "{outcome:?}"
        );
    };

    let mut endless = with_segments(&bytes, &[]);
    put(&mut endless, bytes.len() + 44, &u32::MAX.to_le_bytes());
    assert_refused(&endless, &[], 1 << 30, "4194304 segments");

    let notes = ProgramHeader { p_offset: 16 << 20, p_filesz: 1 << 30, ..note_segment(&bytes) };
    let head = with_segments(&bytes, &[&[notes][..], &segments[1..]].concat());
    let note =
        |len: u32| [&[5, len, 1].map(u32::to_le_bytes).concat()[..], b"CORE\0\0\0\0"].concat();
    assert_refused(&head, &note(1 << 29), 1 << 30, "bytes in one note");
    let threads = [note(336), vec![0; 336]].concat().repeat((1 << 18) + 1);
    assert_refused(&head, &threads, 0, "262144 threads");

    let whole = ProgramHeader { p_offset: 0, p_filesz: 1 << 24, p_memsz: 1 << 24, ..segments[1] };
    let copies: Vec<_> = (1..100).map(|at| ProgramHeader { p_vaddr: at << 24, ..whole }).collect();
    assert_refused(&with_segments(&bytes, &copies), &[], 0, "bytes that segments share");
}
