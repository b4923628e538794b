//! What a variable is: its type, weight, length and value.

use serde::Serialize;

use super::handle::Variable;
use crate::analysis::paths::Resolver;
use crate::analysis::retainers::Holders;
use crate::analysis::{dig, printing, values};
use crate::base::{Addr, Result};
use crate::embedding::Opened;
use crate::notation::Segment;

#[derive(Serialize)]
pub struct Outline {
    pub path: String,
    /// These four need that the path means just one value.
    pub address: Option<Addr>,
    pub r#type: Option<String>,
    pub block: Option<Addr>,
    pub size: Option<u64>,
    pub retained: u64,
    pub shared: u64,
}

impl Variable {
    pub fn outline(&self, core: &Opened) -> Result<Outline> {
        core.with(|snapshot| {
            let (holders, objects) = (Holders::of(snapshot)?, snapshot.objects()?);
            let (value, block) = match (self.declared(objects), &self.pointers(snapshot)?[..]) {
                (Some((_, model, [only])), _) => {
                    let (address, name) = model.outline(&objects.labels, *only);
                    (Some((address, Some(name))), snapshot.heap()?.used_block_at(address))
                }
                (None, &[(block, pointer)]) => {
                    let value = values::value_at(objects, block, pointer);
                    (
                        Some((value.address, objects.labels.name(value.type_id).map(Into::into))),
                        block,
                    )
                }
                _ => (None, None),
            };
            let (retained, shared) =
                holders.retained_together(&dig::nodes_of(holders, &self.meanings(snapshot)?));
            let (address, name) = value.unzip();
            Ok(Outline {
                path: self.path(snapshot)?,
                address,
                r#type: name.flatten(),
                block: block.map(|it| it.span.start),
                size: block.map(|it| it.span.len()),
                retained,
                shared,
            })
        })
    }

    /// Of its elements, if it is a container; or of its values, if it means many.
    pub fn length(&self, core: &Opened) -> Result<Option<u64>> {
        core.with(|snapshot| {
            let objects = snapshot.objects()?;
            let is_many = self.is_many;
            Ok(match (self.declared(objects), &self.pointers(snapshot)?[..]) {
                (Some((_, model, [only])), _) if !is_many => {
                    let all = || model.onward(&objects.labels, *only, &[Segment::AnyElement]);
                    model.is_container(&objects.labels, *only).then(|| all().len() as u64)
                }
                (Some((_, _, values)), _) => Some(values.len() as u64),
                (None, &[(block, pointer)]) if !is_many => values::length(objects, block, pointer),
                (None, several) => Some(several.len() as u64),
            })
        })
    }

    /// As `print` shows it.
    pub fn text(&self, core: &Opened) -> Result<String> {
        core.with(|snapshot| {
            let objects = snapshot.objects()?;
            Ok(match self.declared(objects) {
                Some((_, model, values)) => printing::of_declared(objects, model, values),
                None => printing::print(snapshot, &Resolver::new(snapshot)?, &self.meanings)?,
            }
            .to_string())
        })
    }
}
