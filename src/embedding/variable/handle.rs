//! A variable, and the ways to come by one.

use crate::analysis::paths::{Meaning, Paths, Resolver};
use crate::base::{Addr, Result};
use crate::embedding::Opened;
use crate::heap::Block;
use crate::notation::{Language, Step, extend_path, segment_starts, without_calls};
use crate::objects::{Declared, Objects, Selected};
use crate::query;
use crate::snapshot::Snapshot;

/// One value, or with `[*]` in its path many. It belongs to the core that gave it.
#[derive(Clone)]
pub struct Variable {
    /// Without one it goes by its block's shortest, which is worked out only when asked for.
    path: Option<String>,
    pub(super) meanings: Vec<Meaning>,
    /// The same by their declarations, which know what lies inside a block too.
    declared: Option<(&'static Language, Vec<Selected>)>,
    /// It has come by way of `[*]`.
    pub(super) is_many: bool,
}

impl Variable {
    /// `path` may be an address too.
    pub fn find(core: &Opened, path: &str) -> Result<Variable> {
        core.with(|snapshot| Variable::named(snapshot, path.trim()))
    }

    pub(super) fn named(snapshot: &Snapshot, path: &str) -> Result<Variable> {
        let (resolver, objects) = (Resolver::new(snapshot)?, snapshot.objects()?);
        let declared = objects.offering(|it| it.declared).find_map(|(language, model)| {
            let values = model.look_up(&objects.labels, &without_calls(path), usize::MAX);
            (!values.is_empty()).then_some((language, values))
        });
        let meanings = match declared {
            Some(_) => resolver.look_up(path)?,
            None => query::meanings(snapshot, &resolver, path)?,
        };
        let starts = segment_starts(path, &objects.languages());
        let is_many =
            starts.iter().any(|at| ["[*]", "[[*]]"].iter().any(|all| path[*at..].starts_with(all)));
        let is_address = path.starts_with(|it: char| it.is_ascii_digit());
        Ok(Variable { path: (!is_address).then(|| path.into()), meanings, declared, is_many })
    }

    pub(super) fn at(
        snapshot: &Snapshot,
        path: Option<String>,
        pointers: &[Addr],
    ) -> Result<Variable> {
        let heap = snapshot.heap()?;
        let meanings = pointers.iter().map(|pointer| Meaning::at(heap, *pointer)).collect();
        Ok(Variable { path, meanings, declared: None, is_many: false })
    }

    pub(super) fn of_declared(
        path: String,
        language: &'static Language,
        values: Vec<Selected>,
    ) -> Variable {
        Variable {
            path: Some(path),
            meanings: Vec::new(),
            declared: Some((language, values)),
            is_many: false,
        }
    }

    pub(super) fn declared<'a>(
        &'a self,
        objects: &'a Objects,
    ) -> Option<(&'static Language, &'a dyn Declared, &'a [Selected])> {
        let (language, values) = self.declared.as_ref()?;
        let (_, model) = objects.offering(|it| it.declared).find(|(own, _)| own == language)?;
        Some((language, model, values))
    }

    pub(super) fn meanings(&self, snapshot: &Snapshot) -> Result<Vec<Meaning>> {
        let Some((_, model, values)) =
            self.declared(snapshot.objects()?).filter(|_| self.meanings.is_empty())
        else {
            return Ok(self.meanings.clone());
        };
        let (heap, pointers) = (snapshot.heap()?, values.iter().flat_map(|it| model.pointers(*it)));
        Ok(pointers.filter_map(|at| Some(Meaning::Block(heap.used_block_at(at)?, at))).collect())
    }

    /// Each with its block, unless it lies outside the heap.
    pub(super) fn pointers(&self, snapshot: &Snapshot) -> Result<Vec<(Option<Block>, Addr)>> {
        Ok(Resolver::new(snapshot)?.pointers(&self.meanings(snapshot)?).collect())
    }

    /// One step on from `other`.
    pub(super) fn after(self, other: &Variable) -> Variable {
        Variable { is_many: other.is_many, ..self }
    }

    pub(super) fn only_block(&self, snapshot: &Snapshot) -> Result<Option<Block>> {
        Ok(if let [(block, _)] = self.pointers(snapshot)?[..] { block } else { None })
    }

    pub(super) fn path(&self, snapshot: &Snapshot) -> Result<String> {
        if let Some(path) = &self.path {
            return Ok(path.clone());
        }
        let (paths, block) = (Paths::of(snapshot)?, self.only_block(snapshot)?);
        Ok(block.and_then(|it| paths.of_block(it.id)).map(|it| it.to_string()).unwrap_or_default())
    }
}

pub(super) fn extended(path: &str, step: &Step) -> String {
    extend_path(path.to_owned(), step)
}
