//! A thread that waits in `read`, so that no block is in doubt on its account.

use super::area::{Area, PAGE, WORD};
use crate::base::Addr;
use crate::dump::Arch;

const MAIN_STACK_END: Addr = 0x7fff_ffff_0000;
const STACK_SIZE: u64 = 64 << 10;
/// So that no two stacks touch.
const STACK_SPACING: u64 = 1 << 20;
/// The part of a stack above its frames.
const PREAMBLE: u64 = 0x100;
const SCRATCH_REGISTERS: [&str; 8] = ["rbx", "r8", "r9", "r10", "r12", "r13", "r14", "r15"];

#[derive(Clone)]
pub struct SyntheticThread {
    pub stack: Area,
    pointer: Addr,
    held: Vec<u64>,
    is_main: bool,
}

impl SyntheticThread {
    /// The main thread has index 0.
    pub fn new(index: usize) -> SyntheticThread {
        let end = MAIN_STACK_END - index as u64 * STACK_SPACING;
        let stack = Area::new(end - STACK_SIZE, STACK_SIZE);
        let mut thread =
            SyntheticThread { stack, pointer: end - PAGE, held: Vec::new(), is_main: index == 0 };
        if !thread.is_main {
            // The fields of `struct pthread` that describe its stack.
            thread.stack.put(thread.preamble(), &[end - STACK_SIZE, STACK_SIZE]);
        }
        thread
    }

    /// Where the main stack has the kernel's random bytes, and any other its thread's descriptor.
    pub fn preamble(&self) -> Addr {
        self.stack.span().end - PREAMBLE
    }

    pub fn push(&mut self, word: u64) -> Addr {
        self.pointer -= WORD;
        assert!(self.pointer >= self.stack.start, "the stack is full");
        self.stack.put(self.pointer, &[word]);
        self.pointer
    }

    pub fn hold(&mut self, word: u64) {
        assert!(self.held.len() < SCRATCH_REGISTERS.len(), "no register is left");
        self.held.push(word);
    }

    /// In the order of `elf_prstatus`.
    pub fn registers(&self, instruction: Addr) -> Vec<u64> {
        let value = |name: &&str| match *name {
            "rip" => instruction,
            "rsp" => self.pointer,
            "fs_base" if !self.is_main => self.preamble(),
            _ => {
                let mut held = SCRATCH_REGISTERS.iter().zip(&self.held);
                held.find(|(register, _)| *register == name).map_or(0, |(_, word)| *word)
            }
        };
        Arch::X86_64.register_names().iter().map(value).collect()
    }
}
