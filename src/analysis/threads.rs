//! What each thread was doing.

use crate::base::Result;
use crate::notation::Language;
use crate::objects::RuntimeFrame;
use crate::snapshot::Snapshot;
use crate::symbols::Frame;

pub struct ThreadReport {
    pub number: usize,
    pub tid: u32,
    pub native: Vec<Frame>,
    pub runtimes: Vec<(&'static Language, Vec<RuntimeFrame>)>,
}

pub fn describe(snapshot: &Snapshot) -> Result<Vec<ThreadReport>> {
    let objects = snapshot.objects()?;
    let report = |thread| {
        snapshot.dump.context.check()?;
        let native = snapshot.symbols.frames(thread);
        let tasks = objects.offering(|it| it.tasks);
        let runtimes = tasks.map(|(language, tasks)| (language, tasks.frames(thread))).collect();
        Ok(ThreadReport { number: thread.number, tid: thread.tid, native, runtimes })
    };
    snapshot.dump.threads.iter().map(report).collect()
}
