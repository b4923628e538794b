//! What holds a variable.

use std::collections::BTreeSet;

use super::handle::Variable;
use crate::analysis::paths::{CONTEXT, Paths};
use crate::analysis::values;
use crate::base::{Error, Result};
use crate::embedding::Opened;
use crate::graph::RootFinder;
use crate::heap::AllocId;
use crate::objects::Hold;

impl Variable {
    /// The objects and the roots that own a reference to its block.
    pub fn referrers(&self, core: &Opened) -> Result<Vec<Variable>> {
        core.with(|snapshot| {
            let Some(target) = self.only_block(snapshot)? else {
                let path = self.path(snapshot)?;
                return Err(Error::command(format!(
                    "`{path}` is not one block of the heap, so its referrers are not known"
                )));
            };
            let (paths, graph) = (Paths::of(snapshot)?, snapshot.graph()?);
            let owns = |hold: Hold| matches!(hold, Hold::Owning | Hold::Doubtful);
            let edges = snapshot.referrers()?.to(target.id).iter().filter(|it| owns(it.hold()));
            let holders =
                edges.map(|it| paths.image.context().check().map(|()| whole(paths, it.block())));
            let of_block =
                |id| Variable::at(snapshot, None, &[paths.image.heap.block(id).span.start]);
            let blocks = holders.collect::<Result<BTreeSet<_>>>()?.into_iter().map(of_block);
            let mut finder = RootFinder::new(paths.image, graph);
            let anchors = graph.anchors.iter().filter(|it| it.target == target.id && owns(it.hold));
            let roots: BTreeSet<_> = anchors.map(|it| finder.root_of(it).to_string()).collect();
            blocks
                .chain(roots.into_iter().map(|it| Variable::at(snapshot, Some(it), &[])))
                .collect()
        })
    }
}

/// The object that a block is a part of, as an instance's dict is.
fn whole(paths: Paths<'_>, id: AllocId) -> AllocId {
    let (ownership, heap) = (paths.ownership, &paths.image.heap);
    let outer = |id: &AllocId| {
        let holder = ownership.block(ownership.parent(ownership.node(*id)?))?;
        let chain = [heap.block(holder), heap.block(*id)];
        let is_boxed = || values::unboxed(paths.objects, &chain[..1]).is_some();
        (paths.step(&chain, 0).is_silent() && !is_boxed()).then_some(holder)
    };
    std::iter::successors(Some(id), outer).take(CONTEXT).last().unwrap_or(id)
}
