//! The tree of held memory as a pprof profile, with each path for a stack.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;

use crate::analysis::retainers::{Branch, Tree};
use crate::base::{Result, Totals};
use crate::render::escape;

/// The fields of pprof's `profile.proto` that are used. An `i64` name is an index in `strings`.
#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "5")]
    file_name: i64,
    /// Keeps pprof from looking for the binary.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
}

const MAPPING: u64 = 1;

#[derive(Default)]
struct Builder {
    profile: Profile,
    /// By name, the id of both a function and its location.
    frames: FxHashMap<String, u64>,
}

impl Builder {
    fn string(&mut self, text: &str) -> i64 {
        self.profile.strings.push(escape(text).into_owned());
        self.profile.strings.len() as i64 - 1
    }

    fn frame(&mut self, path: &str) -> u64 {
        if let Some(id) = self.frames.get(path) {
            return *id;
        }
        let (id, name) = (self.frames.len() as u64 + 1, self.string(path));
        self.frames.insert(path.to_owned(), id);
        self.profile.functions.push(Function { id, name });
        let lines = vec![Line { function: id }];
        self.profile.locations.push(Location { id, mapping: MAPPING, lines });
        id
    }

    /// A branch's sample is what none of its children accounts for.
    fn add(&mut self, tree: &Tree, branch: &Branch, callers: &[u64]) {
        let is_top = branch.is_top();
        let name = if branch.is_one() { &branch.path } else { &branch.shape }.to_string();
        let locations =
            [&[self.frame(if is_top { "(other roots)" } else { &name })], callers].concat();
        for child in tree.children(branch) {
            self.add(tree, child, if is_top { &[] } else { &locations });
        }
        let own = branch.size.held - tree.children(branch).map(|c| c.size.held).sum::<Totals>();
        if own != Default::default() {
            self.profile.samples.push(Sample { locations, values: vec![own.count, own.bytes] });
        }
    }
}

pub fn write(out: &mut dyn Write, program: &str, tree: &Tree) -> Result<()> {
    let mut builder = Builder::default();
    builder.string("");
    for (name, unit) in [("inuse_objects", "count"), ("inuse_space", "bytes")] {
        let (name, unit) = (builder.string(name), builder.string(unit));
        builder.profile.sample_types.push(ValueType { name, unit });
    }
    let file_name = builder.string(program);
    builder.profile.mappings.push(Mapping { id: MAPPING, file_name, has_functions: true });
    builder.add(tree, tree.top(), &[]);
    let mut packed = GzEncoder::new(out, Compression::default());
    packed.write_all(&builder.profile.encode_to_vec())?;
    Ok(packed.try_finish()?)
}
