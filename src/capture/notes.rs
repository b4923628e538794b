//! Writes the notes that gdb and heapcore read: threads, the process and its mapped files.

use goblin::elf::note::{NT_FILE, NT_PRPSINFO, NT_PRSTATUS};

use super::procfs::Task;
use super::region::Region;
use super::system::registers;
use super::xsave;
use crate::base::{Addr, Error, Result};
use crate::dump::Arch;
use crate::dump::format::{
    ARGUMENTS_LEN, NAME_LEN, NOTE_OWNER, NT_386_TLS, NT_ARM_TLS, NT_AUXV, NT_PRFPREG, NT_PRXFPREG,
    NT_X86_XSTATE,
};

/// `NT_FILE` counts offsets in this unit.
const FILE_UNIT: u64 = 4096;

/// The notes of the process and of its threads, which take ptrace.
pub fn of_threads(process: Task, threads: &[Task]) -> Result<(Arch, Vec<u8>)> {
    let general = |thread: Task| registers(thread, NT_PRSTATUS).map_err(|_| process.ended());
    let size = general(threads[0])?.len() as u64;
    let arch = Arch::ALL.into_iter().find(|arch| arch.note_layout().registers_len == size);
    let arch = arch.ok_or_else(|| {
        Error::Resource("heapcore captures only x86-64, i386 and aarch64 processes".into())
    })?;
    let mut notes = Vec::new();
    append(&mut notes, "CORE", NT_PRPSINFO, &process_info(arch, process, threads[0])?);
    for thread in threads {
        append(&mut notes, "CORE", NT_PRSTATUS, &thread_status(arch, *thread, &general(*thread)?));
        for &kind in other_register_sets(arch) {
            let set = registers(*thread, kind).ok();
            let set =
                if kind == NT_X86_XSTATE { set.as_deref().and_then(xsave::for_gdb) } else { set };
            if let Some(set) = set {
                append(&mut notes, if kind == NT_PRFPREG { "CORE" } else { "LINUX" }, kind, &set);
            }
        }
    }
    append(&mut notes, "CORE", NT_AUXV, &threads[0].read("auxv")?);
    Ok((arch, notes))
}

/// The same for a fresh fork, which stands in for its parent. Its registers are known only as far as
/// they lead to its stack. `in_stack` is an address below all of that which is of interest.
pub fn of_this_thread(in_stack: Addr) -> Result<(Arch, Vec<u8>)> {
    let arch = match std::env::consts::ARCH {
        "x86_64" => Arch::X86_64,
        "aarch64" => Arch::Aarch64,
        _ => return Err(Error::Resource("only x86-64 and aarch64 can copy themselves".into())),
    };
    // SAFETY: it has no conditions.
    let descriptor = unsafe { libc::pthread_self() } as Addr;
    let [stack_pointer, _] = arch.stack_and_instruction_pointers();
    let value = |name: &&str| match *name {
        "fs_base" => descriptor,
        _ if *name == stack_pointer => in_stack,
        _ => 0,
    };
    let mut general: Vec<u8> =
        arch.register_names().iter().flat_map(|name| value(name).to_le_bytes()).collect();
    general.resize(arch.note_layout().registers_len as usize, 0);
    let (own, mut notes) = (Task(std::process::id()), Vec::new());
    let mut info = process_info(arch, own, own)?;
    put(&mut info, arch.note_layout().pid, &std::os::unix::process::parent_id().to_le_bytes());
    append(&mut notes, "CORE", NT_PRPSINFO, &info);
    append(&mut notes, "CORE", NT_PRSTATUS, &thread_status(arch, own, &general));
    append(&mut notes, "CORE", NT_AUXV, &own.read("auxv")?);
    Ok((arch, notes))
}

/// `own` has the type and the content of each note of heapcore's.
pub fn of_memory(arch: Arch, regions: &[Region], own: [(u32, Option<Vec<u8>>); 2]) -> Vec<u8> {
    let mut notes = Vec::new();
    append(&mut notes, "CORE", NT_FILE, &mapped_files(arch, regions));
    for (kind, content) in own {
        content.inspect(|content| append(&mut notes, NOTE_OWNER, kind, content));
    }
    notes
}

fn other_register_sets(arch: Arch) -> &'static [u32] {
    match arch {
        Arch::X86_64 => &[NT_PRFPREG, NT_X86_XSTATE],
        Arch::I386 => &[NT_PRFPREG, NT_PRXFPREG, NT_X86_XSTATE, NT_386_TLS],
        Arch::Aarch64 => &[NT_PRFPREG, NT_ARM_TLS],
    }
}

fn append(notes: &mut Vec<u8>, owner: &str, kind: u32, content: &[u8]) {
    for field in [owner.len() as u32 + 1, content.len() as u32, kind] {
        notes.extend(field.to_le_bytes());
    }
    notes.extend(owner.bytes());
    notes.resize((notes.len() + 1).next_multiple_of(4), 0);
    notes.extend(content);
    notes.resize(notes.len().next_multiple_of(4), 0);
}

fn put(note: &mut [u8], offset: u64, field: &[u8]) {
    note[offset as usize..][..field.len()].copy_from_slice(field);
}

/// Ids are those that the process knows, as in a core from the kernel.
fn inner_id(task: Task) -> [u8; 4] {
    task.status().inner_id("NSpid").unwrap_or(task.0).to_le_bytes()
}

fn thread_status(arch: Arch, thread: Task, registers: &[u8]) -> Vec<u8> {
    let layout = arch.note_layout();
    // A word for `pr_fpvalid` ends it.
    let mut note = vec![0; (layout.registers + layout.registers_len + arch.word_size()) as usize];
    put(&mut note, layout.tid, &inner_id(thread));
    put(&mut note, layout.registers, registers);
    note
}

fn process_info(arch: Arch, process: Task, live: Task) -> Result<Vec<u8>> {
    let layout = arch.note_layout();
    let mut note = vec![0; (layout.arguments + ARGUMENTS_LEN) as usize];
    let text = |mut bytes: Vec<u8>, room: u64| {
        bytes.truncate(room as usize - 1);
        bytes.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = b' ');
        bytes.trim_ascii_end().to_vec()
    };
    put(&mut note, layout.pid, &inner_id(process));
    put(&mut note, layout.name, &text(process.read("comm")?, NAME_LEN));
    put(&mut note, layout.arguments, &text(live.read("cmdline")?, ARGUMENTS_LEN));
    Ok(note)
}

fn mapped_files(arch: Arch, regions: &[Region]) -> Vec<u8> {
    let files = || regions.iter().filter(|region| region.has_file);
    let entries =
        files().flat_map(|file| [file.span.start, file.span.end, file.file_offset / FILE_UNIT]);
    let words = [files().count() as u64, FILE_UNIT].into_iter().chain(entries);
    let table =
        words.flat_map(|word| word.to_le_bytes().into_iter().take(arch.word_size() as usize));
    table.chain(files().flat_map(|file| file.name.iter().copied().chain([0]))).collect()
}
