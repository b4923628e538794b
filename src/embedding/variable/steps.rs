//! From a variable to its fields, or to one element.

use super::handle::{Variable, extended};
use crate::analysis::paths::Resolver;
use crate::analysis::values;
use crate::base::Result;
use crate::embedding::Opened;
use crate::notation::{Literal, NATIVE, Segment, Step};
use crate::snapshot::Snapshot;

impl Variable {
    pub fn field(&self, core: &Opened, name: &str) -> Result<Variable> {
        core.with(|snapshot| self.onward(snapshot, &[Segment::field(name.to_owned())]))
    }

    /// `spellings` are the ways in which languages write one key or index.
    pub fn element(&self, core: &Opened, spellings: &[String]) -> Result<Variable> {
        let segment = |key: &String| {
            key.parse().map_or_else(|_| Segment::Key(Literal(key.clone())), Segment::Index)
        };
        core.with(|snapshot| {
            self.onward(snapshot, &spellings.iter().map(segment).collect::<Vec<_>>())
        })
    }

    /// By the first of `choices` that leads anywhere.
    fn onward(&self, snapshot: &Snapshot, choices: &[Segment]) -> Result<Variable> {
        let (objects, path, pointers) =
            (snapshot.objects()?, self.path(snapshot)?, self.pointers(snapshot)?);
        let (declared, block) = (self.declared(objects), pointers.first().and_then(|it| it.0));
        let own = block.map_or(&NATIVE, |it| objects.language(objects.labels.type_of(it.id)));
        let spelled = |segment: &Segment| {
            extended(&path, &declared.map_or(own, |it| it.0).step([segment.clone()]))
        };
        for segment in choices.chunks(1) {
            if let Some((language, model, values)) = declared {
                let found: Vec<_> = values
                    .iter()
                    .flat_map(|it| model.onward(&objects.labels, *it, segment))
                    .collect();
                if !found.is_empty() {
                    let found = Variable::of_declared(spelled(&segment[0]), language, found);
                    return Ok(found.after(self));
                }
                continue;
            }
            let found = Resolver::new(snapshot)?.onward(pointers.iter().map(|it| it.1), segment)?;
            if !found.is_empty() {
                let found = Variable::at(snapshot, Some(spelled(&segment[0])), &found)?;
                return Ok(found.after(self));
            }
        }
        // Some steps have their names only on the way from a root. That also gives the best error.
        Variable::named(snapshot, &choices.first().map(spelled).unwrap_or_default())
    }

    pub fn fields(&self, core: &Opened) -> Result<Vec<(String, Variable)>> {
        core.with(|snapshot| {
            let named = self.members(snapshot)?.into_iter().filter_map(|(step, member)| match step
                .segments()
                .last()?
            {
                Segment::Field(name) => Some((name.to_string(), member)),
                Segment::Slot(name) => Some((name.clone(), member)),
                _ => None,
            });
            Ok(named.collect())
        })
    }

    fn members(&self, snapshot: &Snapshot) -> Result<Vec<(Step, Variable)>> {
        let (image, objects, path) = (snapshot.image()?, snapshot.objects()?, self.path(snapshot)?);
        match (self.declared(objects), &self.pointers(snapshot)?[..]) {
            (Some((language, model, [only])), _) => {
                let member = |step: Step| {
                    let values = model.onward(&objects.labels, *only, step.segments());
                    (step.clone(), Variable::of_declared(extended(&path, &step), language, values))
                };
                Ok(model.members(&objects.labels, *only).into_iter().map(member).collect())
            }
            (None, &[(block, pointer)]) => {
                let members = values::members(
                    image,
                    objects,
                    values::value_at(objects, block, pointer),
                    usize::MAX,
                );
                members
                    .map(|(step, it)| {
                        Ok((
                            step.clone(),
                            Variable::at(snapshot, Some(extended(&path, &step)), &[it.address])?,
                        ))
                    })
                    .collect()
            }
            _ => Ok(Vec::new()),
        }
    }
}
