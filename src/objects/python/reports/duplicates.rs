//! Finds equal strings and bytes.

use std::hash::BuildHasher;

use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use crate::base::{Column, Result, parallel};
use crate::heap::{AllocId, Block, Shard};
use crate::objects::python::reading::Text;
use crate::objects::python::state::Python;
use crate::objects::python::types::Shape;
use crate::objects::{Duplicate, Duplicates, Labels};

impl Duplicates for Python {
    fn duplicates(&self, labels: &Labels) -> Result<Vec<Duplicate>> {
        let content = |block: Block| {
            let class = self.class_for(labels.type_of(block.id))?;
            let is_text = class.is_exact && matches!(class.shape, Shape::Str | Shape::Bytes);
            let address = is_text.then(|| self.object(labels, block))??.address;
            Some((address, (class.address, self.py.text(address)?)))
        };
        // For each block, half a hash of its text above its id, or 0.
        let mut keys: Column<u64> = Column::zeroed(self.py.context(), self.heap.len())?;
        let shards = self.heap.shards_with(&mut keys);
        let progress = self.py.context().progress("comparing strings", shards.len() as u64);
        parallel::try_map(shards, |(shard, keys): (Shard, &mut [u64])| {
            for (block, key) in shard.blocks().zip(keys) {
                let hash = content(block).map(|(_, value)| FxBuildHasher.hash_one(value) | 1);
                *key = hash.map_or(0, |hash| hash << 32 | u64::from(block.id.0));
            }
            progress.advance(1)
        })?;
        keys.par_sort_unstable();

        let mut duplicates = Vec::new();
        let texts = &keys[keys.partition_point(|key| *key == 0)..];
        for alike in texts.chunk_by(|a, b| a >> 32 == b >> 32).filter(|alike| alike.len() > 1) {
            let blocks = alike.iter().map(|key| self.heap.block(AllocId(*key as u32)));
            let mut members: Vec<_> =
                blocks.filter_map(|block| Some((content(block)?, block.span.len()))).collect();
            members.sort_by_key(|((_, (class, text)), _)| (*class, text.width, text.bytes));
            for equal in members.chunk_by(|a, b| a.0.1 == b.0.1).filter(|equal| equal.len() > 1) {
                // Characters outside the object's block are wasted too.
                let size = |((_, (_, text)), block): &((_, (_, Text)), u64)| {
                    (*block).max(text.bytes.len() as u64)
                };
                let wasted = equal[1..].iter().map(size).sum();
                duplicates.push(Duplicate {
                    preview: self.preview(equal[0].0.0),
                    copies: equal.len() as u64,
                    wasted,
                });
            }
        }
        Ok(duplicates)
    }
}
