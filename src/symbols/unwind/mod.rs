//! Walks a thread's stack by call frame information, and by frame pointers where there is none.

mod rule;
mod signal;

use std::sync::{Arc, Mutex, PoisonError};

use rule::Rule;
use rustc_hash::FxHashMap;
use signal::Trampoline;

use super::binaries::Binaries;
use super::demangle;
use super::registers::{Activation, Numbering, Registers, numbering};
use crate::base::{Addr, Span};
use crate::dump::{Dump, Thread};

/// Enough for a stack that has overflowed.
const MOST_FRAMES: usize = 1 << 18;
/// The bits above hold a signature on processors that sign return addresses.
const ADDRESS_MASK: Addr = (1 << 48) - 1;

/// A native stack frame.
#[derive(Clone, Debug)]
pub struct Frame {
    pub instruction: Addr,
    /// The part of the stack that it occupies.
    pub stack: Span,
    /// Its function, or module+offset.
    pub function: String,
}

struct Site {
    trampoline: Option<&'static Trampoline>,
    rule: Option<Rule>,
    function: String,
}

/// What is known of each instruction met so far. Threads mostly wait in the same few places.
#[derive(Default)]
pub struct Sites(Mutex<FxHashMap<(Addr, bool), Arc<Site>>>);

pub struct Unwinder<'a> {
    pub dump: &'a Dump,
    pub binaries: &'a Binaries,
    pub sites: &'a Sites,
}

impl Unwinder<'_> {
    pub fn unwind(&self, thread: &Thread, visit: &mut dyn FnMut(Frame, &Activation)) {
        let numbering = numbering(self.dump.arch);
        let mut registers = Registers::default();
        for (name, value) in self.dump.arch.register_names().iter().zip(&thread.registers) {
            if let Some(number) = numbering.names.iter().position(|known| known == name) {
                registers.set(number as u16, Some(*value));
            }
        }
        let instruction = Some(thread.instruction_pointer);
        let mut current = Activation { registers, instruction, is_interrupted: true };
        let mut frames = 0;
        while let Some(instruction) = current.instruction
            && let Some(start) = current.registers.get(numbering.stack_pointer)
            && frames < MOST_FRAMES
        {
            let site = self.site(instruction, current.is_interrupted);
            let caller = self.caller(&numbering, &current, &site);
            let end = caller.as_ref().and_then(|c| c.registers.get(numbering.stack_pointer));
            // A signal handler may run on another stack than the function that it interrupted.
            let is_signal = caller.as_ref().is_some_and(|caller| caller.is_interrupted);
            frames += 1;
            let frame = Frame {
                instruction,
                stack: Span::new(start, end.filter(|_| !is_signal).unwrap_or(start)),
                function: site.function.clone(),
            };
            visit(frame, &current);
            // Only a function that has called nothing can be without a frame.
            let advances =
                is_signal || end > Some(start) || (current.is_interrupted && end == Some(start));
            let is_mapped = end.is_some_and(|end| self.dump.memory.mapping_at(end).is_some());
            let Some(caller) = caller.filter(|_| advances && is_mapped) else { break };
            current = caller;
            current.instruction = current.instruction.map(|at| at & ADDRESS_MASK);
            current.instruction.take_if(|at| !is_signal && !self.may_be_code(*at));
        }
    }

    fn site(&self, instruction: Addr, is_interrupted: bool) -> Arc<Site> {
        let mut sites = self.sites.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(sites.entry((instruction, is_interrupted)).or_insert_with(|| {
            // A call may be its function's last instruction, and return past its end.
            let address = instruction.saturating_sub(u64::from(!is_interrupted));
            let binary = self.binaries.at(address);
            let trampoline = Trampoline::at(self.dump.arch, self.binaries, instruction);
            let word_size = self.dump.memory.word_size() as u8;
            let function = match (trampoline, binary.and_then(|binary| binary.symbol_at(address))) {
                (Some(_), _) => "<signal handler called>".into(),
                (None, Some(symbol)) => demangle::symbol(symbol.mangled),
                (None, None) => self
                    .binaries
                    .module_offset(instruction)
                    .unwrap_or_else(|| format!("{instruction:#x}")),
            };
            let rule = binary.and_then(|binary| Rule::find(binary, address, word_size));
            Arc::new(Site { trampoline, rule, function })
        }))
    }

    fn caller(&self, numbering: &Numbering, frame: &Activation, site: &Site) -> Option<Activation> {
        let memory = &self.dump.memory;
        let (instruction, stack) =
            (frame.instruction?, frame.registers.get(numbering.stack_pointer)?);
        let mut registers = frame.registers.clone();
        if let Some(trampoline) = site.trampoline {
            return Some(trampoline.interrupted(memory, stack));
        }
        if let Some(rule) = &site.rule {
            let registers = rule.apply(memory, &frame.registers, numbering.stack_pointer)?;
            let instruction = registers.get(rule.return_register);
            return Some(Activation {
                registers,
                instruction,
                is_interrupted: rule.is_signal_frame,
            });
        }
        let past = |address: Addr, words| address.checked_add(words * memory.word_size());
        let instruction = if self.may_be_code(instruction) {
            let record = frame.registers.get(numbering.frame_pointer)?;
            memory.mapping_at(stack).filter(|own| record >= stack && own.span.contains(record))?;
            registers = Registers::default();
            registers.set(numbering.frame_pointer, memory.word(record));
            registers.set(numbering.stack_pointer, past(record, 2));
            memory.word_at(record, 1)
        } else if let Some(link) = numbering.link {
            // A call through a bad pointer has left nothing but its return address.
            frame.registers.get(link)
        } else {
            registers.set(numbering.stack_pointer, past(stack, 1));
            memory.word(stack)
        };
        Some(Activation { registers, instruction, is_interrupted: false })
    }

    fn may_be_code(&self, address: Addr) -> bool {
        match self.dump.memory.mapping_at(address) {
            Some(mapping) => mapping.permissions.execute,
            // gcore leaves out some mappings of files altogether.
            None => self.dump.module_at(address).is_some(),
        }
    }
}
