//! Where R's paths and its collector begin, and the calls that it is in.

use super::naming::identifier;
use super::state::Session;
use crate::base::{Addr, Result};
use crate::dump::Thread;
use crate::notation::Step;
use crate::objects::{
    Author, Labels, NamedRoot, RootName, RuntimeFrame, Scope, SuspendedTasks, Tasks,
};
use crate::runtimes::r::{Node, kind};
use crate::symbols::Variable;

const DEEPEST_SCOPE: usize = 64;
const MOST_LOCALS: usize = 64;

impl Session {
    pub fn named_roots(&self) -> Vec<NamedRoot> {
        let (reader, interpreter) = (&self.reader, &self.interpreter);
        let variable = |name| RootName::Variable(Variable { name, field: Step::default() });
        let root = |name, target, scope| NamedRoot { name, target, thread: None, scope };
        let table = |name, target| root(RootName::Table(name), target, Scope::Internal);
        let mut roots = Vec::new();
        let mut add = |prefix: Option<&str>, symbol: Addr, value: Addr| {
            let name = prefix
                .zip(reader.text(symbol))
                .map(|(it, name)| format!("{it}{}", identifier(name)));
            let forced = reader.forced(value);
            // A promise that was kept is only the way to its value.
            roots.extend((forced != value).then(|| table("R's promises", value)));
            roots.push(match name {
                _ if self.top_level.contains(&forced) || forced == reader.nil => return,
                Some(name) => root(variable(name), forced, Scope::Global),
                None => table("R's imports", forced),
            });
        };
        for top in &interpreter.top_level {
            let cells = reader.node(top.environment).into_iter().flat_map(|it| reader.bindings(it));
            cells.for_each(|cell| add(top.prefix.as_deref(), cell.third(), cell.first()));
        }
        for symbol in interpreter.base.iter().filter_map(|at| reader.node(*at)) {
            add(Some("base::"), symbol.address, symbol.second());
        }
        // Or else the first closure would be given its environment.
        let environments = interpreter.top_level.iter().map(|top| top.environment);
        roots.extend(
            environments
                .map(|at| root(RootName::Table("R's top-level environments"), at, Scope::Global)),
        );
        let calls =
            interpreter.calls.iter().rev().filter(|it| !self.top_level.contains(&it.environment));
        for call in calls {
            let name = variable(format!("{}()", self.callee(call.call)));
            let thread = self.thread_of(call.context);
            roots.push(NamedRoot { thread, ..root(name, call.environment, Scope::Frame) });
        }
        roots.extend(interpreter.symbol_table.map(|it| table("R's symbol table", it.start)));
        roots.extend(interpreter.string_table.map(|at| table("R's string table", at)));
        roots.extend(interpreter.preserved.map(|at| table("R_PreserveObject", at)));
        roots.extend(self.weak_references.iter().map(|at| table("R's finalizers", *at)));
        for (name, nodes) in &interpreter.tables {
            roots.extend(nodes.iter().map(|at| table(name, *at)));
        }
        roots.extend(reader.statics.iter().map(|at| table("R's own variables", *at)));
        roots
    }

    fn thread_of(&self, context: Addr) -> Option<usize> {
        // Newer releases keep most contexts on a stack of their own.
        let outer = self.interpreter.calls.iter().map(|call| call.context);
        let index = [context].into_iter().chain(outer).find_map(|at| self.ranges.thread_at(at))?;
        Some(self.reader.dump.threads[index].number)
    }

    /// A function as its call names it, which may be through `::` or `$`.
    fn callee(&self, call: Addr) -> String {
        let reader = &self.reader;
        let head = reader.node(call).map_or(0, Node::first);
        let name = |at: Addr| reader.text(at).map(identifier);
        let qualified = || {
            let parts: Vec<Addr> = reader.pairs(head).take(3).map(Node::first).collect();
            let [operator, left, right] = parts[..] else { return None };
            let operator =
                reader.text(operator).filter(|it| it.starts_with(b"::") || it == b"$")?;
            let left = name(left).map(|left| left + &String::from_utf8_lossy(operator));
            Some(left.unwrap_or_default() + &name(right)?)
        };
        name(head).or_else(qualified).unwrap_or_else(|| "<anonymous>".into())
    }

    fn author(&self, function: Addr) -> Author {
        let reader = &self.reader;
        let own = reader.of_kind(function, kind::CLOSURE).and_then(|it| reader.node(it.third()));
        let mut scopes =
            std::iter::successors(own, |it| reader.node(it.second())).take(DEEPEST_SCOPE);
        let top = scopes.find_map(|it| {
            self.interpreter.top_level.iter().find(|top| top.environment == it.address)
        });
        match top.and_then(|top| top.prefix.as_deref()) {
            Some("") => Author::Program,
            Some("base:::") | None => Author::Runtime,
            Some(_) => Author::Library,
        }
    }
}

impl Tasks for Session {
    fn frames(&self, thread: &Thread) -> Vec<RuntimeFrame> {
        let (reader, calls) = (&self.reader, &self.interpreter.calls);
        let is_its_own =
            calls.last().is_some_and(|it| self.thread_of(it.context) == Some(thread.number));
        let frames = calls.iter().filter(|_| is_its_own).map(|call| {
            let own =
                reader.node(call.environment).filter(|it| !self.top_level.contains(&it.address));
            let cells = own.into_iter().flat_map(|it| reader.bindings(it)).take(MOST_LOCALS);
            let local = |cell: Node<'_>| {
                Some((identifier(reader.text(cell.third())?), self.value_of(cell)))
            };
            RuntimeFrame {
                function: self.callee(call.call),
                location: String::new(),
                locals: cells.filter_map(local).collect(),
                author: self.author(call.function),
            }
        });
        frames.collect()
    }

    fn suspended(&self, _: &Labels) -> Result<Vec<SuspendedTasks>> {
        Ok(Vec::new())
    }
}
