//! The code through which a signal handler returns, which often has no call frame information.

use crate::base::Addr;
use crate::dump::{Arch, Memory};
use crate::symbols::binaries::Binaries;
use crate::symbols::registers::{Activation, Registers};

/// The kernel has saved the interrupted registers on the stack.
pub struct Trampoline {
    arch: Arch,
    /// It makes the `sigreturn` or `rt_sigreturn` system call.
    code: &'static [u8],
    /// From the stack pointer to the `sigcontext`'s registers.
    context: u64,
    /// The word there that holds each register, by DWARF number.
    registers: &'static [u8],
    instruction: u8,
}

const I386_REGISTERS: &[u8] = &[11, 10, 9, 8, 7, 6, 5, 4];

const TRAMPOLINES: [Trampoline; 4] = [
    Trampoline {
        arch: Arch::X86_64,
        code: b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05",
        context: 40,
        registers: &[13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7],
        instruction: 16,
    },
    Trampoline {
        arch: Arch::I386,
        code: b"\x58\xb8\x77\0\0\0\xcd\x80",
        context: 4,
        registers: I386_REGISTERS,
        instruction: 14,
    },
    Trampoline {
        arch: Arch::I386,
        code: b"\xb8\xad\0\0\0\xcd\x80",
        context: 160,
        registers: I386_REGISTERS,
        instruction: 14,
    },
    Trampoline {
        arch: Arch::Aarch64,
        code: b"\x68\x11\x80\xd2\x01\0\0\xd4",
        context: 312,
        registers: &[
            0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23,
            24, 25, 26, 27, 28, 29, 30, 31,
        ],
        instruction: 32,
    },
];

impl Trampoline {
    pub fn at(arch: Arch, binaries: &Binaries, address: Addr) -> Option<&'static Trampoline> {
        let mut own = TRAMPOLINES.iter().filter(|known| known.arch == arch);
        own.find(|known| binaries.bytes(address, known.code.len() as u64) == Some(known.code))
    }

    pub fn interrupted(&self, memory: &Memory, stack: Addr) -> Activation {
        let saved = |word: u8| memory.word_at(stack.checked_add(self.context)?, word.into());
        let registers =
            Registers(std::array::from_fn(|number| saved(*self.registers.get(number)?)));
        Activation { registers, instruction: saved(self.instruction), is_interrupted: true }
    }
}
