//! What the kernel puts on a new process's stack: `argc`, `argv`, `envp` and the auxiliary vector.
//! It stands in for notes that were lost.

use super::auxv::{Auxv, LARGEST_KEY, is_key, is_page_size};
use super::notes::Notes;
use super::{Memory, View};
use crate::base::{Addr, Span};

/// Arguments and environment take at most 6 MiB.
const DEEPEST: u64 = 8 << 20;
const MAX_PATH: u64 = 4096;
/// More arguments than this are not worth reading.
const MAX_ARGUMENTS: u64 = 16;
const MAX_COMMAND: usize = 200;
/// No pointer is this small, so such a word is `argc`.
const SMALLEST_POINTER: u64 = 0x10000;

pub(super) struct Startup {
    auxv: Auxv,
    arguments: Vec<String>,
    /// The path given to `execve`.
    launched: Option<String>,
}

impl Startup {
    pub fn find(memory: &Memory, notes: &Notes) -> Option<Startup> {
        let main_thread = notes.threads.iter().find(|thread| Some(thread.tid) == notes.process.pid);
        let within = [notes.auxv.get(Auxv::RANDOM), main_thread.map(|main| main.stack_pointer)];
        let highest = memory.mappings().iter().rfind(|mapping| mapping.permissions.write);
        let known = within.into_iter().filter_map(|address| memory.mapping_at(address?));
        known.chain(highest).find_map(|stack| Startup::on_stack(memory, stack.span))
    }

    fn on_stack(memory: &Memory, stack: Span) -> Option<Startup> {
        let top = Span::new(stack.end.saturating_sub(DEEPEST), stack.end);
        let stack = memory.view(stack.intersect(top));
        let (start, auxv) = find_auxv(stack)?;
        let text = |at| Some(String::from_utf8_lossy(memory.c_string(at, MAX_PATH)?).into_owned());
        let (count_at, count) =
            downwards(stack, start).find(|(_, word)| (1..SMALLEST_POINTER).contains(word))?;
        let arguments = (1..=count.min(MAX_ARGUMENTS))
            .map_while(|index| text(memory.word_at(count_at, index)?))
            .collect();
        Some(Startup { launched: auxv.get(Auxv::EXECFN).and_then(text), auxv, arguments })
    }

    /// The executable's path. For a script that is its interpreter, to which the kernel passes
    /// the script's path after at most one option.
    pub fn program(&self) -> Option<&str> {
        let launched = self.launched.as_ref();
        let is_script = self.arguments.iter().skip(1).take(2).any(|word| Some(word) == launched);
        launched.filter(|_| !is_script).or(self.arguments.first()).map(String::as_str)
    }

    /// Fills in what the notes lack. gcore's have none of the arguments.
    pub fn complete(self, Notes { process, auxv, .. }: &mut Notes) {
        if process.name.is_empty() {
            let path = self.launched.as_deref().unwrap_or_default();
            process.name = path.rsplit('/').next().unwrap_or_default().to_owned();
        }
        if !process.arguments.contains(' ') && !self.arguments.is_empty() {
            process.arguments = self.arguments.join(" ").chars().take(MAX_COMMAND).collect();
        }
        if auxv.get(Auxv::PHDR).is_none() {
            *auxv = self.auxv;
        }
    }
}

/// The words below `end`, from the highest down.
fn downwards(stack: View<'_>, end: Addr) -> impl Iterator<Item = (Addr, u64)> {
    let addresses = (1..).map(move |index| end.wrapping_sub(index * stack.word_size));
    addresses.map_while(move |address| Some((address, stack.word(address)?)))
}

/// The highest vector, since the program may have copied it to its own frames.
fn find_auxv(stack: View<'_>) -> Option<(Addr, Auxv)> {
    let word = stack.word_size;
    downwards(stack, stack.span().end / word * word).find_map(|(address, key)| {
        if key != Auxv::PAGESZ || !is_page_size(stack.word(address + word)?) {
            return None;
        }
        let keys = downwards(stack, address).skip(1).step_by(2).take(LARGEST_KEY as usize);
        let start = keys.take_while(|(_, key)| is_key(*key)).last().map_or(address, |key| key.0);
        let auxv = Auxv::parse(stack.clip(Span::new(start, Addr::MAX)));
        (auxv.get(Auxv::PHDR).is_some() && auxv.get(Auxv::BASE).is_some()).then_some((start, auxv))
    })
}
