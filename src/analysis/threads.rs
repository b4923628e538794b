//! What each thread was doing.

use crate::base::Result;
use crate::objects::RuntimeFrame;
use crate::snapshot::Snapshot;
use crate::symbols::Frame;

pub struct ThreadReport {
    pub number: usize,
    pub tid: u32,
    pub native: Vec<Frame>,
    pub runtime: Vec<RuntimeFrame>,
}

pub fn describe(snapshot: &Snapshot) -> Result<Vec<ThreadReport>> {
    let objects = snapshot.objects()?;
    let report = |thread| {
        snapshot.dump.context.check()?;
        let native = snapshot.symbols.frames(thread);
        let runtime =
            objects.models().flat_map(|model| model.frames(&objects.labels, thread)).collect();
        Ok(ThreadReport { number: thread.number, tid: thread.tid, native, runtime })
    };
    snapshot.dump.threads.iter().map(report).collect()
}
