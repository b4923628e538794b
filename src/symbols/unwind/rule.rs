//! What call frame information says about one instruction: how to get its caller's registers.

use gimli::{
    BaseAddresses, CfaRule, DebugFrame, EhFrame, EhFrameHdr, Encoding, EndianSlice,
    EvaluationResult, Expression, FrameDescriptionEntry, LittleEndian, Location, RegisterRule,
    UnwindContext, UnwindExpression, UnwindSection, Value, Vendor,
};
use goblin::elf::program_header::PT_GNU_EH_FRAME;

use crate::base::{Addr, Span};
use crate::dump::Memory;
use crate::symbols::binary::Binary;
use crate::symbols::registers::Registers;

const MOST_OPERATIONS: u32 = 256;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// A value in terms of the frame's registers and its canonical frame address, the CFA.
enum Formula {
    Undefined,
    Register(u16, i64),
    Cfa(i64),
    Expression(Vec<u8>),
}

struct Saved {
    register: u16,
    formula: Formula,
    /// The formula gives the address where the value is kept.
    is_in_memory: bool,
}

pub struct Rule {
    cfa: Formula,
    saved: Vec<Saved>,
    encoding: Encoding,
    pub return_register: u16,
    /// The caller was interrupted, so its address is no return address.
    pub is_signal_frame: bool,
}

impl Rule {
    pub fn find(binary: &Binary, address: Addr, word_size: u8) -> Option<Rule> {
        let from_debug_frame = || {
            let file = binary.file_that(|file| file.header(".debug_frame").is_some())?;
            let bytes = file.section(".debug_frame")?;
            let mut section = DebugFrame::new(&bytes, LittleEndian);
            section.set_address_size(word_size);
            section.set_vendor(Vendor::AArch64);
            let (bases, address) = (BaseAddresses::default(), address.wrapping_sub(binary.bias()?));
            let entry =
                section.fde_for_address(&bases, address, DebugFrame::cie_from_offset).ok()?;
            Rule::new(&section, &bases, &entry, address)
        };
        Rule::from_eh_frame(binary, address, word_size).or_else(from_debug_frame)
    }

    fn from_eh_frame(binary: &Binary, address: Addr, word_size: u8) -> Option<Rule> {
        let mut bases = BaseAddresses::default();
        let mut index = None;
        let span = if let Some(span) = binary.segment(PT_GNU_EH_FRAME) {
            bases = bases.set_eh_frame_hdr(span.start);
            let bytes = binary.view(span.start, span.len())?.clip(span).bytes;
            let header = EhFrameHdr::new(bytes, LittleEndian).parse(&bases, word_size).ok()?;
            Span::new(index.insert(header).eh_frame_ptr().direct().ok()?, binary.module.span.end)
        } else {
            // Static programs may have no index.
            let header = binary.file()?.header(".eh_frame")?;
            Span::sized(header.sh_addr.wrapping_add(binary.bias()?), header.sh_size)
        };
        let bases = bases.set_eh_frame(span.start);
        let search = |bytes| {
            let mut section = EhFrame::new(bytes, LittleEndian);
            section.set_address_size(word_size);
            // This only admits the instruction for signed return addresses.
            section.set_vendor(Vendor::AArch64);
            let entry = match index.as_ref().and_then(|index| index.table()) {
                Some(table) => {
                    table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset)
                }
                None => section.fde_for_address(&bases, address, EhFrame::cie_from_offset),
            };
            Rule::new(&section, &bases, &entry.ok()?, address)
        };
        // The core may hold only the start of the section.
        search(binary.view(span.start, 1)?.clip(span).bytes)
            .or_else(|| search(binary.stored(span.start)?.clip(span).bytes))
    }

    fn new<'a>(
        section: &impl UnwindSection<Reader<'a>>,
        bases: &BaseAddresses,
        entry: &FrameDescriptionEntry<Reader<'a>>,
        address: Addr,
    ) -> Option<Rule> {
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(section, bases, &mut context, address).ok()?;
        let expression = |expression: &UnwindExpression<usize>| {
            expression
                .get(section)
                .map_or(Formula::Undefined, |e| Formula::Expression(e.0.to_vec()))
        };
        let saved = row.registers().filter_map(|(register, rule)| {
            let (formula, is_in_memory) = match rule {
                RegisterRule::Undefined => (Formula::Undefined, false),
                RegisterRule::Offset(offset) => (Formula::Cfa(*offset), true),
                RegisterRule::ValOffset(offset) => (Formula::Cfa(*offset), false),
                RegisterRule::Register(other) => (Formula::Register(other.0, 0), false),
                RegisterRule::Expression(code) => (expression(code), true),
                RegisterRule::ValExpression(code) => (expression(code), false),
                _ => return None,
            };
            Some(Saved { register: register.0, formula, is_in_memory })
        });
        Some(Rule {
            cfa: match row.cfa() {
                CfaRule::RegisterAndOffset { register, offset } => {
                    Formula::Register(register.0, *offset)
                }
                CfaRule::Expression(code) => expression(code),
            },
            saved: saved.collect(),
            encoding: entry.cie().encoding(),
            return_register: entry.cie().return_address_register().0,
            is_signal_frame: entry.is_signal_trampoline(),
        })
    }

    /// The caller's registers. Its stack pointer is the CFA unless the rule says otherwise.
    pub fn apply(
        &self,
        memory: &Memory,
        frame: &Registers,
        stack_pointer: u16,
    ) -> Option<Registers> {
        let cfa = self.evaluate(&self.cfa, memory, frame, None)?;
        let mut caller = frame.clone();
        caller.set(stack_pointer, Some(cfa));
        for Saved { register, formula, is_in_memory } in &self.saved {
            let value = self.evaluate(formula, memory, frame, Some(cfa));
            caller.set(
                *register,
                if *is_in_memory { value.and_then(|at| memory.word(at)) } else { value },
            );
        }
        Some(caller)
    }

    fn evaluate(
        &self,
        formula: &Formula,
        memory: &Memory,
        frame: &Registers,
        cfa: Option<Addr>,
    ) -> Option<u64> {
        let code = match formula {
            Formula::Undefined => return None,
            Formula::Register(register, offset) => {
                return frame.get(*register)?.checked_add_signed(*offset);
            }
            Formula::Cfa(offset) => return cfa?.checked_add_signed(*offset),
            Formula::Expression(code) => Expression(EndianSlice::new(code, LittleEndian)),
        };
        let mut evaluation = code.evaluation(self.encoding);
        evaluation.set_max_iterations(MOST_OPERATIONS);
        if let Some(cfa) = cfa {
            evaluation.set_initial_value(cfa);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, .. } => {
                    evaluation.resume_with_memory(Value::Generic(memory.word(address)?))
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(frame.get(register.0)?))
                }
                _ => return None,
            };
        }
        match evaluation.as_result().first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}
