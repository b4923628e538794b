//! The owning edges that are not in the breadth-first tree.

use crate::base::{Column, Context, Result, parallel};

pub(super) const CHUNK: usize = 1 << 18;

/// Pairs of source and target, in the order of their sources.
#[derive(Default)]
pub struct CrossEdges {
    full: Vec<Column<[u32; 2]>>,
    last: Vec<[u32; 2]>,
}

impl CrossEdges {
    #[inline(always)]
    pub fn push(&mut self, context: &Context, source: u32, target: u32) -> Result<()> {
        self.last.push([source, target]);
        if self.last.len() == CHUNK {
            self.full.push(Column::from_vec(
                context,
                std::mem::replace(&mut self.last, Vec::with_capacity(CHUNK)),
            )?);
        }
        Ok(())
    }

    pub fn renumber_targets(&mut self, numbers: &[u32]) {
        parallel::map(self.chunks_mut(), |chunk| {
            chunk.iter_mut().for_each(|[_, target]| *target = numbers[*target as usize])
        });
    }

    /// Makes some lead back to their source, so that they change no dominator.
    pub fn void(&mut self, is_void: impl Fn(u32, u32) -> bool) {
        let edges =
            self.chunks_mut().flatten().filter(|[source, target]| is_void(*source, *target));
        edges.for_each(|[source, target]| *target = *source);
    }

    fn chunks_mut(&mut self) -> impl Iterator<Item = &mut [[u32; 2]]> {
        self.full.iter_mut().map(|chunk| &mut chunk[..]).chain([&mut self.last[..]])
    }

    pub(super) fn chunks(&self) -> impl Iterator<Item = &[[u32; 2]]> {
        self.full.iter().map(|chunk| &chunk[..]).chain([&self.last[..]])
    }

    pub(super) fn len(&self) -> usize {
        self.chunks().map(<[_]>::len).sum()
    }
}
