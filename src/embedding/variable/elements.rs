//! The elements of a container, in its own order.

use super::handle::{Variable, extended};
use crate::analysis::values;
use crate::base::{Addr, Result};
use crate::embedding::Opened;
use crate::notation::{Language, Segment};
use crate::objects::{Declared, Element, Objects, Selected};

/// What an element of a container is found by.
pub enum Key {
    Index(u64),
    Value(Variable),
}

impl Variable {
    /// Some of its elements, or of its values if it means many. Those that have no key are numbered.
    pub fn elements(
        &self,
        core: &Opened,
        first: usize,
        count: usize,
    ) -> Result<Vec<(Key, Variable)>> {
        core.with(|snapshot| {
            let (objects, path) = (snapshot.objects()?, self.path(snapshot)?);
            let is_many = self.is_many;
            match (self.declared(objects), &self.pointers(snapshot)?[..]) {
                (Some((_, model, [only])), _)
                    if !is_many && !model.is_container(&objects.labels, *only) =>
                {
                    Ok(Vec::new())
                }
                (Some((language, model, [only])), _) if !is_many => {
                    Ok(declared_elements(objects, (language, model, *only), &path, first)
                        .take(count)
                        .collect())
                }
                (Some((language, _, values)), _) => {
                    let one =
                        |it: &Selected| Variable::of_declared(path.clone(), language, vec![*it]);
                    Ok((0..)
                        .map(Key::Index)
                        .zip(values.iter().map(one))
                        .skip(first)
                        .take(count)
                        .collect())
                }
                (None, &[(block, pointer)]) if !is_many => {
                    let elements = values::elements(
                        objects,
                        values::value_at(objects, block, pointer),
                        first..first.saturating_add(count),
                    );
                    let entry = |(index, it): (u64, Element)| {
                        let key = match (it.step.segments(), it.key) {
                            ([Segment::Key(_)], Some(key)) => {
                                Key::Value(Variable::at(snapshot, None, &[key])?)
                            }
                            ([Segment::Index(own)], _) => Key::Index(*own),
                            _ => Key::Index(index),
                        };
                        Ok((
                            key,
                            Variable::at(snapshot, Some(extended(&path, &it.step)), &[it.pointer])?,
                        ))
                    };
                    (first as u64..).zip(elements).map(entry).collect()
                }
                (None, several) => {
                    let one = |(index, (_, at)): (u64, &(_, Addr))| {
                        Ok((Key::Index(index), Variable::at(snapshot, None, &[*at])?))
                    };
                    (0..).zip(several).skip(first).take(count).map(one).collect()
                }
            }
        })
    }
}

fn declared_elements<'a>(
    objects: &'a Objects,
    (language, model, container): (&'static Language, &'a dyn Declared, Selected),
    path: &'a str,
    first: usize,
) -> impl Iterator<Item = (Key, Variable)> + 'a {
    let all = |segment| model.onward(&objects.labels, container, &[segment]);
    let mut keys = all(Segment::field("<key>")).into_iter().skip(first);
    let one = move |segment, value| {
        Variable::of_declared(extended(path, &language.step([segment])), language, vec![value])
    };
    let entry = move |(index, value)| match keys.next() {
        Some(key) => {
            let text = model.print(&objects.labels, key, true);
            (Key::Value(one(Segment::field("<key>"), key)), one(Segment::Key(text), value))
        }
        None => (Key::Index(index), one(Segment::Index(index), value)),
    };
    (0..).zip(all(Segment::AnyElement)).skip(first).map(entry)
}
