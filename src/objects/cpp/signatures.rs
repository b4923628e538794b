//! A first word that tells a block's type: a vtable, or any other pointer to constant memory.

use rustc_hash::FxHashMap;

use super::rtti::Rtti;
use crate::allocators::State;
use crate::base::{Addr, Span};
use crate::heap::{Block, Region, Usage};
use crate::objects::{Evidence, ProcessImage, Signature, SignatureSource, Type, TypeName};
use crate::symbols::{Symdef, demangle};

/// A control block of `shared_ptr` has a vtable and two counts, and then the object or its address.
const COUNTS_LEN: u64 = 8;

/// The memory that a signature can point at.
pub struct Targets {
    /// Sorted, with whether each is writable.
    spans: Vec<(Span, bool)>,
    /// A bit for each megabyte of addresses, modulo the table's size, that has such memory.
    filter: Vec<u64>,
}

const FILTER_SHIFT: u32 = 20;
const FILTER_BITS: u64 = 1 << 16;

impl Targets {
    pub fn new(image: &ProcessImage) -> Targets {
        let is_constant = |region: &&Region| {
            let is_reserve = matches!(
                region.usage,
                Usage::Allocator { .. } | Usage::StackGuard(_) | Usage::ModuleGap(_)
            );
            let is_readable = region.permissions.read || region.permissions.execute;
            is_readable && !region.permissions.write && !is_reserve
        };
        let modules = &image.dump.modules;
        let data = Span::merge(modules.iter().flat_map(|module| module.data.clone()).collect());
        let regions = image.ranges.regions.iter().filter(is_constant).map(|region| region.span);
        // gcore leaves out some of the modules' mappings altogether.
        let segments =
            modules.iter().flat_map(|module| &module.segments).flat_map(|s| s.subtract(&data));
        let constant =
            Span::merge(regions.chain(segments).collect()).into_iter().map(|span| (span, false));
        let mut spans: Vec<_> = constant.chain(data.iter().map(|span| (*span, true))).collect();
        spans.sort_unstable();
        let mut filter = vec![0; FILTER_BITS as usize / 64];
        for (span, _) in &spans {
            let units =
                (span.start >> FILTER_SHIFT..=span.end >> FILTER_SHIFT).take(FILTER_BITS as usize);
            units.for_each(|unit| filter[(unit % FILTER_BITS) as usize / 64] |= 1 << (unit % 64));
        }
        Targets { spans, filter }
    }

    /// Dismisses most words without a search.
    #[inline]
    pub fn may_hold(&self, address: Addr) -> bool {
        let unit = address >> FILTER_SHIFT;
        self.filter[(unit % FILTER_BITS) as usize / 64] >> (unit % 64) & 1 != 0
    }

    /// Whether `address` is writable, if it is among the targets.
    pub fn find(&self, address: Addr) -> Option<bool> {
        Some(self.spans[Span::search(&self.spans, address, |(span, _)| *span)?].1)
    }
}

/// Reads single blocks' signatures, for answers that need no pass over the whole heap.
pub struct SignatureReader<'a> {
    rtti: Rtti<'a>,
    targets: Targets,
    known: FxHashMap<Addr, Option<Signature>>,
}

impl<'a> SignatureReader<'a> {
    pub fn new(image: &'a ProcessImage) -> SignatureReader<'a> {
        SignatureReader {
            rtti: Rtti::new(image),
            targets: Targets::new(image),
            known: FxHashMap::default(),
        }
    }

    pub fn of(&mut self, block: Block) -> Option<&Signature> {
        let start = block.span.start;
        let word =
            self.rtti.image.dump.memory.word(start).filter(|_| block.state == State::Used)?;
        let is_writable = self.targets.may_hold(word).then(|| self.targets.find(word))??;
        let read = || Signed::read(&self.rtti, word, is_writable, start)?.info.signature;
        self.known.entry(word).or_insert_with(read).as_ref()
    }
}

/// What a signature says of its blocks.
pub struct Signed {
    pub info: Type,
    pub is_vtable: bool,
    pub sharing: Sharing,
    /// Its class, or a base of that, is libc++'s.
    pub is_llvm: bool,
}

/// Each kind of control block comes with the type of its object.
#[derive(PartialEq, Eq)]
pub enum Sharing {
    None,
    /// The object is inside.
    InPlace(String),
    /// It points at the object, right after its counts.
    Plain(String),
    /// It has a deleter too, which may be for an array or for no block at all.
    Custom(String),
}

impl Sharing {
    fn of(class: &str) -> Option<Sharing> {
        let name = class
            .strip_prefix("std::_Sp_counted_")
            .or(class.strip_prefix("std::__1::__shared_ptr_"))?;
        let (template, arguments) = name.split_once('<')?;
        let argument = first_argument(arguments)?;
        let object = |name: &str| name.trim_end_matches(" const").to_owned();
        let pointee = object(argument.strip_suffix('*').unwrap_or(argument));
        match template {
            "ptr_inplace" | "emplace" => Some(Sharing::InPlace(object(argument))),
            "pointer" if arguments.contains("default_delete<") && !arguments.contains("[]") => {
                Some(Sharing::Plain(pointee))
            }
            "ptr" => Some(Sharing::Plain(pointee)),
            "deleter" | "pointer" => Some(Sharing::Custom(pointee)),
            _ => None,
        }
    }
}

impl Signed {
    /// `example` is a block that starts with `address`.
    pub fn read(
        rtti: &Rtti<'_>,
        address: Addr,
        is_writable: bool,
        example: Addr,
    ) -> Option<Signed> {
        use SignatureSource::{VtableFromBinary, VtableFromSymdefs};
        let image = rtti.image;
        let type_info = rtti.type_info(address);
        let (name, source) = identify(rtti, address, type_info, is_writable)?;
        let is_vtable =
            type_info.is_some() || matches!(source, VtableFromSymdefs | VtableFromBinary);
        let class = name.as_ref().filter(|_| is_vtable);
        let sharing = class.map(TypeName::key).and_then(Sharing::of).unwrap_or(Sharing::None);
        let mut bases = type_info.map(|info| rtti.bases(info)).unwrap_or_default();
        let is_llvm = class.into_iter().chain(&bases).any(|it| it.key().starts_with("std::__1::"));
        let shown = match &sharing {
            Sharing::None => {
                class.cloned().unwrap_or_else(|| unnamed(image, address, is_vtable).into())
            }
            Sharing::Plain(object) | Sharing::Custom(object) => {
                format!("std::shared_ptr<{object}> control block").into()
            }
            Sharing::InPlace(object) => {
                let vtable =
                    image.dump.memory.word(example.saturating_add(object_offset(image, is_llvm)));
                let own = vtable.and_then(|vtable| rtti.type_info(vtable));
                bases.extend(own.into_iter().flat_map(|info| rtti.bases(info)));
                object.as_str().into()
            }
        };
        // Like chap, take no address for a signature that the core does not even list, unless named.
        let is_signature = name.is_some() || image.dump.memory.mapping_at(address).is_some();
        let signature = is_signature.then_some(Signature { address, name, source });
        let evidence = match type_info {
            Some(_) => Evidence::Runtime,
            None if is_vtable => Evidence::Declared,
            None => Evidence::Guess,
        };
        let info = Type { name: shown, evidence, signature, bases, ..Type::default() };
        Some(Signed { info, is_vtable, sharing, is_llvm })
    }

    pub fn object_offset(&self, image: &ProcessImage) -> u64 {
        object_offset(image, self.is_llvm)
    }

    /// The owners that a control block's first count stands for. libc++ counts from -1.
    pub fn owners(&self, count: u32) -> u32 {
        count.wrapping_add(self.is_llvm.into())
    }
}

/// Where in a control block the object starts, unless its alignment is larger.
fn object_offset(image: &ProcessImage, is_llvm: bool) -> u64 {
    let word = image.dump.memory.word_size();
    word + if is_llvm { 2 * word } else { COUNTS_LEN }
}

fn identify(
    rtti @ Rtti { image, .. }: &Rtti<'_>,
    address: Addr,
    type_info: Option<Addr>,
    is_writable: bool,
) -> Option<(Option<TypeName>, SignatureSource)> {
    use SignatureSource::*;
    match type_info.and_then(|info| rtti.name(info)) {
        Some((name, true)) if is_writable => return Some((Some(name), WritableVtableFromCore)),
        Some((name, true)) => return Some((Some(name), VtableFromCore)),
        Some((name, false)) => return Some((Some(name), VtableFromBinary)),
        None if is_writable => return None,
        None => {}
    }
    // Without RTTI, only the symbol table knows a vtable.
    let symbol = image.symbols.symbol_at(address);
    if let Some(name) =
        symbol.and_then(|symbol| TypeName::of_class(symbol.mangled.strip_prefix(b"_ZTV")?))
    {
        return Some((Some(name), VtableFromBinary));
    }
    Some(match image.symbols.symdef(address) {
        Some(Symdef::Symbol { name, .. }) => match name.strip_prefix("vtable for ") {
            Some(class) => (Some(class.into()), VtableFromSymdefs),
            None => (Some(name.as_str().into()), UnwritableFromSymdefs),
        },
        Some(Symdef::Unknown) => (None, UnwritableMissingFromSymdefs),
        None => (None, UnwritableUnnamed),
    })
}

/// A name that is the same in every core of the program.
fn unnamed(image: &ProcessImage, address: Addr, is_vtable: bool) -> String {
    let symbol = image.symbols.symbol_at(address).filter(|symbol| symbol.span.start == address);
    match (image.symbols.module_offset(address), symbol) {
        (Some(place), _) if is_vtable => format!("class with vtable {place}"),
        (_, Some(symbol)) => format!("struct starting with &{}", demangle::symbol(symbol.mangled)),
        _ => "unrecognized".into(),
    }
}

fn first_argument(arguments: &str) -> Option<&str> {
    let mut depth = 0;
    let end = arguments.find(|character| {
        depth += i32::from("<({".contains(character)) - i32::from(">)}".contains(character));
        depth < 0 || (depth == 0 && character == ',')
    })?;
    Some(&arguments[..end])
}
