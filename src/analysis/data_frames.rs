//! Data frames by their shape and their heaviest columns.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::paths::Paths;
use crate::base::{Addr, Order};
use crate::graph::Node;
use crate::heap::AllocId;
use crate::notation::Literal;
use crate::objects::DataColumn;

const HEAVIEST: usize = 3;

#[derive(Clone, Debug)]
pub struct FrameSummary {
    pub rows: u64,
    pub columns: u64,
    /// Of all columns, whatever shares them.
    pub bytes: u64,
    /// Largest first.
    pub heaviest: Vec<ColumnSummary>,
}

#[derive(Clone, Debug)]
pub struct ColumnSummary {
    pub name: Option<Literal>,
    pub element_type: Option<String>,
    pub bytes: u64,
}

impl FrameSummary {
    /// `None` unless the block is a frame. `held` gives the bytes below a node.
    pub fn of(
        Paths { image, objects, ownership }: Paths<'_>,
        id: AllocId,
        held: &dyn Fn(Node) -> u64,
    ) -> Option<FrameSummary> {
        let model = objects.model_of(id)?.capabilities().buffers?;
        let frame = model.data_frame(&objects.labels, image.heap.block(id))?;
        let (count, memory) = (frame.columns.len() as u64, &image.dump.memory);
        let weigh = |DataColumn { name, element_type, bytes, parts, cells }| {
            let pointers =
                cells.into_iter().flat_map(|it| it.addresses().map_while(|at| memory.word(at)));
            let nodes =
                pointers.chain(parts).filter_map(|at: Addr| ownership.node(image.heap.find(at)?));
            let below = FxHashSet::from_iter(nodes).into_iter().map(held);
            ColumnSummary { name, element_type, bytes: below.fold(bytes, u64::saturating_add) }
        };
        let mut heaviest: Vec<_> = frame.columns.into_iter().map(weigh).collect();
        let bytes = heaviest.iter().map(|it| it.bytes).fold(0, u64::saturating_add);
        heaviest.order_by_key(|column| Reverse(column.bytes));
        heaviest.truncate(HEAVIEST);
        Some(FrameSummary { rows: frame.rows, columns: count, bytes, heaviest })
    }

    /// The names of columns are the process's data.
    pub fn forget_values(&mut self) {
        self.heaviest.iter_mut().for_each(|column| column.name = None);
    }
}
