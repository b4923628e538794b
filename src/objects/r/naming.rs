//! The steps of paths in R's syntax, both ways: from an edge to its name, and from a name to values.

use super::labelling::Part;
use super::state::{R, Session};
use crate::base::Addr;
use crate::heap::Block;
use crate::notation::{ENVIRONMENT, Literal, PARENT, Segment, Step};
use crate::objects::TypeId;
use crate::runtimes::r::{Node, kind};

/// With more entries than this, a list or an environment is a table, and its names are data.
const MOST_FIELDS: usize = 48;
const MOST_FIELDS_OF_A_CLASS: usize = 96;
const LONGEST_KEY: usize = 60;
/// The slot in which an object of a reference class has its environment, which `$` looks into.
const HIDDEN_SLOT: &[u8] = b".xData";

fn is_syntactic(name: &[u8]) -> bool {
    name.first().is_some_and(|first| first.is_ascii_alphabetic() || *first == b'.')
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(byte))
}

/// A name as a program has to write it.
pub fn identifier(name: &[u8]) -> String {
    let text = String::from_utf8_lossy(name);
    if is_syntactic(name) { text.into() } else { format!("`{text}`") }
}

/// What the names in a container are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Names {
    Fields,
    /// Fields, but for those with digits, which were more likely put together from data.
    Mixed,
    Keys,
}

impl Names {
    fn segment(self, name: &[u8]) -> Segment {
        let is_field =
            self == Names::Fields || self == Names::Mixed && !name.iter().any(u8::is_ascii_digit);
        match is_field && is_syntactic(name) && name.len() <= LONGEST_KEY {
            true => Segment::field(String::from_utf8_lossy(name).into_owned()),
            false => Segment::Key(Literal::quoted(name, LONGEST_KEY)),
        }
    }
}

impl Session {
    fn names_in(&self, container: Node<'_>) -> Names {
        let is_environment = container.kind() == kind::ENVIRONMENT;
        let count = match is_environment {
            true => self.reader.bindings(container).take(MOST_FIELDS_OF_A_CLASS + 1).count(),
            false => container.elements().len(),
        };
        // Only a function's frame has no table.
        let is_declared =
            container.has_class() || is_environment && container.third() == self.reader.nil;
        match count {
            ..=MOST_FIELDS_OF_A_CLASS if is_declared => Names::Fields,
            ..=MOST_FIELDS => Names::Mixed,
            _ => Names::Keys,
        }
    }

    /// Each entry of a list, a pairlist or an environment: its name if it has one, and its value.
    pub fn entries<'a>(
        &'a self,
        node: Node<'a>,
    ) -> Box<dyn Iterator<Item = (Option<Addr>, Addr)> + 'a> {
        let reader = &self.reader;
        let of_cell =
            |cell: Node<'a>| (Some(cell.third()).filter(|it| *it != reader.nil), cell.first());
        match node.kind() {
            kind::ENVIRONMENT => Box::new(reader.bindings(node).map(of_cell)),
            kind::PAIR | kind::CALL | kind::DOTS => {
                Box::new(reader.pairs(node.address).map(of_cell))
            }
            kind::LIST | kind::EXPRESSION | kind::CHARACTER => {
                let names = reader.attribute(node, "names").into_iter().flat_map(Node::elements);
                let names = names.map(Some).chain(std::iter::repeat(None));
                Box::new(names.zip(reader.materialised(node).elements()))
            }
            _ => Box::new(std::iter::empty()),
        }
    }

    pub fn step_to_entry(&self, container: Node<'_>, index: usize, name: Option<Addr>) -> Segment {
        match name.and_then(|at| self.reader.text(at)).filter(|name| !name.is_empty()) {
            Some(name) => self.names_in(container).segment(name),
            None => Segment::Index(index as u64 + 1),
        }
    }

    pub fn name_edge(&self, source: Block, label: TypeId, target: Block) -> Step {
        let node = self.reader.node_in(source);
        let segment =
            node.and_then(|node| self.segment(node, self.kinds.part(label), target.span.start));
        R.step(Vec::from_iter(segment))
    }

    /// `None` for a silent step.
    fn segment(&self, node: Node<'_>, part: Option<Part>, target: Addr) -> Option<Segment> {
        let reader = &self.reader;
        let tag = || reader.text(node.third());
        let text = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
        let is_dependent =
            self.dependents.get(&node.address).is_some_and(|it| it.contains(&target));
        match (node.kind(), part) {
            _ if target == node.attributes() || node.is_altrep() => None,
            _ if is_dependent => Some(Segment::field("<finalizer>")),
            (kind::PAIR | kind::CALL | kind::DOTS, _) if target == node.second() => None,
            (_, Some(Part::Slot)) => {
                tag().filter(|it| *it != HIDDEN_SLOT).map(|it| Segment::Slot(text(it)))
            }
            (_, Some(Part::Attribute)) => tag().map(|it| Segment::Attribute(text(it))),
            (_, Some(Part::BindingTable | Part::SymbolEntry)) => None,
            (kind::PAIR | kind::CALL | kind::DOTS, _) if target == node.third() => None,
            (kind::PAIR | kind::CALL | kind::DOTS, _) => {
                Some(tag().map_or(Segment::AnyElement, |name| Names::Mixed.segment(name)))
            }
            (kind::ENVIRONMENT, _) if target == node.first() || target == node.third() => None,
            (kind::ENVIRONMENT | kind::LIST | kind::EXPRESSION, _) => {
                let is_environment = node.kind() == kind::ENVIRONMENT;
                let is_it = |value: Addr| {
                    value == target || is_environment && reader.forced(value) == target
                };
                match self.entries(node).enumerate().find(|(_, (_, value))| is_it(*value)) {
                    Some((index, (name, _))) => Some(self.step_to_entry(node, index, name)),
                    None => Some(Segment::Call(PARENT)),
                }
            }
            (kind::CLOSURE, _) if target == node.third() => Some(Segment::Call(ENVIRONMENT)),
            (kind::CLOSURE, _) => Some(Segment::field("<code>")),
            (kind::PROMISE, _) if target == node.third() => Some(Segment::field("<promise>")),
            (kind::EXTERNAL_POINTER, _) if target == node.second() => {
                Some(Segment::field("<protected>"))
            }
            (kind::EXTERNAL_POINTER, _) if target == node.third() => Some(Segment::field("<tag>")),
            _ => None,
        }
    }

    /// `x$a` and `x[["a"]]` both mean an entry, whichever a path would print.
    pub fn selected(&self, node: Node<'_>, segment: &Segment) -> Option<Vec<Addr>> {
        let reader = &self.reader;
        let node = reader.node(reader.forced(node.address))?;
        let node = reader
            .attribute(node, ".xData")
            .filter(|_| !matches!(segment, Segment::Slot(_)))
            .unwrap_or(node);
        let named = |is_it: &dyn Fn(&[u8]) -> bool| {
            let mut entries = self.entries(node);
            entries
                .find(|(name, _)| name.and_then(|at| reader.text(at)).is_some_and(is_it))
                .map(|it| it.1)
        };
        let found = match segment {
            Segment::Field(name) if name.starts_with('<') => return None,
            Segment::Field(name) => named(&|own| own == name.trim_matches('`').as_bytes()),
            Segment::Key(key) => named(&|own| {
                let in_single_quotes =
                    key.0.strip_prefix('\'').and_then(|it| it.strip_suffix('\''));
                in_single_quotes.is_some_and(|it| it.as_bytes() == own)
                    || Literal::quoted(own, LONGEST_KEY) == *key
            }),
            Segment::Index(index) => {
                self.entries(node).nth(index.checked_sub(1)? as usize).map(|it| it.1)
            }
            Segment::Slot(name) => reader.attribute(node, name).map(|it| it.address),
            Segment::AnyElement => {
                let all: Vec<Addr> = self.entries(node).map(|it| reader.forced(it.1)).collect();
                return Some(all).filter(|all| !all.is_empty());
            }
            _ => None,
        };
        Some(vec![reader.forced(found?)])
    }
}
