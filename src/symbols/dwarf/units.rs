//! All the units of one module's DWARF, wherever they are shipped, and how entries refer to others.

use std::sync::Arc;

use gimli::{
    AbbreviationsCacheStrategy, AttributeValue, DebugInfo, DebugInfoOffset,
    DebuggingInformationEntry, DwAt, Dwarf, DwarfPackage, EndianSlice, LittleEndian, Section,
    SectionId, Unit, UnitHeader, UnitOffset, UnitType,
};
use rustc_hash::FxHashMap;

use crate::base::parallel;
use crate::symbols::elf_file::{Bytes, ElfFile};

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;
pub type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;
/// The bytes that the units borrow.
pub type Sections = boxcar::Vec<Bytes>;

/// Lines, macros and the linker's indexes say nothing about types.
const NEEDED_SECTIONS: [SectionId; 13] = [
    SectionId::DebugInfo,
    SectionId::DebugStr,
    SectionId::DebugLocLists,
    SectionId::DebugLoc,
    SectionId::DebugTypes,
    SectionId::DebugAbbrev,
    SectionId::DebugStrOffsets,
    SectionId::DebugLineStr,
    SectionId::DebugAddr,
    SectionId::DebugRngLists,
    SectionId::DebugRanges,
    SectionId::DebugCuIndex,
    SectionId::DebugTuIndex,
];
/// A package cuts each unit's share from these too, and fails without them.
const PACKED_SECTIONS: [SectionId; 3] =
    [SectionId::DebugLine, SectionId::DebugMacro, SectionId::DebugMacinfo];
const MAIN: usize = 0;
const SUPPLEMENT: usize = 1;

/// Where a debugging entry lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub(super) unit: u32,
    pub(super) offset: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    C,
    Cpp,
    Rust,
    /// Its types are not followed.
    Other,
}

/// The files that a module's DWARF is spread over.
pub struct Files<'f> {
    pub main: &'f ElfFile,
    /// What `dwz` moved out.
    pub supplement: Option<ElfFile>,
    /// The `.dwp` file of all split units.
    pub package: &'f dyn Fn() -> Option<ElfFile>,
    /// The candidates for a `.dwo` file, by its folder and its name.
    pub split: &'f dyn Fn(&str, &str) -> Vec<ElfFile>,
}

pub struct OpenUnit<'a> {
    pub dwarf: Arc<Dwarf<Reader<'a>>>,
    pub unit: Unit<Reader<'a>>,
    pub dialect: Option<Dialect>,
    /// The addresses of its code, as in the file.
    pub code: Vec<gimli::Range>,
    /// Its file and its offset in `.debug_info`, by which other units refer to it.
    start: (usize, usize),
}

#[derive(Default)]
pub struct Units<'a> {
    pub all: Vec<OpenUnit<'a>>,
    /// So many are of the main file and the supplement, in order.
    referable: usize,
    signatures: FxHashMap<u64, Place>,
    /// The names of the split units that are missing, or of another build.
    pub missing: Vec<String>,
}

impl<'a> Units<'a> {
    pub fn open(sections: &'a Sections, files: &Files<'_>) -> Units<'a> {
        let mut units = Units::default();
        let mut main = load(sections, files.main, |id| Some(id.name()));
        if let Some(file) = &files.supplement {
            main.set_sup(load(sections, file, |id| Some(id.name())));
        }
        main.populate_abbreviations_cache(AbbreviationsCacheStrategy::Duplicates);
        let main = Arc::new(main);
        units.add(&main, MAIN);
        main.sup.iter().for_each(|supplement| units.add(supplement, SUPPLEMENT));
        units.referable = units.all.len();
        units.add_type_units(&main);
        units.add_split(sections, files);
        for (unit, open) in (0..).zip(&units.all) {
            if let UnitType::Type { type_signature, type_offset }
            | UnitType::SplitType { type_signature, type_offset } = open.unit.header.type_()
            {
                let place = Place { unit, offset: type_offset.0 as u32 };
                units.signatures.insert(type_signature.0, place);
            }
        }
        units
    }

    fn add(&mut self, dwarf: &Arc<Dwarf<Reader<'a>>>, file: usize) {
        // A damaged unit is left out, and the others are not.
        let opened =
            parallel::map(headers(&dwarf.debug_info), |header| OpenUnit::new(dwarf, header, file));
        self.all.extend(opened.into_iter().flatten());
    }

    fn add_type_units(&mut self, dwarf: &Arc<Dwarf<Reader<'a>>>) {
        let mut headers = dwarf.type_units();
        let headers = std::iter::from_fn(|| headers.next().ok()?);
        self.all.extend(headers.filter_map(|header| OpenUnit::new(dwarf, header, usize::MAX)));
    }

    fn add_split(&mut self, sections: &'a Sections, files: &Files<'_>) {
        let mut package = None;
        for at in 0..self.referable {
            let OpenUnit { dwarf: parent, unit: skeleton, .. } = &self.all[at];
            let Some(id) = skeleton.dwo_id else { continue };
            let text = |value| Some(parent.attr_string(skeleton, value?).ok()?.to_string_lossy());
            let root = skeleton.entry(skeleton.header.root_offset()).ok();
            let folder = text(root.and_then(|root| root.attr_value(gimli::DW_AT_comp_dir)));
            let name = text(skeleton.dwo_name().ok().flatten()).unwrap_or_default().into_owned();
            let package =
                package.get_or_insert_with(|| load_package(sections, &(files.package)()?));
            let packed = package.as_ref().and_then(|it| it.find_cu(id, parent).ok()?);
            let loose = || {
                let found = (files.split)(&folder.unwrap_or_default(), &name);
                let each = found.iter().map(|file| {
                    let mut dwarf = load(sections, file, SectionId::dwo_name);
                    dwarf.make_dwo(parent);
                    dwarf
                });
                each.collect()
            };
            let (candidates, first) = (packed.map_or_else(loose, |it| vec![it]), self.all.len());
            let is_split = candidates.into_iter().map(Arc::new).any(|dwarf| {
                self.all.truncate(first);
                self.add(&dwarf, usize::MAX);
                self.add_type_units(&dwarf);
                let (earlier, added) = self.all.split_at_mut(first);
                let own = added.iter_mut().find(|it| it.unit.dwo_id == Some(id));
                own.map(|own| {
                    own.unit.copy_relocated_attributes(&earlier[at].unit);
                    own.code = std::mem::take(&mut earlier[at].code);
                })
                .is_some()
            });
            if !is_split {
                self.all.truncate(first);
                self.missing.push(name);
            }
        }
    }

    pub fn unit(&self, place: Place) -> &OpenUnit<'a> {
        &self.all[place.unit as usize]
    }

    pub fn entry(&self, place: Place) -> Option<Entry<'a>> {
        self.unit(place).unit.entry(UnitOffset(place.offset as usize)).ok()
    }

    pub fn children(&self, place: Place) -> Vec<(Place, Entry<'a>)> {
        let (unit, mut all) = (&self.unit(place).unit, Vec::new());
        let mut tree = unit.entries_tree(Some(UnitOffset(place.offset as usize)));
        if let Some(root) = tree.as_mut().ok().and_then(|tree| tree.root().ok()) {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                let offset = child.entry().offset().0 as u32;
                all.push((Place { offset, ..place }, child.entry().clone()));
            }
        }
        all
    }

    /// The entry that an attribute of the one at `place` refers to.
    pub fn target(&self, place: Place, entry: &Entry<'a>, attribute: DwAt) -> Option<Place> {
        let in_file = |file: usize, offset: usize| {
            let units = &self.all[..self.referable];
            let unit = units.partition_point(|it| it.start <= (file, offset)).checked_sub(1)?;
            let (own, start) = units[unit].start;
            let offset = u32::try_from(offset.checked_sub(start)?).ok().filter(|_| own == file)?;
            Some(Place { unit: unit as u32, offset })
        };
        match entry.attr_value(attribute)? {
            AttributeValue::UnitRef(at) => Some(Place { offset: at.0.try_into().ok()?, ..place }),
            AttributeValue::DebugInfoRef(at) => in_file(self.unit(place).start.0, at.0),
            AttributeValue::DebugInfoRefSup(at) => in_file(SUPPLEMENT, at.0),
            AttributeValue::DebugTypesRef(signature) => self.signatures.get(&signature.0).copied(),
            _ => None,
        }
    }

    pub fn name(&self, place: Place, entry: &Entry<'a>) -> Option<&'a str> {
        let OpenUnit { dwarf, unit, .. } = self.unit(place);
        let name = dwarf.attr_string(unit, entry.attr_value(gimli::DW_AT_name)?).ok()?;
        name.to_string().ok()
    }

    /// An entry, and then those that it leaves its name or its type to.
    pub fn origins(&self, place: Place) -> impl Iterator<Item = (Place, Entry<'a>)> {
        const LONGEST_CHAIN: usize = 4;
        let with_entry = |place| Some((place, self.entry(place)?));
        let next = move |(place, entry): &(Place, Entry<'a>)| {
            let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            with_entry(links.into_iter().find_map(|link| self.target(*place, entry, link))?)
        };
        std::iter::successors(with_entry(place), next).take(LONGEST_CHAIN)
    }
}

impl<'a> OpenUnit<'a> {
    /// As `Dwarf::unit`, but without the line program, whose section is not loaded.
    fn new(
        dwarf: &Arc<Dwarf<Reader<'a>>>,
        header: UnitHeader<Reader<'a>>,
        file: usize,
    ) -> Option<OpenUnit<'a>> {
        use gimli::{DebugLocListsBase, DebugRngListsBase, DebugStrOffsetsBase};
        let abbreviations = dwarf.abbreviations(&header).ok()?;
        let root = header.entry(&abbreviations, header.root_offset()).ok()?;
        let (encoding, kind) = (header.encoding(), dwarf.file_type);
        let base =
            |names: &[DwAt]| names.iter().find_map(|it| root.attr_value_raw(*it)?.offset_value());
        let mut unit = Unit {
            str_offsets_base: base(&[gimli::DW_AT_str_offsets_base]).map_or(
                DebugStrOffsetsBase::default_for_encoding_and_file(encoding, kind),
                DebugStrOffsetsBase,
            ),
            addr_base: gimli::DebugAddrBase(
                base(&[gimli::DW_AT_addr_base, gimli::DW_AT_GNU_addr_base]).unwrap_or(0),
            ),
            loclists_base: base(&[gimli::DW_AT_loclists_base]).map_or(
                DebugLocListsBase::default_for_encoding_and_file(encoding, kind),
                DebugLocListsBase,
            ),
            rnglists_base: base(&[gimli::DW_AT_rnglists_base, gimli::DW_AT_GNU_ranges_base])
                .map_or(
                    DebugRngListsBase::default_for_encoding_and_file(encoding, kind),
                    DebugRngListsBase,
                ),
            dwo_id: match (header.type_(), root.attr_value(gimli::DW_AT_GNU_dwo_id)) {
                (UnitType::Skeleton(id) | UnitType::SplitCompilation(id), _)
                | (_, Some(AttributeValue::DwoId(id))) => Some(id),
                _ => None,
            },
            name: None,
            comp_dir: None,
            low_pc: 0,
            line_program: None,
            header,
            abbreviations,
        };
        let low_pc = root.attr_value(gimli::DW_AT_low_pc);
        unit.low_pc = low_pc.and_then(|it| dwarf.attr_address(&unit, it).ok()?).unwrap_or(0);
        let mut ranges = dwarf.die_ranges(&unit, &root).ok();
        let code = std::iter::from_fn(|| ranges.as_mut()?.next().ok()?).collect();
        let (start, dwarf) = ((file, unit.header.offset().0), Arc::clone(dwarf));
        Some(OpenUnit { dialect: dialect(&root), code, start, dwarf, unit })
    }
}

/// After a damaged header it goes on at the next one whose length leads to another, or to the end.
fn headers<'a>(section: &DebugInfo<Reader<'a>>) -> Vec<UnitHeader<Reader<'a>>> {
    let len = section.reader().len();
    let header = |at| section.header_from_offset(DebugInfoOffset(at)).ok();
    let after = |at| Some(at + header(at)?.length_including_self());
    let is_sound = |at: &usize| after(*at).is_some_and(|end| end == len || header(end).is_some());
    let (mut all, mut last) = (Vec::new(), 0);
    let mut at = Some(0);
    while let Some(start) = at.filter(|at| *at < len) {
        at = match header(start) {
            Some(header) => {
                all.push(header);
                last = start;
                after(start)
            }
            None => (last + 1..len).find(is_sound),
        };
    }
    all
}

fn dialect(root: &Entry<'_>) -> Option<Dialect> {
    let AttributeValue::Language(language) = root.attr_value(gimli::DW_AT_language)? else {
        return None;
    };
    Some(match language.static_string()?.strip_prefix("DW_LANG_")? {
        "Rust" => Dialect::Rust,
        name if name.starts_with("C_plus_plus") => Dialect::Cpp,
        name if name.trim_end_matches(|it: char| it.is_ascii_digit()) == "C" => Dialect::C,
        _ => Dialect::Other,
    })
}

/// Unpacks a file's sections side by side.
fn read<'a>(
    sections: &'a Sections,
    file: &ElfFile,
    name: fn(SectionId) -> Option<&'static str>,
    also: &[SectionId],
) -> impl Fn(SectionId) -> Result<Reader<'a>, gimli::Error> {
    let unpack =
        |id| (id, sections.push(name(id).and_then(|it| file.section(it)).unwrap_or_default()));
    let indexes = parallel::map([&NEEDED_SECTIONS, also].concat(), unpack);
    move |id| {
        let bytes = indexes.iter().find(|it| it.0 == id).map(|(_, at)| &*sections[*at]);
        Ok(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
    }
}

fn load<'a>(
    sections: &'a Sections,
    file: &ElfFile,
    name: fn(SectionId) -> Option<&'static str>,
) -> Dwarf<Reader<'a>> {
    Dwarf::load(read(sections, file, name, &[])).unwrap_or_default()
}

fn load_package<'a>(sections: &'a Sections, file: &ElfFile) -> Option<DwarfPackage<Reader<'a>>> {
    let read = read(sections, file, SectionId::dwo_name, &PACKED_SECTIONS);
    DwarfPackage::load(read, Reader::default()).ok()
}

pub fn number(entry: &Entry<'_>, attribute: DwAt) -> Option<u64> {
    let value = entry.attr(attribute)?;
    value.udata_value().or_else(|| Some(value.sdata_value()? as u64))
}
