//! The owning edges that are not in the breadth-first tree.

use crate::base::machine::{SCATTER_LEAD, prefetch_item};
use crate::base::{Column, Context, Result, parallel};

const CHUNK: usize = 1 << 18;
const PIECE: usize = 1 << 12;

/// Pairs of source and target, in the order of their sources.
#[derive(Default)]
pub struct CrossEdges {
    full: Vec<Column<[u32; 2]>>,
    last: Vec<[u32; 2]>,
}

impl CrossEdges {
    #[inline(always)]
    pub fn extend(&mut self, context: &Context, mut edges: &[[u32; 2]]) -> Result<()> {
        while let Some(fitting) = edges.split_off(..CHUNK - self.last.len()) {
            self.last.extend_from_slice(fitting);
            self.full.push(Column::copied(context, &self.last)?);
            self.last.clear();
        }
        self.last.extend_from_slice(edges);
        Ok(())
    }

    pub fn renumber_targets(&mut self, numbers: &[u32]) {
        parallel::map(self.chunks_mut(), |chunk| {
            for at in 0..chunk.len() {
                prefetch_item(numbers, chunk.get(at + SCATTER_LEAD).map_or(0, |it| it[1] as usize));
                chunk[at][1] = numbers[chunk[at][1] as usize];
            }
        });
    }

    pub(super) fn renumber(&mut self, number: impl Fn(u32) -> u32 + Sync) {
        parallel::map(self.chunks_mut(), |chunk| {
            chunk.as_flattened_mut().iter_mut().for_each(|end| *end = number(*end));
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
        self.full
            .iter()
            .map(|chunk| &chunk[..])
            .chain([&self.last[..]])
            .flat_map(|it| it.chunks(PIECE))
    }

    pub(super) fn len(&self) -> usize {
        self.chunks().map(<[_]>::len).sum()
    }
}
