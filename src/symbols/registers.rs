//! A function's registers, by DWARF's numbers.

use crate::base::Addr;
use crate::dump::Arch;

/// DWARF's numbers for a processor's registers.
pub struct Numbering {
    pub names: &'static [&'static str],
    pub frame_pointer: u16,
    pub stack_pointer: u16,
    /// Where a call leaves its return address, if not on the stack.
    pub link: Option<u16>,
    /// Those that a call leaves as they were.
    pub preserved: &'static [u16],
}

pub fn numbering(arch: Arch) -> Numbering {
    match arch {
        Arch::X86_64 => Numbering {
            names: &[
                "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11",
                "r12", "r13", "r14", "r15",
            ],
            frame_pointer: 6,
            stack_pointer: 7,
            link: None,
            preserved: &[3, 6, 7, 12, 13, 14, 15],
        },
        Arch::I386 => Numbering {
            names: &["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"],
            frame_pointer: 5,
            stack_pointer: 4,
            link: None,
            preserved: &[3, 4, 5, 6, 7],
        },
        Arch::Aarch64 => Numbering {
            names: &arch.register_names()[..32],
            frame_pointer: 29,
            stack_pointer: 31,
            link: Some(30),
            preserved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 31],
        },
    }
}

/// By DWARF number; `None` where the value is lost.
#[derive(Clone, Default)]
pub struct Registers(pub [Option<u64>; 32]);

impl Registers {
    pub fn get(&self, number: u16) -> Option<u64> {
        *self.0.get(usize::from(number))?
    }

    pub fn set(&mut self, number: u16, value: Option<u64>) {
        if let Some(register) = self.0.get_mut(usize::from(number)) {
            *register = value;
        }
    }
}

/// The state of a function that is on the stack.
pub struct Activation {
    pub registers: Registers,
    pub instruction: Option<Addr>,
    /// It was stopped at `instruction`, and is not waiting for a call to return there.
    pub is_interrupted: bool,
}

impl Activation {
    /// Without those that the functions it called were free to change.
    pub fn surviving_registers(&self, arch: Arch) -> Registers {
        let survives =
            |at: usize| self.is_interrupted || numbering(arch).preserved.contains(&(at as u16));
        Registers(std::array::from_fn(|at| self.registers.0[at].filter(|_| survives(at))))
    }
}
