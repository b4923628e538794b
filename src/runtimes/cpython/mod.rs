//! Finds CPython in a process, without symbols, and chooses the layout of its structures.

mod interpreters;
mod layout;
mod schema;
mod script;
mod tables;

use memchr::memmem;

pub use interpreters::{Interpreter, ThreadState};
pub use schema::{ABSENT, Build, Flavour};
pub use script::script;
pub use tables::CpythonLayout;

use crate::base::{Addr, Order, Span};
use crate::dump::{Dump, Memory, Module, View};

/// Type objects are initialised data, which comes before a `.bss` that may be huge.
const LARGEST_DATA: u64 = 64 << 20;
const DEBUG_OFFSETS_COOKIE: &[u8] = b"xdebugpy";

pub struct Cpython {
    pub build: Build,
    /// Such as `3.11.7`.
    pub release: String,
    pub layout: CpythonLayout,
    /// The library or executable that holds it.
    pub module: Module,
    /// The address of `type`.
    pub type_type: Addr,
}

/// A CPython for which there is no layout.
pub struct Unsupported {
    pub release: String,
}

/// `type` is its own type, and that needs no version to see.
struct Metatype {
    address: Addr,
    ob_type: u64,
    basic_size: u64,
}

impl Cpython {
    pub fn find(dump: &Dump) -> Option<Result<Cpython, Unsupported>> {
        let mut modules: Vec<&Module> = dump.modules.iter().collect();
        modules.order_by_key(|module| (!module.name().contains("python"), !module.is_executable));
        modules.into_iter().find_map(|module| Cpython::find_in(&dump.memory, module))
    }

    fn find_in(memory: &Memory, module: &Module) -> Option<Result<Cpython, Unsupported>> {
        let heads =
            module.data.iter().map(|span| Span::sized(span.start, span.len().min(LARGEST_DATA)));
        let views: Vec<View> = heads.flat_map(|span| memory.pieces(span)).collect();
        let metatype = views.iter().find_map(|view| find_metatype(*view))?;
        // A program may link the library and never start it, or have shut it down.
        let release = views.iter().find_map(|view| release(view.bytes))?;
        let mut numbers = release.split('.').map(|number| number.parse::<u8>().ok());
        let version = numbers.next().flatten().zip(numbers.next().flatten());
        let fitting = layout::builds(memory.word_size()).find(|(build, layout)| {
            Some(build.version) == version
                && layout.ob_type == metatype.ob_type
                && layout.heap_type_size == metatype.basic_size
        });
        let Some((build, mut layout)) = fitting else {
            return Some(Err(Unsupported { release }));
        };
        let debug_offsets = |view: &View| {
            let mut found = memmem::find_iter(view.bytes, DEBUG_OFFSETS_COOKIE);
            let is_this_version = |table: &Addr| {
                (view.u8(table + 11), view.u8(table + 10))
                    == (Some(build.version.0), Some(build.version.1))
            };
            found.find_map(|offset| Some(view.start + offset as u64).filter(is_this_version))
        };
        if let Some(table) =
            views.iter().filter(|_| build.version >= (3, 13)).find_map(debug_offsets)
        {
            layout.overlay(memory, table);
        }
        let module = module.clone();
        Some(Ok(Cpython { build, release, layout, module, type_type: metatype.address }))
    }

    pub fn is_free_threaded(&self) -> bool {
        self.build.flavour == Flavour::FreeThreaded
    }
}

fn find_metatype(view: View) -> Option<Metatype> {
    let word = view.word_size;
    view.words().find_map(|(address, value)| {
        let ob_type = address.wrapping_sub(value);
        if ob_type != word && ob_type != 3 * word {
            return None;
        }
        // After the type come the size, the name, and the sizes of an instance and of an item.
        let field = |index: u64| view.word(address.wrapping_add(index * word));
        let (basic_size, member_size) = (field(3)?, field(4)?);
        let fits =
            field(1)? == 0 && member_size == 5 * word && (64..256).contains(&(basic_size / word));
        fits.then_some(Metatype { address: value, ob_type, basic_size })
    })
}

/// From the static buffer behind `sys.version`, such as `3.11.7 (main, Jan  1 2024, 10:00:00) [GCC`.
fn release(data: &[u8]) -> Option<String> {
    [&b"[GCC "[..], b"[Clang ", b"[Intel"]
        .into_iter()
        .flat_map(|compiler| memmem::find_iter(data, compiler))
        .find_map(|end| {
            let before = &data[end.saturating_sub(256)..end];
            let text = before.rsplit(|byte| !matches!(byte, b' '..=b'~' | b'\n')).next()?;
            let first = text.split(|byte| *byte == b' ').next()?;
            // The buffer may follow other printable bytes.
            let start = first.iter().position(|byte| *byte == b'.')?.checked_sub(1)?;
            let release = str::from_utf8(&first[start..]).ok()?;
            (release.starts_with(|c: char| c.is_ascii_digit()) && release.matches('.').count() == 2)
                .then(|| release.to_owned())
        })
}
