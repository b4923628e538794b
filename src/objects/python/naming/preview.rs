//! Short renderings of values, as `repr` would give them.

use std::cell::Cell;

use crate::base::Addr;
use crate::notation::Literal;
use crate::objects::python::libraries::{LibraryPreview, library_of};
use crate::objects::python::reading::{DictEntry, Text};
use crate::objects::python::state::Python;
use crate::objects::python::types::Shape;
use crate::runtimes::cpython::ABSENT;

/// How much of a value is shown.
pub struct Detail {
    longest_text: usize,
    most_items: usize,
    deepest: usize,
    /// Whether instances, sets and deques show what they hold.
    opens_all: bool,
    /// How many more values may be shown.
    budget: Cell<usize>,
}

impl Detail {
    /// In a path, or in `describe`.
    fn brief() -> Detail {
        Detail {
            longest_text: 60,
            most_items: 4,
            deepest: 2,
            opens_all: false,
            budget: Cell::new(usize::MAX),
        }
    }

    pub fn line() -> Detail {
        Detail { opens_all: true, budget: Cell::new(7), ..Detail::brief() }
    }

    pub fn screen() -> Detail {
        Detail {
            longest_text: 200,
            most_items: 12,
            deepest: 4,
            opens_all: true,
            budget: Cell::new(80),
        }
    }

    /// Each item is worked out only if there is room for it.
    fn list<T>(&self, items: impl Iterator<Item = T>, show: impl Fn(T) -> String) -> String {
        let mut shown = Vec::new();
        for item in items {
            if shown.len() == self.most_items || self.budget.get() == 0 {
                shown.push("...".into());
                break;
            }
            self.budget.set(self.budget.get() - 1);
            shown.push(show(item));
        }
        shown.join(", ")
    }
}

/// An int with more digits of 30 bits does not fit an `i128`.
const MOST_DIGITS: u64 = 4;

impl Python {
    pub fn preview(&self, object: Addr) -> Literal {
        self.show(object, &Detail::brief())
    }

    pub fn show(&self, object: Addr, detail: &Detail) -> Literal {
        Literal(self.preview_to(object, detail, detail.deepest))
    }

    /// Whether its preview says more than its class does.
    pub fn shows_a_value(&self, object: Addr) -> bool {
        let Some(class) = self.class_of(object) else { return true };
        match class.shape {
            Shape::Library(library) => {
                let preview = library_of(library).preview(self.library_reader(library), object);
                !matches!(preview, LibraryPreview::ClassName)
            }
            Shape::Str | Shape::Bytes | Shape::Int | Shape::ShortInt | Shape::Float => true,
            Shape::Tuple | Shape::List | Shape::Dict | Shape::OrderedDict => true,
            Shape::Type | Shape::OldClass | Shape::OldInstance => true,
            Shape::Module | Shape::Function | Shape::Code => true,
            _ => self.is_none(object),
        }
    }

    pub fn is_none(&self, object: Addr) -> bool {
        self.class_of(object).is_some_and(|class| class.name == "NoneType")
    }

    fn preview_to(&self, object: Addr, detail: &Detail, depth: usize) -> String {
        self.readable_preview(object, detail, depth).unwrap_or_else(|| "<unreadable>".into())
    }

    fn readable_preview(&self, object: Addr, detail: &Detail, depth: usize) -> Option<String> {
        let (py, layout, class) = (&self.py, &self.py.layout, self.class_of(object)?);
        let field = |offset| py.field(object, offset);
        let inner = |item| self.preview_to(item, detail, depth - 1);
        let listed = |items: &mut dyn Iterator<Item = Addr>| detail.list(items, inner);
        let quoted = |prefix, text| quoted(prefix, text, detail.longest_text);
        let opens = depth > 0 && detail.opens_all;
        let named = |kind: &str, name: Addr| Some(format!("<{kind} {}>", py.name(name)?));
        match class.shape {
            Shape::Str => Some(quoted(if py.version.0 == 2 { "u" } else { "" }, py.text(object)?)),
            Shape::Bytes => {
                Some(quoted(if py.version.0 == 2 { "" } else { "b" }, py.text(object)?))
            }
            Shape::Int | Shape::ShortInt => {
                let value = if class.shape == Shape::Int {
                    self.int(object)
                } else {
                    Some(py.signed(field(layout.object_size)).into())
                };
                Some(match value {
                    Some(value) if class.name == "bool" => {
                        if value == 0 { "False" } else { "True" }.into()
                    }
                    Some(value) => value.to_string(),
                    None => "<large int>".into(),
                })
            }
            Shape::Float => Some(format!(
                "{:?}",
                f64::from_bits(py.memory().u64(object.wrapping_add(layout.ob_fval))?)
            )),
            Shape::Tuple if depth > 0 => {
                let comma = if field(layout.ob_size) == 1 { "," } else { "" };
                Some(format!("({}{comma})", listed(&mut py.tuple(object))))
            }
            Shape::List if depth > 0 => {
                let items = py.words(field(layout.list_items), field(layout.ob_size));
                Some(format!("[{}]", listed(&mut items.map(|(_, item)| item))))
            }
            Shape::Dict | Shape::OrderedDict if depth > 0 => {
                let entry = |it: DictEntry| format!("{}: {}", inner(it.key), inner(it.value));
                Some(format!("{{{}}}", detail.list(py.items(object), entry)))
            }
            Shape::Set | Shape::Deque if opens => {
                let items = self.first_elements(object, detail.most_items + 1);
                Some(format!("{}([{}])", class.name, listed(&mut items.into_iter())))
            }
            Shape::Type => Some(format!("<class {}>", self.classes.at(object)?.name)),
            Shape::OldClass => named("class", field(layout.cl_name)),
            Shape::OldInstance => {
                named("instance of", py.field(field(layout.in_class), layout.cl_name))
            }
            Shape::Module => named("module", py.get(field(layout.object_size), "__name__")?),
            Shape::Function => named("function", field(layout.func_qualname))
                .or_else(|| named("function", field(layout.func_name))),
            Shape::Code => named("code", field(layout.co_name)),
            Shape::Library(library) => {
                Some(match library_of(library).preview(self.library_reader(library), object) {
                    LibraryPreview::ClassName => format!("<{}>", class.name),
                    LibraryPreview::Array(array) => format!("<{array}>"),
                    LibraryPreview::Unreadable(noun) => format!("<unreadable {noun}>"),
                })
            }
            _ if self.is_none(object) => Some("None".into()),
            Shape::Generator if opens => {
                let frame = self.object_at(object).and_then(|it| self.generator_frame(it));
                let name = frame.map_or("that has finished".into(), |it| self.function_name(it));
                Some(format!("<{} {name}>", class.name))
            }
            Shape::Plain | Shape::Exception if opens => {
                let attributes = self
                    .slots(object)
                    .into_iter()
                    .chain(self.attributes(object, detail.most_items + 1));
                Some(
                    match detail
                        .list(attributes, |(name, value)| format!("{name}={}", inner(value)))
                    {
                        none if none.is_empty() => format!("<{}>", class.name),
                        all => format!("{}({all})", class.name),
                    },
                )
            }
            _ => Some(format!("<{}>", class.name)),
        }
    }

    pub fn int(&self, object: Addr) -> Option<i128> {
        const NEGATIVE: u64 = 2;
        let (py, layout) = (&self.py, &self.py.layout);
        let (digits, is_negative) = if layout.lv_tag == ABSENT {
            let size = py.signed(py.field(object, layout.ob_size));
            (size.unsigned_abs(), size < 0)
        } else {
            let tag = py.field(object, layout.lv_tag);
            (tag >> 3, tag & 3 == NEGATIVE)
        };
        let width = self.class_of(object)?.item_size;
        let bits = if width == 2 { 15 } else { 30 };
        let digits =
            Some(digits).filter(|digits| *digits <= MOST_DIGITS && matches!(width, 2 | 4))?;
        let bytes = py.memory().bytes(object.wrapping_add(layout.ob_digit), digits * width)?;
        let digit =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |digit, byte| digit << 8 | i128::from(*byte));
        let value =
            bytes.chunks(width as usize).rev().fold(0, |value, bytes| value << bits | digit(bytes));
        Some(if is_negative { -value } else { value })
    }
}

fn quoted(prefix: &str, text: Text, longest: usize) -> String {
    let escaped = |c: char| match c {
        '\'' | '\\' | '\n' | '\t' | '\r' => c.escape_default().to_string(),
        _ if c.is_control() || (prefix == "b" && !c.is_ascii()) => format!("\\x{:02x}", c as u32),
        _ => c.to_string(),
    };
    let shown: String = text.chars().take(longest).map(escaped).collect();
    format!("{prefix}'{shown}{}'", if text.len() > longest { "..." } else { "" })
}
