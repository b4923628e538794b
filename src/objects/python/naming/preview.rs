//! Short renderings of values, as `repr` would give them.

use crate::base::Addr;
use crate::notation::Literal;
use crate::objects::python::libraries::{LibraryPreview, library_of};
use crate::objects::python::reading::Text;
use crate::objects::python::state::Python;
use crate::objects::python::types::Shape;
use crate::runtimes::cpython::ABSENT;

const LONGEST_TEXT: usize = 60;
const MOST_ITEMS: usize = 4;
const DEEPEST: usize = 2;
/// An int with more digits of 30 bits does not fit an `i128`.
const MOST_DIGITS: u64 = 4;

impl Python {
    pub fn preview(&self, object: Addr) -> Literal {
        Literal(self.preview_to(object, DEEPEST))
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

    fn preview_to(&self, object: Addr, depth: usize) -> String {
        self.readable_preview(object, depth).unwrap_or_else(|| "<unreadable>".into())
    }

    fn readable_preview(&self, object: Addr, depth: usize) -> Option<String> {
        let (py, layout, class) = (&self.py, &self.py.layout, self.class_of(object)?);
        let field = |offset| py.field(object, offset);
        let inner = |item| self.preview_to(item, depth - 1);
        let listed = |open: &str, items: &mut dyn Iterator<Item = String>, close: &str| {
            let mut items: Vec<String> = items.take(MOST_ITEMS + 1).collect();
            if let Some(extra) = items.get_mut(MOST_ITEMS) {
                *extra = "...".into();
            }
            format!("{open}{}{close}", items.join(", "))
        };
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
            Shape::Tuple if depth > 0 => Some(listed(
                "(",
                &mut py.tuple(object).map(inner),
                if field(layout.ob_size) == 1 { ",)" } else { ")" },
            )),
            Shape::List if depth > 0 => Some(listed(
                "[",
                &mut py
                    .words(field(layout.list_items), field(layout.ob_size))
                    .map(|(_, item)| inner(item)),
                "]",
            )),
            Shape::Dict | Shape::OrderedDict if depth > 0 => Some(listed(
                "{",
                &mut py
                    .items(object)
                    .map(|entry| format!("{}: {}", inner(entry.key), inner(entry.value))),
                "}",
            )),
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
            _ => Some(format!("<{}>", class.name)),
        }
    }

    fn int(&self, object: Addr) -> Option<i128> {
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

fn quoted(prefix: &str, text: Text) -> String {
    let escaped = |c: char| match c {
        '\'' | '\\' | '\n' | '\t' | '\r' => c.escape_default().to_string(),
        _ if c.is_control() || (prefix == "b" && !c.is_ascii()) => format!("\\x{:02x}", c as u32),
        _ => c.to_string(),
    };
    let shown: String = text.chars().take(LONGEST_TEXT).map(escaped).collect();
    format!("{prefix}'{shown}{}'", if text.len() > LONGEST_TEXT { "..." } else { "" })
}
