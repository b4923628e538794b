//! Which file of a crate takes which names from which other, and the circles that this makes.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{UseTree, Visibility};

/// The segments of a path. A file is known by the path of its module.
type Segments = Vec<String>;
/// Within one folder: the names that a child takes from a sibling.
type Edges = BTreeMap<(String, String), BTreeSet<String>>;

#[derive(Default)]
struct File {
    children: Vec<String>,
    /// What each name that a `use` brings in stands for.
    aliases: BTreeMap<String, Segments>,
    private_uses: Vec<Segments>,
    in_code: Vec<Segments>,
}

#[derive(Default)]
pub struct Imports(BTreeMap<Segments, File>);

impl Imports {
    /// `source` gives the text of a file, such as `lib.rs`, if there is one.
    pub fn read(source: &dyn Fn(&str) -> Option<String>) -> Imports {
        let (mut imports, mut pending) = (Imports::default(), vec![Segments::new()]);
        while let Some(module) = pending.pop() {
            let stem = if module.is_empty() { "lib".to_owned() } else { module.join("/") };
            let code = source(&format!("{stem}.rs")).or_else(|| source(&format!("{stem}/mod.rs")));
            let mut file = File::default();
            file.visit_file(&syn::parse_file(&code.expect(&stem)).expect(&stem));
            pending.extend(file.children.iter().map(|child| joined(&module, child)));
            imports.0.insert(module, file);
        }
        imports
    }

    /// For each set of siblings that all lead to each other, the imports among them.
    pub fn circles(&self) -> Vec<String> {
        let mut circles = BTreeSet::new();
        for (folder, edges) in self.edges_by_folder() {
            for (start, _) in edges.keys() {
                let is_member = |node| leads(&edges, start, node) && leads(&edges, node, start);
                let lines: Vec<String> = (edges.iter())
                    .filter(|((from, to), _)| is_member(from) && is_member(to))
                    .map(|((from, to), names)| {
                        let names: Vec<&str> = names.iter().map(String::as_str).collect();
                        format!("  {from} -> {to}: {}", names.join(", "))
                    })
                    .collect();
                if !lines.is_empty() {
                    circles.insert(format!("in src/{folder}\n{}", lines.join("\n")));
                }
            }
        }
        circles.into_iter().collect()
    }

    fn edges_by_folder(&self) -> BTreeMap<String, Edges> {
        let mut folders = BTreeMap::<String, Edges>::new();
        for (user, file) in &self.0 {
            // A parent's `use` may be there only for its children. Another's may be a trait's.
            let uses = file.private_uses.iter().filter(|_| file.children.is_empty());
            for path in uses.chain(&file.in_code) {
                let (definer, Some(name)) = self.resolve(user, path) else { continue };
                if definer != *user {
                    let depth = user.iter().zip(&definer).take_while(|(a, b)| a == b).count();
                    let node =
                        |file: &Segments| file.get(depth).cloned().unwrap_or("mod.rs".into());
                    let folder = user[..depth].iter().map(|name| format!("{name}/")).collect();
                    let edges = folders.entry(folder).or_default();
                    edges.entry((node(user), node(&definer))).or_default().insert(name);
                }
            }
        }
        folders
    }

    /// The file where a path ends, and the name in it, unless the path is that of a module.
    /// Local names and those of other crates end in the file that has them.
    fn resolve(&self, from: &[String], path: &[String]) -> (Segments, Option<String>) {
        let Some((name, rest)) = path.split_first() else { return (from.to_vec(), None) };
        let file = &self.0[from];
        let is_child = file.children.contains(name);
        // A function may share its name with a module, or with the crate that it comes from.
        let alias = (file.aliases.get(name))
            .filter(|target| if is_child { rest.is_empty() } else { target[0] != *name });
        match (name.as_str(), alias) {
            ("crate", _) => self.resolve(&[], rest),
            ("self", _) => self.resolve(from, rest),
            ("super", _) => self.resolve(&from[..from.len().saturating_sub(1)], rest),
            (_, Some(target)) => self.resolve(from, &[target, rest].concat()),
            _ if is_child => self.resolve(&joined(from, name), rest),
            _ => (from.to_vec(), Some(name.clone())),
        }
    }
}

fn joined(path: &[String], last: &(impl ToString + ?Sized)) -> Segments {
    path.iter().cloned().chain([last.to_string()]).collect()
}

/// Whether a way of one step or more goes from `start` to `goal`.
fn leads(edges: &Edges, start: &str, goal: &str) -> bool {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(node) = pending.pop() {
        let next = edges.keys().filter(|(from, _)| from == node).map(|(_, to)| to.as_str());
        pending.extend(next.filter(|to| seen.insert(*to)));
    }
    seen.contains(goal)
}

impl File {
    fn add_use(&mut self, prefix: &[String], tree: &UseTree, is_private: bool) {
        let (last, alias) = match tree {
            UseTree::Path(it) => {
                return self.add_use(&joined(prefix, &it.ident), &it.tree, is_private);
            }
            UseTree::Group(it) => {
                return it.items.iter().for_each(|tree| self.add_use(prefix, tree, is_private));
            }
            // It hides which names are taken, so it counts as taking them all.
            UseTree::Glob(_) => return self.in_code.push(joined(prefix, "*")),
            UseTree::Name(it) => (&it.ident, None),
            UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        let path = if last == "self" { prefix.to_vec() } else { joined(prefix, last) };
        self.private_uses.extend(is_private.then(|| path.clone()));
        self.aliases.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path);
    }

    /// A macro's arguments have no grammar, so whatever looks like a path is taken for one.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut punctuation = String::new();
        for token in tokens {
            match token {
                TokenTree::Punct(mark) => {
                    punctuation.push(mark.as_char());
                    punctuation.extend((mark.spacing() == Spacing::Alone).then_some(' '));
                    continue;
                }
                TokenTree::Ident(name) => match (punctuation.as_str(), self.in_code.last_mut()) {
                    (":: ", Some(path)) => path.push(name.to_string()),
                    (". " | "?. ", _) => {}
                    _ => self.in_code.push(vec![name.to_string()]),
                },
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Literal(_) => {}
            }
            punctuation.clear();
        }
    }
}

impl Visit<'_> for File {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let mut lists = module.attrs.iter().filter_map(|it| it.meta.require_list().ok());
        if lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test") {
            return;
        }
        self.children.extend(module.content.is_none().then(|| module.ident.to_string()));
        // What is in a module without a file of its own is one `super` further from the rest.
        let mut inline = File::default();
        visit::visit_item_mod(&mut inline, module);
        for path in inline.private_uses.iter().chain(&inline.in_code) {
            self.in_code.push(path[usize::from(path[0] == "super")..].to_vec());
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&[], &item.tree, matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.in_code.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }
}
