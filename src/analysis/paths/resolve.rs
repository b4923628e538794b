//! Finds what a typed path means, and what it could go on with.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::Paths;
use super::follow::Follower;
use crate::base::units::first_few;
use crate::base::{Addr, Error, Order, Result, closest};
use crate::graph::{Children, Graph, Holder, Node, Root, RootFinder};
use crate::heap::{Block, Heap};
use crate::notation::{Language, NATIVE, Segment, Step, parse, segment_starts, without_calls};
use crate::objects::{Declared, RootName, Scope, Selected};
use crate::snapshot::Snapshot;

/// A stripped program may have millions.
const MOST_ROOTS_OFFERED: usize = 100_000;

/// One of the things that a path means.
#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    Root(Node),
    /// With the pointer that led there, since a block may hold many values.
    Block(Block, Addr),
    /// A value that lies in no block, such as a small number of Python's.
    Outside(Addr),
}

impl Meaning {
    pub fn at(heap: &Heap, pointer: Addr) -> Meaning {
        heap.used_block_at(pointer)
            .map_or(Meaning::Outside(pointer), |it| Meaning::Block(it, pointer))
    }
}

/// Where a root's name ends in the text: pointers, each with the field that it is in.
type Starts<'t> = BTreeMap<&'t str, Vec<(Step, Addr)>>;

pub struct Resolver<'a> {
    paths: Paths<'a>,
    graph: &'a Graph,
    children: &'a Children,
    languages: Vec<&'static Language>,
    /// `[*]` means no more elements of one container than this.
    pub breadth: usize,
}

/// The one block that `text` leads to.
pub fn resolve(snapshot: &Snapshot, text: &str) -> Result<Block> {
    let resolver = Resolver::new(snapshot)?;
    let problem = match &resolver.blocks(&resolver.meanings(text)?)[..] {
        [only] => return Ok(*only),
        [] => "its value is not in the heap".to_owned(),
        several => {
            let addresses: Vec<_> =
                several.iter().map(|it| format!("{:x}", it.span.start)).collect();
            format!("it leads to several blocks: {}", first_few(&addresses))
        }
    };
    Err(refusal(text, &problem))
}

fn refusal(text: &str, problem: &str) -> Error {
    Error::command(format!("`{text}` is no address, and as a path {problem}"))
}

impl<'a> Resolver<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Result<Resolver<'a>> {
        let paths = Paths::of(snapshot)?;
        Ok(Resolver {
            paths,
            graph: snapshot.graph()?,
            children: snapshot.children()?,
            languages: paths.objects.languages(),
            breadth: usize::MAX,
        })
    }

    /// There is at least one.
    pub fn meanings(&self, text: &str) -> Result<Vec<Meaning>> {
        match self.look_up(text)? {
            none if none.is_empty() => Err(refusal(text, &self.fault_in(&without_calls(text))?)),
            found => Ok(found),
        }
    }

    /// A root stands for the blocks that it points at.
    pub fn blocks(&self, meanings: &[Meaning]) -> Vec<Block> {
        let blocks = meanings.iter().flat_map(|meaning| match *meaning {
            Meaning::Root(node) => self.seeds(node).take(self.breadth).collect(),
            Meaning::Block(block, _) => vec![block],
            Meaning::Outside(_) => Vec::new(),
        });
        let mut seen = FxHashSet::default();
        blocks.filter(|block| seen.insert(block.id)).collect()
    }

    /// Likewise, but each pointer with its block, unless it leads outside the heap.
    pub fn pointers(&self, meanings: &[Meaning]) -> impl Iterator<Item = (Option<Block>, Addr)> {
        meanings.iter().flat_map(|meaning| match *meaning {
            Meaning::Root(_) => {
                self.blocks(&[*meaning]).into_iter().map(|it| (Some(it), it.span.start)).collect()
            }
            Meaning::Block(block, pointer) => vec![(Some(block), pointer)],
            Meaning::Outside(pointer) => vec![(None, pointer)],
        })
    }

    /// Pointers to what `typed` leads to from any of `starts`.
    pub fn onward(
        &self,
        starts: impl Iterator<Item = Addr>,
        typed: &[Segment],
    ) -> Result<Vec<Addr>> {
        let starts = starts.map(|pointer| (pointer, typed.len()));
        Ok(Follower::new((self.paths, self.graph), self.breadth, typed, starts)?.ends())
    }

    /// The values that `text` means by the declarations of its variable, if there are any.
    pub fn declared(&self, text: &str) -> Option<(&'a dyn Declared, Vec<Selected>)> {
        let objects = self.paths.objects;
        let models = objects.offering(|it| it.declared).map(|(_, model)| model);
        let mut meant = models.map(|it| (it, it.look_up(&objects.labels, text, self.breadth)));
        meant.find(|(_, values)| !values.is_empty())
    }

    pub fn look_up(&self, text: &str) -> Result<Vec<Meaning>> {
        let (heap, text) = (&self.paths.image.heap, &*without_calls(text));
        let mut ends: Vec<Addr> = match self.declared(text) {
            Some((model, values)) => {
                let roots = self.roots_called(text);
                if !roots.is_empty() {
                    return Ok(roots);
                }
                let pointers = values.into_iter().flat_map(|value| model.pointers(value));
                pointers.filter(|at| heap.find(*at).is_some()).collect()
            }
            None => self.follow(self.named_starts(text), |it| it.ends())?,
        };
        if ends.is_empty() {
            let roots = self.roots_called(text);
            if !roots.is_empty() {
                return Ok(roots);
            }
            ends = self.follow_from_memory(text, |it| it.ends())?;
        }
        Ok(ends.into_iter().map(|at| Meaning::at(heap, at)).collect())
    }

    /// The paths that begin with `text` and end one segment further, or where that segment does.
    pub fn completions(&self, text: &str) -> Result<Vec<String>> {
        let starts = segment_starts(text, &self.languages);
        let mut all = self.continuations(&text[..starts.last().copied().unwrap_or(0)])?;
        if all.contains(text) {
            all.extend(self.continuations(text)?);
        }
        Ok(all.into_iter().filter(|path| path.starts_with(text) && path != text).collect())
    }

    /// `stem` with each segment that may follow it.
    fn continuations(&self, stem: &str) -> Result<BTreeSet<String>> {
        let mut steps = self.follow(self.named_starts(stem), |it| it.next_steps())?;
        if steps.is_empty() && !stem.is_empty() {
            steps = self.follow_from_memory(stem, |it| it.next_steps())?;
        }
        if let Some((model, values)) = self.declared(stem) {
            steps.extend(model.members(&self.paths.objects.labels, values[0]));
        }
        if self.paths.image.context().hides_values {
            steps.iter_mut().for_each(|step| *step = step.shape());
        }
        let named = self.graph.named.iter().map(|it| Root::from(&it.name).to_string());
        let roots = self.paths.ownership.roots().map(|(_, root)| root.to_string());
        let roots = named.take(MOST_ROOTS_OFFERED).chain(roots.take(MOST_ROOTS_OFFERED));
        let paths = steps.into_iter().map(|step| format!("{stem}{step}")).chain(roots);
        let cut = |mut path: String| {
            let starts = segment_starts(&path, &self.languages);
            let is_at_a_start = stem.is_empty() || starts.contains(&stem.len());
            path.truncate(starts.into_iter().find(|at| *at > stem.len()).unwrap_or(path.len()));
            is_at_a_start.then_some(path)
        };
        Ok(paths.filter(|path| path.starts_with(stem)).filter_map(cut).collect())
    }

    /// Says which part of a path that means nothing is the first to fail.
    fn fault_in(&self, text: &str) -> Result<String> {
        let mut cuts = segment_starts(text, &self.languages);
        cuts.insert(0, 0);
        cuts.push(text.len());
        for cut in cuts.windows(2).rev() {
            let (stem, part) = (&text[..cut[0]], &text[cut[0]..cut[1]]);
            let known = self.continuations(stem)?;
            let parts: Vec<&str> = known.iter().map(|path| &path[stem.len()..]).collect();
            if parts.contains(&part) && cut[1] == text.len() {
                let below = self.continuations(text)?.into_iter().collect::<Vec<_>>();
                return Ok(match below.is_empty() {
                    true => "it holds no block".into(),
                    false => format!("it is only the start of {}", first_few(&below)),
                });
            } else if parts.is_empty() && !stem.is_empty() && self.look_up(stem)?.is_empty() {
                continue;
            }
            if let Some(global) = self.as_a_global(text).filter(|_| stem.is_empty()) {
                return Ok(format!("it starts at no variable; did you mean `{global}`?"));
            }
            let advice = match closest(part, parts.iter().copied()) {
                Some(near) => format!("; did you mean `{stem}{near}`?"),
                None if stem.is_empty() => "; `tree` lists the largest".into(),
                None if parts.is_empty() => String::new(),
                None => format!("; it has {}", first_few(&parts)),
            };
            return Ok(match stem {
                "" => format!("it starts at no variable that holds a block{advice}"),
                _ => format!("no block is at `{part}` in `{stem}`{advice}"),
            });
        }
        Ok("it is empty".into())
    }

    /// `text` after the name of the program's own module, if that leads somewhere.
    fn as_a_global(&self, text: &str) -> Option<String> {
        let RootName::Variable(first) =
            &self.graph.named.iter().find(|it| it.scope == Scope::Global)?.name
        else {
            return None;
        };
        let path = format!("{}{}{text}", first.name, self.languages.first()?.field);
        self.follow(self.named_starts(&path), |it| it.ends())
            .is_ok_and(|ends| !ends.is_empty())
            .then_some(path)
    }

    /// Names have dots too, so `os.path.sep` may begin at either of two. The longer one stands.
    fn follow<T>(&self, starts: Starts<'_>, harvest: fn(Follower<'_>) -> Vec<T>) -> Result<Vec<T>> {
        let mut starts: Vec<_> = starts.into_iter().collect();
        starts.order_by_key(|(rest, _)| rest.len());
        for (rest, pointers) in starts {
            let Ok(typed) = parse(rest, &self.languages) else { continue };
            let firsts = pointers
                .iter()
                .filter_map(|(field, at)| Some((*at, field.strip_from(&typed)?.len())));
            let found =
                harvest(Follower::new((self.paths, self.graph), self.breadth, &typed, firsts)?);
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(Vec::new())
    }

    fn follow_from_memory<T>(
        &self,
        text: &str,
        harvest: fn(Follower<'_>) -> Vec<T>,
    ) -> Result<Vec<T>> {
        match self.follow(self.root_starts(text), harvest)? {
            none if none.is_empty() => self.follow(self.alias_starts(text), harvest),
            found => Ok(found),
        }
    }

    /// A runtime's modules and locals.
    fn named_starts<'t>(&self, text: &'t str) -> Starts<'t> {
        let mut starts = Starts::new();
        for root in &self.graph.named {
            if let RootName::Variable(variable) = &root.name
                && let Some(rest) = text.strip_prefix(&variable.name)
            {
                starts.entry(rest).or_default().push((variable.field.clone(), root.target));
            }
        }
        starts
    }

    /// The roots that were the first to claim a block. One that is no variable may have a type after it.
    fn root_starts<'t>(&self, text: &'t str) -> Starts<'t> {
        let mut starts = Starts::new();
        for (node, root) in self.paths.ownership.roots() {
            let Some((rest, field)) = after_root(root, text) else { continue };
            for block in self.seeds(node) {
                let name = self.paths.objects.labels.info(block.id).name.as_str();
                let rest = rest.strip_prefix(' ').map_or(Some(rest), |it| it.strip_prefix(name));
                rest.inspect(|rest| {
                    starts.entry(rest).or_default().push((field.clone(), block.span.start))
                });
            }
        }
        starts
    }

    /// The static variables whose blocks another root has claimed. Naming them all takes time.
    fn alias_starts<'t>(&self, text: &'t str) -> Starts<'t> {
        let (image, mut starts) = (self.paths.image, Starts::new());
        let mut finder = RootFinder::new(image, self.graph);
        for anchor in self.graph.anchors.iter().filter(|it| matches!(it.holder, Holder::Memory(_)))
        {
            if let Some((rest, field)) = after_root(&finder.root_of(anchor), text) {
                starts
                    .entry(rest)
                    .or_default()
                    .push((field, image.heap.block(anchor.target).span.start));
            }
        }
        starts
    }

    /// The roots that are called just this, or else the fields of the one that is.
    fn roots_called(&self, text: &str) -> Vec<Meaning> {
        let (mut whole, mut parts) = (Vec::new(), Vec::new());
        for (node, root) in self.paths.ownership.roots() {
            let typed = after_root(root, text)
                .and_then(|(rest, field)| Some((parse(rest, &self.languages).ok()?, field)));
            match typed {
                Some((typed, field)) if field.strip_from(&typed) == Some(&[]) => whole.push(node),
                Some((typed, field))
                    if NATIVE.step(&typed[..]).strip_from(field.segments()).is_some() =>
                {
                    parts.push(node)
                }
                _ => {}
            }
        }
        let nodes = if whole.is_empty() { parts } else { whole };
        nodes
            .into_iter()
            .filter(|root| self.seeds(*root).next().is_some())
            .map(Meaning::Root)
            .collect()
    }

    /// The blocks that a root, or a part of it, was the first to claim.
    fn seeds(&self, root: Node) -> impl Iterator<Item = Block> {
        let (ownership, children) = (self.paths.ownership, self.children);
        let children = move |node| children.of(ownership, node);
        let below = children(root).flat_map(move |child| {
            let inner = ownership.block(child).is_none().then(|| children(child));
            [child].into_iter().chain(inner.into_iter().flatten())
        });
        below.filter_map(|node| Some(self.paths.image.heap.block(ownership.block(node)?)))
    }
}

/// What follows a root's name in `text`, and the field of the root that must come first in that.
fn after_root<'t>(root: &Root, text: &'t str) -> Option<(&'t str, Step)> {
    let rest = match root {
        Root::Variable(variable) => {
            return Some((text.strip_prefix(&variable.name)?, variable.field.clone()));
        }
        Root::ModuleData { module, offset } => {
            let digits = text.strip_prefix(module)?.strip_prefix("+0x")?;
            let rest = digits.trim_start_matches(|it: char| it.is_ascii_hexdigit());
            (u64::from_str_radix(&digits[..digits.len() - rest.len()], 16) == Ok(*offset))
                .then_some(rest)
        }
        _ if !text.starts_with('(') => None,
        _ => text
            .strip_prefix(&root.to_string())
            .or_else(|| text.strip_prefix(&root.shape().to_string())),
    };
    Some((rest?, Step::default()))
}
