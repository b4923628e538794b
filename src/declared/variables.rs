//! The static, thread-local and local variables, with their types.

use rustc_hash::{FxHashMap, FxHashSet};

use super::shape::{Shape, Strength};
use super::state::{Declarations, LocalVariable, Locals, REGISTERS, Typed};
use crate::base::{Addr, Span};
use crate::dump::{Module, Thread};
use crate::notation::{NATIVE, Segment, Step};
use crate::symbols::dwarf::{FrameState, Home, Local, Storage};
use crate::symbols::{NamedVariable, Variable};

/// Of a deeper stack, only so many frames at either end are read.
const MOST_FRAMES: usize = 512;
/// So much of a stack is searched for code that has debug information.
const SEARCHED_STACK: u64 = 256 << 10;

impl Declarations {
    /// The variable that holds `address`, with the field. A long array's index is `[*]`, so that a
    /// table is one holder.
    pub fn variable_at(&self, address: Addr) -> Option<Variable> {
        let named =
            self.symbols.variable(address).or_else(|| self.symbols.thread_local(address))?;
        let field = self.value_of(&named).map(|value| self.field_of(value, address, Vec::new()));
        Some(Variable { name: named.name, field: field.unwrap_or_default() })
    }

    /// The step from a variable to an address in it, after `segments`.
    pub fn field_of(&self, value: Typed, address: Addr, mut segments: Vec<Segment>) -> Step {
        self.descend(value, address, &mut segments);
        if segments.first() == Some(&Segment::Deref)
            && !matches!(segments.get(1), Some(Segment::Field(_)))
        {
            segments.remove(0);
        }
        NATIVE.step(segments).shape()
    }

    fn value_of(&self, variable: &NamedVariable) -> Option<Typed> {
        let (module, home) = variable.home?;
        let place = self.debug_info(module)?.with(|dwarf| dwarf.variable(home))?;
        Some(Typed { address: variable.start, ty: self.at(module, place) })
    }

    /// Those of a module's static and thread-local variables that begin at or before a `wanted` address.
    /// `wanted` is in order.
    pub fn statics(&self, module: &Module, wanted: &[Addr]) -> Vec<Typed> {
        let Some((info, bias)) = self.symbols.debug_info(module.span.start) else {
            return Vec::new();
        };
        let blocks = if module.is_executable { self.symbols.thread_blocks() } else { &[] };
        let variables = info.with(|dwarf| &dwarf.variables[..]);
        let mut places: Vec<_> = wanted
            .iter()
            .filter_map(|address| {
                let block =
                    Span::search(blocks, *address, |block| *block).map(|at| blocks[at].start);
                let base = block.unwrap_or(bias);
                let home = if block.is_some() { Home::ThreadLocal } else { Home::Static }(
                    address.wrapping_sub(base),
                );
                let (start, place) =
                    *variables[..variables.partition_point(|it| it.0 <= home)].last()?;
                match (start, block) {
                    (Home::Static(at), None) | (Home::ThreadLocal(at), Some(_)) => {
                        Some((at.wrapping_add(base), place))
                    }
                    _ => None,
                }
            })
            .collect();
        places.dedup();
        places
            .into_iter()
            .map(|(address, place)| Typed { address, ty: self.at(module.span.start, place) })
            .collect()
    }

    /// The static and thread-local variables whose names `text` starts with, each with its name's length.
    pub fn statics_starting(&self, text: &str) -> Vec<(usize, Typed)> {
        let mut found = Vec::new();
        for module in &self.dump.modules {
            let Some((info, bias)) = self.symbols.debug_info(module.span.start) else { continue };
            let blocks = self.symbols.thread_blocks().iter().filter(|_| module.is_executable);
            let is_candidate = |place| {
                info.with(|dwarf| dwarf.own_name(place).is_some_and(|name| text.contains(name)))
            };
            for &(home, _) in
                info.with(|dwarf| &dwarf.variables[..]).iter().filter(|it| is_candidate(it.1))
            {
                let named: Vec<_> = match home {
                    Home::Static(at) => {
                        self.symbols.variable(at.wrapping_add(bias)).into_iter().collect()
                    }
                    Home::ThreadLocal(at) => blocks
                        .clone()
                        .filter_map(|it| self.symbols.thread_local(it.start.wrapping_add(at)))
                        .collect(),
                };
                let named = named.iter().filter(|it| text.starts_with(&it.name));
                found.extend(named.filter_map(|it| Some((it.name.len(), self.value_of(it)?))));
            }
        }
        found
    }

    /// Thread by thread, and the outermost frame first.
    pub fn locals(&self) -> &[LocalVariable] {
        if self.locals.get().is_none() {
            let (mut locals, mut known) = Default::default();
            if self.dump.threads.iter().any(|thread| self.may_have_locals(thread)) {
                for thread in &self.dump.threads {
                    self.add_locals(thread, &mut known, &mut locals);
                }
            }
            let _ = self.locals.set(locals);
        }
        self.locals.get().map_or(&[], |locals| &locals.variables)
    }

    /// Unwinding needs the binaries, whose absence is worth no warning where there is no DWARF.
    fn may_have_locals(&self, thread: &Thread) -> bool {
        let above = thread.thread_pointer.and_then(|it| it.checked_sub(thread.stack_pointer));
        let stack =
            Span::sized(thread.stack_pointer, above.unwrap_or(u64::MAX).min(SEARCHED_STACK));
        let words = self.dump.memory.words(stack).map(|(_, word)| word);
        let program =
            self.dump.modules.iter().filter(|it| it.is_executable).map(|it| it.span.start);
        program
            .chain([thread.instruction_pointer])
            .chain(words)
            .any(|at| self.symbols.debug_info(at).is_some())
    }

    fn add_locals(
        &self,
        thread: &Thread,
        known: &mut FxHashMap<Addr, Vec<Local>>,
        out: &mut Locals,
    ) {
        let mut frames = Vec::new();
        self.symbols.unwind(thread, &mut |frame, activation| {
            if frames.len() == 4 * MOST_FRAMES {
                frames.drain(MOST_FRAMES..3 * MOST_FRAMES);
            }
            // A call may be the last instruction of its scope.
            let instruction =
                frame.instruction.saturating_sub(u64::from(!activation.is_interrupted));
            frames.push((
                instruction,
                frame.stack.end,
                activation.surviving_registers(self.dump.arch),
            ));
        });
        let stack = Span::new(thread.stack_pointer, frames.last().map_or(0, |(_, end, _)| *end));
        let (mut taken, mut pointed_at) = (FxHashSet::default(), Vec::new());
        for (address, end, registers) in frames.iter().rev() {
            let Some((info, bias)) = self.symbols.debug_info(*address) else { continue };
            let module = self.dump.module_at(*address).map_or(0, |module| module.span.start);
            let instruction = address.wrapping_sub(bias);
            let state =
                FrameState { memory: &self.dump.memory, registers, instruction, bias, end: *end };
            for local in
                &*known.entry(*address).or_insert_with(|| info.with(|it| it.locals(instruction)))
            {
                let ty = self.at(module, local.place);
                let address = match info.with(|dwarf| dwarf.storage(local, &state)) {
                    // A function's static variable is found with the others.
                    Some(Storage::Memory(address)) if self.dump.module_at(address).is_none() => {
                        address
                    }
                    Some(Storage::Pieces(mut bytes)) => {
                        let address = REGISTERS + out.bytes.len() as u64;
                        bytes.resize(bytes.len().next_multiple_of(8), None);
                        out.bytes.extend(&bytes);
                        // So that no read of a part that was left out reaches the next variable.
                        let rest = self
                            .size(ty)
                            .min(1 << 12)
                            .next_multiple_of(8)
                            .saturating_sub(bytes.len() as u64);
                        out.bytes.extend((0..rest).map(|_| None));
                        address
                    }
                    _ => continue,
                };
                let (name, value) =
                    (format!("{}::{}", local.function, local.name), Typed { address, ty });
                pointed_at
                    .extend(self.value_on(stack, value, &out.bytes).map(|it| (name.clone(), it)));
                taken.insert(value);
                out.variables.push(LocalVariable {
                    name,
                    thread: thread.number,
                    value,
                    is_pointed_at: false,
                });
            }
        }
        for (name, value) in pointed_at.into_iter().filter(|(_, value)| taken.insert(*value)) {
            out.variables.push(LocalVariable {
                name,
                thread: thread.number,
                value,
                is_pointed_at: true,
            });
        }
    }

    /// What a variable points at, if that is on the stack.
    fn value_on(&self, stack: Span, variable: Typed, registers: &[Option<u8>]) -> Option<Typed> {
        let len = Some(self.word_size() as usize).filter(|_| self.is_pointer(variable.ty))?;
        let address = match variable.address.checked_sub(REGISTERS) {
            Some(at) => {
                let bytes = registers.get(at as usize..)?.get(..len)?.iter().rev();
                bytes.into_iter().try_fold(0, |word, byte| Some(word << 8 | u64::from((*byte)?)))?
            }
            None => self.dump.memory.word(variable.address)?,
        };
        let ty = stack.contains(address).then(|| self.target(variable.ty))?;
        let is_plain =
            matches!(self.shape(variable.ty), Shape::Handle(it) if it.strength == Strength::Plain);
        (is_plain && self.layout(ty).has_pointers()).then_some(Typed { address, ty })
    }
}
