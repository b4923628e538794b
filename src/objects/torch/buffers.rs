//! One buffer for each storage, by the tensor that shows most of it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::entries::{Entry, Role, Tie};
use super::model::TorchModel;
use super::tensor::{Storage, Tensor};
use crate::base::{Addr, Order, Result};
use crate::heap::AllocId;
use crate::notation::ArraySummary;
use crate::objects::{Buffer, Buffers, Labels};

impl Buffers for TorchModel {
    fn buffers(&self, _: &Labels) -> Result<Vec<Buffer>> {
        let (dump, mut views) = (&self.image.dump, FxHashMap::<Addr, u32>::default());
        let bases = self.census.entries.ties.iter().filter(|(.., tie)| *tie == Tie::Base);
        bases.for_each(|(_, base, _)| *views.entry(*base).or_default() += 1);
        let read = |entry: &Entry| {
            let views = views.get(&entry.address).copied().unwrap_or(0);
            let tensor = Tensor::read(dump, entry.address)
                .filter(|it| !self.has_only_views(entry.address, it, views));
            Some((entry.id, tensor?))
        };
        let mut shown: Vec<_> = self.census.entries.with(Role::Tensor).filter_map(read).collect();
        shown.order_by_key(|(_, tensor)| tensor.storage);
        self.image.context().check()?;
        let buffer = |entry: &Entry| {
            let later = &shown[shown.partition_point(|(_, it)| it.storage < entry.address)..];
            let own = later.iter().take_while(|(_, it)| it.storage == entry.address).count();
            self.buffer(entry.id, Storage::read(dump, entry.address)?, &later[..own])
        };
        Ok(self.census.entries.with(Role::Storage).filter_map(buffer).collect())
    }

    fn device_holders(&self) -> Vec<(Addr, AllocId)> {
        self.census.on_devices.clone()
    }
}

impl TorchModel {
    /// Whether it is a base that only its views keep, so that the program cannot see the whole.
    fn has_only_views(&self, address: Addr, tensor: &Tensor, views: u32) -> bool {
        let is_preserved = || {
            self.keeps_object(address, tensor)
                && self.image.dump.memory.u32(tensor.object) == Some(1)
        };
        match tensor.header.count.checked_sub(views).filter(|_| views > 0) {
            Some(0) => true,
            Some(1) => !tensor.owns_object && is_preserved(),
            _ => false,
        }
    }

    /// `None` for one without memory, such as that of a wrapper subclass.
    fn buffer(
        &self,
        id: AllocId,
        storage: Storage,
        tensors: &[(AllocId, Tensor)],
    ) -> Option<Buffer> {
        let bytes = storage.size.filter(|_| storage.data != 0 || storage.place.is_meta())?;
        // One that Python has a name for comes before a saved copy of it.
        let largest = tensors
            .iter()
            .min_by_key(|(_, it)| (Reverse(it.bytes()), it.object == 0, it.autograd == 0));
        let bare = || ArraySummary::of_bytes("storage", bytes);
        let shown =
            tensors.iter().try_fold(0u64, |sum, (_, tensor)| sum.checked_add(tensor.bytes()?));
        // A storage object shows all of it.
        let has_other_holders = self.entry(id).is_some_and(|entry| entry.unexplained != 0);
        let array = largest.map_or_else(bare, |(_, tensor)| tensor.summary(&self.image.dump));
        Some(Buffer {
            device: storage.place.device(),
            visible: shown.filter(|shown| *shown < bytes && !has_other_holders),
            ..Buffer::new(largest.map_or(id, |(tensor, _)| *tensor), array, storage.data, bytes)
        })
    }
}
