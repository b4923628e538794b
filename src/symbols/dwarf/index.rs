//! One pass over the DWARF finds the static variables by address and the classes by name.

use std::hash::Hasher;

use gimli::{AttributeValue, DebuggingInformationEntry, Dwarf, Operation, Unit, UnitHeader};
use rustc_hash::{FxHashMap, FxHasher};

use super::place::{Place, Reader};

/// The hash of a qualified name, which spares building the names of all classes.
type NameHash = u64;

#[derive(Default)]
pub struct Index {
    /// Where each unit starts, in order.
    units: Vec<Place>,
    variables: FxHashMap<u64, Place>,
    classes: FxHashMap<NameHash, Place>,
    /// The classes that a unit names and leaves to another to define, in order.
    declarations: Vec<(Place, NameHash)>,
}

impl Index {
    pub fn new(dwarf: &Dwarf<Reader<'_>>) -> Index {
        let mut index = Index::default();
        for (in_supplement, dwarf) in [(false, Some(dwarf)), (true, dwarf.sup())] {
            let Some(dwarf) = dwarf else { continue };
            let mut headers = dwarf.units();
            while let Ok(Some(header)) = headers.next() {
                let start = Place { in_supplement, offset: header.offset().0 };
                index.units.push(start);
                // A damaged unit loses only its own names.
                let _ = open(dwarf, header).and_then(|unit| index.add_unit(dwarf, &unit, start));
            }
        }
        index
    }

    fn add_unit<'a>(
        &mut self,
        dwarf: &Dwarf<Reader<'a>>,
        unit: &Unit<Reader<'a>>,
        start: Place,
    ) -> gimli::Result<()> {
        let mut entries = unit.entries_raw(None)?;
        let mut entry = DebuggingInformationEntry::null();
        // The namespaces and classes around the current entry, with their depths.
        let mut scopes: Vec<(isize, NameHash)> = Vec::new();
        while !entries.is_empty() {
            let (before, depth) = (entries.clone(), entries.next_depth());
            let place = Place { offset: start.offset + entries.next_offset().0, ..start };
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            while scopes.pop_if(|(scope, _)| *scope >= depth).is_some() {}
            let tag = abbreviation.tag();
            let is_class = matches!(tag, gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type);
            let is_scope = is_class || tag == gimli::DW_TAG_namespace;
            if !is_scope && !matches!(tag, gimli::DW_TAG_variable | gimli::DW_TAG_compile_unit) {
                entries.skip_attributes(abbreviation.attributes())?;
                continue;
            }
            entries = before;
            entries.read_entry(&mut entry)?;
            // Rust's containers have ordinary field names, which would split each into its parts.
            if let Some(AttributeValue::Language(gimli::DW_LANG_Rust)) =
                entry.attr_value(gimli::DW_AT_language)
            {
                break;
            }
            if !is_scope {
                self.variables.extend(static_address(dwarf, unit, &entry).map(|at| (at, place)));
                continue;
            }
            let name =
                entry.attr_value(gimli::DW_AT_name).and_then(|n| dwarf.attr_string(unit, n).ok());
            let unnamed: &[u8] = if is_class { b"" } else { b"(anonymous namespace)" };
            let outer = scopes.last().map_or(0, |scope| scope.1);
            let hash = qualify(outer, name.map_or(unnamed, |name| name.slice()));
            scopes.push((depth, hash));
            if is_class && entry.has_attr(gimli::DW_AT_declaration) {
                self.declarations.push((place, hash));
            } else if is_class {
                self.classes.entry(hash).or_insert(place);
            }
        }
        Ok(())
    }

    pub fn variable(&self, address: u64) -> Option<Place> {
        self.variables.get(&address).copied()
    }

    pub fn class(&self, name: &str) -> Option<Place> {
        let mut depth = 0;
        let ends_part = |byte: &u8| {
            depth += i32::from(*byte == b'<') - i32::from(*byte == b'>');
            depth == 0 && *byte == b':'
        };
        let parts = name.as_bytes().split(ends_part).filter(|part| !part.is_empty());
        self.classes.get(&parts.fold(0, qualify)).copied()
    }

    pub fn definition(&self, declaration: Place) -> Option<Place> {
        let at = self.declarations.binary_search_by_key(&declaration, |entry| entry.0).ok()?;
        self.classes.get(&self.declarations[at].1).copied()
    }

    pub fn unit_of(&self, place: Place) -> Option<Place> {
        self.units[..self.units.partition_point(|start| *start <= place)].last().copied()
    }
}

/// As `Dwarf::unit`, but without the line program, whose section is not loaded.
pub fn open<'a>(
    dwarf: &Dwarf<Reader<'a>>,
    header: UnitHeader<Reader<'a>>,
) -> gimli::Result<Unit<Reader<'a>>> {
    let abbreviations = dwarf.abbreviations(&header)?;
    let root = header.entry(&abbreviations, header.root_offset())?;
    let base = |name| root.attr_value_raw(name).and_then(|base| base.offset_value()).unwrap_or(0);
    Ok(Unit {
        str_offsets_base: gimli::DebugStrOffsetsBase(base(gimli::DW_AT_str_offsets_base)),
        addr_base: gimli::DebugAddrBase(base(gimli::DW_AT_addr_base)),
        loclists_base: gimli::DebugLocListsBase(0),
        rnglists_base: gimli::DebugRngListsBase(0),
        name: None,
        comp_dir: None,
        low_pc: 0,
        line_program: None,
        dwo_id: None,
        header,
        abbreviations,
    })
}

/// Compilers and demanglers space template arguments differently, so spaces do not count.
fn qualify(outer: NameHash, name: &[u8]) -> NameHash {
    let mut hasher = FxHasher::with_seed(outer as usize);
    name.iter().filter(|byte| **byte != b' ').for_each(|byte| hasher.write_u8(*byte));
    hasher.finish()
}

fn static_address<'a>(
    dwarf: &Dwarf<Reader<'a>>,
    unit: &Unit<Reader<'a>>,
    variable: &DebuggingInformationEntry<Reader<'a>>,
) -> Option<u64> {
    let mut operations =
        variable.attr(gimli::DW_AT_location)?.exprloc_value()?.operations(unit.encoding());
    match (operations.next().ok()??, operations.next().ok()?) {
        (Operation::Address { address }, None) => Some(address),
        (Operation::AddressIndex { index }, None) => dwarf.address(unit, index).ok(),
        _ => None,
    }
}
