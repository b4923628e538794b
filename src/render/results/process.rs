//! A process's ranges, stacks, modules, arenas and threads.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};

use super::Address;
use crate::analysis::places::RangeReport;
use crate::analysis::ranges::{ArenaReport, ModuleReport, StackReport};
use crate::analysis::threads::ThreadReport;
use crate::base::units::hex;
use crate::base::{Span, Totals};
use crate::objects::{PYTHON, RuntimeFrame};
use crate::query::answer::CoreReport;
use crate::render::wording;
use crate::symbols::{FileStatus, Fit};

#[derive(Serialize)]
pub struct CoreResult {
    pub number: usize,
    pub path: String,
    pub process: String,
    pub current: bool,
}

impl CoreResult {
    pub fn new(&CoreReport { number, dump, is_current }: &CoreReport<'_>) -> CoreResult {
        CoreResult {
            number,
            path: dump.path.display().to_string(),
            process: wording::process(dump),
            current: is_current,
        }
    }
}

#[derive(Serialize)]
pub struct SpanResult {
    pub address: Address,
    pub bytes: u64,
}

impl SpanResult {
    fn new(span: &Span) -> SpanResult {
        SpanResult { address: Address(span.start), bytes: span.len() }
    }
}

#[derive(Serialize)]
pub struct RangeResult {
    pub r#use: String,
    pub owner: Option<String>,
    #[serde(flatten)]
    pub span: SpanResult,
}

impl RangeResult {
    pub fn new(RangeReport { span, usage, owner }: &RangeReport) -> RangeResult {
        RangeResult {
            r#use: usage.clone(),
            owner: owner.as_ref().map(wording::owner),
            span: SpanResult::new(span),
        }
    }
}

#[derive(Serialize)]
pub struct StackResult {
    pub r#use: &'static str,
    pub thread: Option<usize>,
    pub peak: Option<u64>,
    #[serde(flatten)]
    pub span: SpanResult,
}

impl StackResult {
    pub fn new(stack: &StackReport) -> StackResult {
        let (thread, span) = (stack.thread.map(|(number, _)| number), SpanResult::new(&stack.span));
        StackResult { r#use: stack.label, thread, peak: stack.peak_usage, span }
    }
}

#[derive(Serialize)]
pub struct ModuleResult {
    pub path: String,
    pub build_id: Option<String>,
    pub file: Option<FileResult>,
    pub bytes: u64,
    pub ranges: Vec<SpanResult>,
}

#[derive(Serialize)]
pub struct FileResult {
    pub path: Option<String>,
    pub status: &'static str,
    pub symbols: bool,
}

impl ModuleResult {
    pub fn new(module: &ModuleReport) -> ModuleResult {
        let file = |file: &FileStatus| FileResult {
            path: file.path.as_ref().map(|path| path.display().to_string()),
            status: match file.fit {
                Fit::Matched => "matched",
                Fit::Unchecked => "unchecked",
                Fit::OtherBuild => "other build",
                Fit::Missing => "missing",
            },
            symbols: file.has_symbols,
        };
        ModuleResult {
            path: module.path.clone(),
            build_id: module.build_id.as_deref().map(hex),
            file: module.file.as_ref().map(file),
            bytes: module.bytes(),
            ranges: module.ranges.iter().map(SpanResult::new).collect(),
        }
    }
}

#[derive(Serialize)]
pub struct ArenaResult {
    pub allocator: &'static str,
    pub address: Address,
    pub bytes: u64,
    pub used: Totals,
    pub free: Totals,
}

impl ArenaResult {
    pub fn new(&ArenaReport { allocator, ref arena, used, free }: &ArenaReport) -> ArenaResult {
        ArenaResult {
            allocator: allocator.name(),
            address: Address(arena.address),
            bytes: arena.size,
            used,
            free,
        }
    }
}

#[derive(Serialize)]
pub struct ThreadResult {
    pub number: usize,
    pub tid: u32,
    pub native: Vec<NativeFrameResult>,
    /// By language, in lower case. `python` is there in every process.
    #[serde(flatten)]
    pub runtimes: BTreeMap<String, Vec<FrameResult>>,
}

#[derive(Serialize)]
pub struct NativeFrameResult {
    pub address: Address,
    pub function: String,
}

#[derive(Serialize)]
pub struct FrameResult {
    pub function: String,
    pub location: String,
    /// In the frame's own order.
    pub locals: Map<String, Value>,
}

impl ThreadResult {
    pub fn new(thread: &ThreadReport) -> ThreadResult {
        let frame = |frame: &RuntimeFrame| FrameResult {
            function: frame.function.clone(),
            location: frame.location.clone(),
            locals: frame
                .locals
                .iter()
                .map(|(name, it)| (name.clone(), it.to_string().into()))
                .collect(),
        };
        let native = thread.native.iter().map(|frame| NativeFrameResult {
            address: Address(frame.instruction),
            function: frame.function.clone(),
        });
        let mut runtimes = BTreeMap::from([(PYTHON.name.to_lowercase(), Vec::new())]);
        for (language, frames) in &thread.runtimes {
            runtimes.insert(language.name.to_lowercase(), frames.iter().map(frame).collect());
        }
        ThreadResult { number: thread.number, tid: thread.tid, native: native.collect(), runtimes }
    }
}
