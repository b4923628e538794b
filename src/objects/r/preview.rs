//! Values as R would write them, cut short.

use super::labelling::{explicit_class, implicit_class};
use super::naming::identifier;
use super::state::{R, Session};
use crate::base::Addr;
use crate::heap::Block;
use crate::notation::{Literal, Segment, Step};
use crate::objects::{Element, Fact, Labels, Value, Values};
use crate::runtimes::r::{Node, kind};

const MISSING_INTEGER: i32 = i32::MIN;
/// The low half of the NaN that stands for `NA`.
const MISSING_REAL: u32 = 1954;

/// How much of a value is written.
#[derive(Clone, Copy)]
struct Room {
    depth: usize,
    entries: usize,
    text: usize,
}

const LINE: Room = Room { depth: 1, entries: 4, text: 60 };
const SCREEN: Room = Room { depth: 2, entries: 12, text: 160 };

fn scalar(own: u8, bits: u64) -> String {
    match (own, bits as i32) {
        (kind::LOGICAL | kind::INTEGER, MISSING_INTEGER) => "NA".into(),
        (kind::LOGICAL, value) => if value == 0 { "FALSE" } else { "TRUE" }.into(),
        (kind::INTEGER, value) => format!("{value}L"),
        (kind::RAW, value) => format!("{value:#04x}"),
        _ => match f64::from_bits(bits) {
            value if value.is_nan() && bits as u32 == MISSING_REAL => "NA".into(),
            value if value.is_infinite() => if value < 0.0 { "-Inf" } else { "Inf" }.into(),
            // Seven digits, as R prints.
            value => format!("{value:.6e}")
                .parse()
                .map_or(String::new(), |it: f64| format!("{it:?}").trim_end_matches(".0").into()),
        },
    }
}

impl Session {
    /// What a binding holds.
    pub fn value_of(&self, cell: Node<'_>) -> Literal {
        Literal(
            cell.unboxed()
                .map_or_else(|| self.write(cell.first(), LINE), |(own, bits)| scalar(own, bits)),
        )
    }

    /// As `length()`.
    pub fn length_of(&self, node: Node<'_>) -> Option<u64> {
        let reader = &self.reader;
        match node.kind() {
            kind::ENVIRONMENT => Some(reader.bindings(node).count() as u64),
            kind::PAIR => Some(reader.pairs(node.address).count() as u64),
            kind::STRING | kind::WEAK_REFERENCE => None,
            _ => reader.compact_length(node).or_else(|| reader.materialised(node).length()),
        }
    }

    pub fn facts_of(&self, node: Node<'_>) -> Vec<Fact> {
        let text = |bytes: &[u8]| Fact::Text {
            length: bytes.len() as u64,
            preview: Literal::quoted(bytes, LINE.text),
        };
        let preview = Literal(self.write(node.address, LINE));
        let fact = match (node.kind(), self.length_of(node)) {
            (kind::STRING, _) => text(node.data().bytes),
            (kind::CHARACTER, Some(1)) => {
                self.reader.first_text(node).map_or(Fact::Equals(preview), text)
            }
            (_, Some(count)) => Fact::Entries { count, preview: Some(preview) },
            (_, None) => Fact::Equals(preview),
        };
        let classes =
            self.reader.attribute(node, "class").into_iter().flat_map(Node::elements).skip(1);
        let bases = classes.filter_map(|at| self.reader.text(at)).take(SCREEN.entries);
        let bases: Vec<String> = bases.map(|name| String::from_utf8_lossy(name).into()).collect();
        [fact].into_iter().chain((!bases.is_empty()).then_some(Fact::Bases(bases))).collect()
    }

    fn write(&self, address: Addr, room: Room) -> String {
        let reader = &self.reader;
        let Some(node) = reader.node(reader.forced(address)) else { return "?".into() };
        let class = explicit_class(reader, node).map(String::from_utf8_lossy);
        let name = class.as_deref().unwrap_or(implicit_class(node.kind()));
        let plain = reader.materialised(node);
        let items: Vec<String> = match node.kind() {
            kind::NULL => return "NULL".into(),
            kind::STRING => return Literal::quoted(node.data().bytes, room.text).0,
            kind::SYMBOL => return reader.text(node.address).map(identifier).unwrap_or_default(),
            kind::EXTERNAL_POINTER => return format!("<{name}: {:#x}>", node.first()),
            _ if plain.is_altrep() => {
                let how = String::from_utf8_lossy(reader.representation(node).unwrap_or(b"ALTREP"));
                let length = self.length_of(node).map(|it| format!("[{it}]")).unwrap_or_default();
                return format!("<{name}{length}, {how}>");
            }
            kind::LOGICAL | kind::INTEGER | kind::REAL | kind::RAW => {
                let elements =
                    plain.data().bytes.chunks(plain.element_size().unwrap_or(1) as usize);
                let bits =
                    elements.map(|it| it.iter().rfold(0, |all, byte| all << 8 | u64::from(*byte)));
                bits.take(room.entries + 1).map(|it| scalar(node.kind(), it)).collect()
            }
            kind::CHARACTER => plain
                .elements()
                .take(room.entries + 1)
                .map(|at| match reader.of_kind(at, kind::STRING) {
                    Some(string) => Literal::quoted(string.data().bytes, room.text).0,
                    None => "?".into(),
                })
                .collect(),
            kind::LIST | kind::EXPRESSION | kind::PAIR | kind::ENVIRONMENT if room.depth > 0 => {
                let inner = Room { depth: room.depth - 1, ..LINE };
                let entry = |(name, value): (Option<Addr>, Addr)| {
                    let name = name.and_then(|at| reader.text(at)).filter(|it| !it.is_empty());
                    let name = name.map(|it| identifier(&it[..it.len().min(inner.text)]) + " = ");
                    name.unwrap_or_default() + &self.write(value, inner)
                };
                self.entries(node).take(room.entries + 1).map(entry).collect()
            }
            kind::S4 if room.depth > 0 => {
                let slots = reader
                    .attributes(node)
                    .filter_map(|cell| Some((reader.text(cell.third())?, cell.first())));
                let slot = |(name, value)| {
                    format!(
                        "{} = {}",
                        identifier(name),
                        self.write(value, Room { depth: room.depth - 1, ..LINE })
                    )
                };
                slots
                    .filter(|(name, _)| *name != b"class")
                    .take(room.entries + 1)
                    .map(slot)
                    .collect()
            }
            _ => return format!("<{name}>"),
        };
        let is_atomic = matches!(node.kind(), kind::LOGICAL..=kind::CHARACTER | kind::RAW);
        let more = (items.len() > room.entries).then_some("...");
        let shown: Vec<&str> =
            items.iter().take(room.entries).map(String::as_str).chain(more).collect();
        match shown[..] {
            [only] if is_atomic && class.is_none() => only.into(),
            [_, ..] if is_atomic && class.is_none() => format!("c({})", shown.join(", ")),
            _ => format!("{name}({})", shown.join(", ")),
        }
    }
}

impl Values for Session {
    fn value_in(&self, labels: &Labels, block: Block) -> Value {
        Value { address: block.span.start, type_id: labels.type_of(block.id) }
    }

    fn value_at(&self, pointer: Addr) -> Value {
        let plain = self.reader.node(pointer).map(|node| self.kinds.plain(node.kind(), false));
        Value { address: pointer, type_id: plain.unwrap_or_default() }
    }

    fn members(&self, value: Value, limit: usize) -> Vec<(Step, Value)> {
        let Some(node) = self.reader.node(value.address).filter(|it| it.kind() != kind::CHARACTER)
        else {
            return Vec::new();
        };
        let entries = self.entries(node).enumerate().filter(|(_, (_, value))| *value != 0);
        let entries =
            entries.map(|(index, (name, value))| (self.step_to_entry(node, index, name), value));
        let slots = self.reader.attributes(node).filter(|_| node.is_s4()).filter_map(|cell| {
            Some((
                Segment::Slot(String::from_utf8_lossy(self.reader.text(cell.third())?).into()),
                cell.first(),
            ))
        });
        let all = entries.chain(slots).take(limit);
        all.map(|(segment, value)| (R.step([segment]), self.value_at(value))).collect()
    }

    fn elements(&self, container: Value, wanted: std::ops::Range<usize>) -> Vec<Element> {
        let members = self.members(container, wanted.end).into_iter().skip(wanted.start);
        members
            .map(|(step, it)| Element { step, pointer: self.reader.forced(it.address), key: None })
            .collect()
    }

    fn unboxed(&self, _: &Labels, chain: &[Block]) -> Option<Addr> {
        let last = chain.last()?.span.start;
        Some(self.reader.forced(last)).filter(|value| *value != last)
    }

    fn preview(&self, value: Value) -> Literal {
        Literal(self.write(value.address, LINE))
    }

    fn print(&self, value: Value) -> Literal {
        Literal(self.write(value.address, SCREEN))
    }

    fn sample(&self, value: Value) -> Option<Literal> {
        Some(self.preview(value)).filter(|it| !it.0.starts_with('<'))
    }

    fn keys_like_values(&self, _: Value) -> Option<(Step, Vec<Addr>)> {
        None
    }

    fn select(&self, value: Value, segment: &Segment) -> Option<Vec<Addr>> {
        self.selected(self.reader.node(value.address)?, segment)
    }
}
