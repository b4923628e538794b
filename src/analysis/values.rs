//! Walks values of any language: by what their model knows, and by the fields of their types.

use std::ops::Range;

use crate::base::Addr;
use crate::heap::Block;
use crate::notation::{Language, Literal, Segment, Step};
use crate::objects::{
    Element, Evidence, Fact, Objects, ProcessImage, TypeId, TypeKind, Value, Values,
};

const MOST_MEMBERS_DESCRIBED: usize = 8;

/// What is known of the content of a used block.
pub struct Description<'a> {
    /// `None` if it has no type.
    pub type_name: Option<&'a str>,
    pub pattern: Option<&'static str>,
    pub evidence: Evidence,
    pub language: &'static Language,
    pub facts: Vec<Fact>,
    /// The first few, if it is a record.
    pub members: Vec<(Step, Preview<'a>)>,
}

pub enum Preview<'a> {
    Literal(Literal),
    /// Its language cannot show it, so only its type is known.
    OfType(&'a str),
}

pub fn describe<'a>(image: &ProcessImage, objects: &'a Objects, block: Block) -> Description<'a> {
    let (kind, info) = (objects.labels.type_of(block.id), objects.labels.info(block.id));
    let limit = if info.kind == TypeKind::Record { MOST_MEMBERS_DESCRIBED } else { 0 };
    let show = |(step, member): (Step, Value)| match reader(objects, kind) {
        Some(reader) => (step, Preview::Literal(reader.preview(member))),
        None => (step, Preview::OfType(&objects.labels.types()[member.type_id.index()].name)),
    };
    Description {
        type_name: objects.labels.name(kind),
        pattern: info.pattern,
        evidence: info.evidence,
        language: objects.language(kind),
        facts: objects.model(kind).map(|it| it.facts(&objects.labels, block)).unwrap_or_default(),
        members: members(image, objects, value_in(objects, block), limit).map(show).collect(),
    }
}

fn reader(objects: &Objects, kind: TypeId) -> Option<&dyn Values> {
    objects.model(kind)?.capabilities().values
}

fn value_in(objects: &Objects, block: Block) -> Value {
    let whole = Value { address: block.span.start, type_id: objects.labels.type_of(block.id) };
    reader(objects, whole.type_id).map_or(whole, |reader| reader.value_in(&objects.labels, block))
}

/// The value that `pointer` leads to. Its type is unrecognized if no language knows it.
pub fn value_at(objects: &Objects, block: Option<Block>, pointer: Addr) -> Value {
    let whole = block.map(|it| value_in(objects, it));
    // A pointer to a block's start is no value's address, unless the two are the same.
    let is_inner = block.is_none_or(|it| it.span.start != pointer);
    let own = block.and_then(|it| reader(objects, objects.labels.type_of(it.id)));
    let reader = own.or_else(|| Some(objects.offering(|it| it.values).next()?.1));
    let inner = reader.filter(|_| is_inner).map(|it| it.value_at(pointer));
    let known = inner.filter(|it| it.type_id != TypeId::UNRECOGNIZED).or(whole);
    known.unwrap_or(Value { address: pointer, type_id: TypeId::UNRECOGNIZED })
}

/// The number of a container's entries, or of a string's characters.
pub fn length(objects: &Objects, block: Option<Block>, pointer: Addr) -> Option<u64> {
    let (block, labels) = (
        block.filter(|it| {
            value_in(objects, *it).address == value_at(objects, block, pointer).address
        })?,
        &objects.labels,
    );
    let model = objects.model_of(block.id)?;
    let characters = |fact| if let Fact::Text { length, .. } = fact { Some(length) } else { None };
    model
        .length(labels, block)
        .or_else(|| model.facts(labels, block).into_iter().find_map(characters))
}

/// See [`Values::elements`].
pub fn elements(objects: &Objects, container: Value, wanted: Range<usize>) -> Vec<Element> {
    reader(objects, container.type_id).map(|it| it.elements(container, wanted)).unwrap_or_default()
}

/// What the last block of `chain` holds, if that is a box which paths do not spell.
pub fn unboxed(objects: &Objects, chain: &[Block]) -> Option<Addr> {
    reader(objects, objects.labels.type_of(chain.last()?.id))?.unboxed(&objects.labels, chain)
}

/// See [`Values::select`].
pub fn select(objects: &Objects, block: Block, segment: &Segment) -> Option<Vec<Addr>> {
    reader(objects, objects.labels.type_of(block.id))?.select(value_in(objects, block), segment)
}

/// `None` unless a language can print the value at `pointer`, or else the one in its block.
pub fn print(
    objects: &Objects,
    block: Option<Block>,
    pointer: Addr,
    is_brief: bool,
) -> Option<Literal> {
    let own = block.and_then(|it| reader(objects, objects.labels.type_of(it.id)));
    // Values also lie in static data, and several at a time in blocks that have no type.
    let reader = own.or_else(|| Some(objects.offering(|it| it.values).next()?.1))?;
    // A pointer to a block's start is no value's address, unless the two are the same.
    let inner = block.is_none_or(|it| it.span.start != pointer).then_some(pointer);
    let whole = block.filter(|_| own.is_some()).map(|it| value_in(objects, it).address);
    let addresses = inner.into_iter().chain(whole);
    let value =
        addresses.map(|at| reader.value_at(at)).find(|it| it.type_id != TypeId::UNRECOGNIZED)?;
    Some(match is_brief {
        true => reader.sample(value).unwrap_or_else(|| reader.preview(value)),
        false => reader.print(value),
    })
}

/// See [`Values::keys_like_values`].
pub fn keys_like_values(objects: &Objects, block: Block) -> Option<(Step, Vec<Addr>)> {
    reader(objects, objects.labels.type_of(block.id))?.keys_like_values(value_in(objects, block))
}

pub fn member_steps(
    image: &ProcessImage,
    objects: &Objects,
    block: Block,
    limit: usize,
) -> Vec<Step> {
    members(image, objects, value_in(objects, block), limit).map(|(step, _)| step).collect()
}

/// The first members of a value that are not null, each with the step to it.
pub fn members(
    image: &ProcessImage,
    objects: &Objects,
    value: Value,
    limit: usize,
) -> impl Iterator<Item = (Step, Value)> {
    let (labels, reader) = (&objects.labels, reader(objects, value.type_id));
    let target = move |address| match reader {
        Some(reader) => reader.value_at(address),
        None => Value {
            address,
            type_id: image.heap.find(address).map(|id| labels.type_of(id)).unwrap_or_default(),
        },
    };
    let fields = labels.types()[value.type_id.index()].fields.iter().filter_map(move |field| {
        let pointer = image.dump.memory.word(value.address.checked_add(field.offset)?)?;
        let step = objects.language(value.type_id).step([Segment::Field(field.name.clone())]);
        (pointer != 0).then(|| (step, target(pointer)))
    });
    let others = reader.filter(|_| limit > 0).map(|reader| reader.members(value, limit));
    others.into_iter().flatten().chain(fields).take(limit)
}

/// The step to the word at `holder`, if the type of its block has a name for that.
pub fn step_to_word(objects: &Objects, block: Block, holder: Addr) -> Option<Step> {
    let value = value_in(objects, block);
    let info = &objects.labels.types()[value.type_id.index()];
    let offset = holder.checked_sub(value.address)?;
    let stride = info.size.filter(|size| info.kind == TypeKind::Array && *size > 0);
    let index = stride.map(|size| Segment::Index(offset / size));
    let field =
        info.fields.iter().find(|it| it.offset == stride.map_or(offset, |size| offset % size));
    let segments: Vec<_> =
        index.into_iter().chain(field.map(|it| Segment::Field(it.name.clone()))).collect();
    (!segments.is_empty()).then(|| objects.language(value.type_id).step(segments))
}
