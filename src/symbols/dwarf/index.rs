//! One pass over a unit finds its static variables, its classes and the scopes around them.

use gimli::{AttributeValue, Operation, Section};

use super::names::{Stem, stem};
use super::units::{Entry, OpenUnit, Reader, number};

const NO_SCOPE: u32 = u32::MAX;

/// A namespace or a class. Offsets are in the unit.
struct Scope {
    start: u32,
    end: u32,
    /// An index among the scopes.
    outer: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class {
    pub stem: Stem,
    pub size: u32,
    pub offset: u32,
    /// It, or a class around it, has template arguments.
    pub is_template: bool,
}

/// Where a variable lies that no frame has, as the file gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Home {
    Static(u64),
    /// An offset in the module's thread-local block.
    ThreadLocal(u64),
}

#[derive(Default)]
pub struct UnitIndex {
    scopes: Vec<Scope>,
    /// The definitions, in order.
    pub classes: Vec<Class>,
    pub variables: Vec<(Home, u32)>,
    /// Each class without a name, and a typedef that gives it one. In order.
    aliases: Vec<(u32, u32)>,
    /// The functions that have code.
    pub functions: Vec<u32>,
}

impl UnitIndex {
    pub fn new(open: &OpenUnit<'_>) -> UnitIndex {
        let (mut index, mut unnamed) = (UnitIndex::default(), Vec::new());
        // Damage loses what comes after it in this unit, and no more.
        let _ = index.scan(open, &mut unnamed);
        index.aliases.retain(|(target, _)| unnamed.binary_search(target).is_ok());
        index.aliases.sort_unstable();
        index.classes.sort_unstable();
        index
    }

    fn scan(&mut self, open: &OpenUnit<'_>, unnamed: &mut Vec<u32>) -> gimli::Result<()> {
        let mut entries = open.unit.entries_raw(None)?;
        let mut entry = Entry::null();
        // The scopes around the current entry, with their depths.
        let mut around: Vec<(isize, u32, Stem, bool)> = Vec::new();
        // The depth at which `entries` began.
        let mut skipped_to = 0;
        while !entries.is_empty() {
            let (before, depth) = (entries.clone(), skipped_to + entries.next_depth());
            let offset = entries.next_offset().0 as u32;
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            while let Some((_, scope, ..)) = around.pop_if(|(own, ..)| *own >= depth) {
                self.scopes[scope as usize].end = offset;
            }
            let has = |name| abbreviation.attributes().iter().any(|it| it.name() == name);
            let tag = abbreviation.tag();
            let is_wanted = match tag {
                gimli::DW_TAG_variable => has(gimli::DW_AT_location),
                gimli::DW_TAG_typedef => around.is_empty(),
                gimli::DW_TAG_subprogram => {
                    if has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges) {
                        self.functions.push(offset);
                    }
                    false
                }
                _ => is_class(tag) || tag == gimli::DW_TAG_namespace,
            };
            if !is_wanted {
                // Most entries lie below these, and none of them is wanted.
                let is_barren = tag == gimli::DW_TAG_inlined_subroutine
                    || tag == gimli::DW_TAG_subprogram && has(gimli::DW_AT_declaration);
                match abbreviation.attributes().split_last() {
                    Some((last, others)) if is_barren && last.name() == gimli::DW_AT_sibling => {
                        entries.skip_attributes(others)?;
                        if let AttributeValue::UnitRef(next) =
                            entries.read_attribute(*last)?.raw_value()
                            && next > entries.next_offset()
                        {
                            (entries, skipped_to) = (open.unit.entries_raw(Some(next))?, depth);
                        }
                    }
                    _ => entries.skip_attributes(abbreviation.attributes())?,
                }
                continue;
            }
            entries = before;
            entries.read_entry(&mut entry)?;
            if tag == gimli::DW_TAG_variable {
                self.variables.extend(home(open, &entry).map(|home| (home, offset)));
            } else if tag == gimli::DW_TAG_typedef {
                if let Some(AttributeValue::UnitRef(target)) = entry.attr_value(gimli::DW_AT_type) {
                    self.aliases.push((target.0 as u32, offset));
                }
            } else {
                let name =
                    entry.attr_value(gimli::DW_AT_name).and_then(|name| name_onwards(open, name));
                let len =
                    name.map_or(0, |name| memchr::memchr2(b'<', 0, name).unwrap_or(name.len()));
                let (bare, rest) = name.unwrap_or_default().split_at(len);
                let (outer, outer_stem, is_in_template) =
                    around.last().map_or((NO_SCOPE, 0, false), |it| (it.1, it.2, it.3));
                let (stem, is_template) =
                    (stem(outer_stem, bare), is_in_template || rest.starts_with(b"<"));
                if let Some(size) = number(&entry, gimli::DW_AT_byte_size) {
                    self.classes.push(Class { stem, size: size as u32, offset, is_template });
                    unnamed.extend(name.is_none().then_some(offset));
                }
                if entry.has_children() {
                    around.push((depth, self.scopes.len() as u32, stem, is_template));
                    self.scopes.push(Scope { start: offset, end: u32::MAX, outer });
                }
            }
        }
        Ok(())
    }

    /// The scopes around an entry, innermost first.
    pub fn scopes_around(&self, offset: u32) -> impl Iterator<Item = u32> {
        let last = self.scopes[..self.scopes.partition_point(|it| it.start < offset)].last();
        let outwards = std::iter::successors(last, |it| self.scopes.get(it.outer as usize));
        outwards.filter(move |scope| scope.end > offset).map(|scope| scope.start)
    }

    pub fn alias_of(&self, class: u32) -> Option<u32> {
        let (own, alias) = *self.aliases.get(self.aliases.partition_point(|it| it.0 < class))?;
        (own == class).then_some(alias)
    }

    pub fn classes_of(&self, stem: Stem) -> impl Iterator<Item = &Class> {
        let first = self.classes.partition_point(|class| class.stem < stem);
        self.classes[first..].iter().take_while(move |class| class.stem == stem)
    }
}

/// A name, and perhaps what follows its NUL. Finding the end of each would take most of the time.
fn name_onwards<'a>(open: &OpenUnit<'a>, name: AttributeValue<Reader<'a>>) -> Option<&'a [u8]> {
    match name {
        AttributeValue::DebugStrRef(offset) => {
            open.dwarf.debug_str.reader().slice().get(offset.0..)
        }
        _ => Some(open.dwarf.attr_string(&open.unit, name).ok()?.slice()),
    }
}

pub fn is_class(tag: gimli::DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type | gimli::DW_TAG_union_type
    )
}

fn home(OpenUnit { dwarf, unit, .. }: &OpenUnit<'_>, variable: &Entry<'_>) -> Option<Home> {
    let mut operations =
        variable.attr(gimli::DW_AT_location)?.exprloc_value()?.operations(unit.encoding());
    let number = match operations.next().ok()?? {
        Operation::Address { address } => address,
        Operation::UnsignedConstant { value } => value,
        Operation::AddressIndex { index } | Operation::ConstantIndex { index } => {
            dwarf.address(unit, index).ok()?
        }
        _ => return None,
    };
    match operations.next().ok()? {
        // The linker leaves 0 for what it has dropped.
        None => (number != 0).then_some(Home::Static(number)),
        Some(Operation::TLS) => Some(Home::ThreadLocal(number)),
        // The optimiser may merge small variables into one.
        Some(Operation::PlusConstant { value }) if operations.next().ok()?.is_none() => {
            Some(Home::Static(number.checked_add(value)?))
        }
        Some(_) => None,
    }
}
