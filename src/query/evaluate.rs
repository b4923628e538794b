//! Answers a query about one core.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::answer::{Answer, Entry, Kind, KindKey, RangeReport, Unit};
use super::command::{BlockSet, Permission, Query, Subject, Verb};
use super::describe::Describer;
use super::session::OpenCore;
use super::{select, tables};
use crate::analysis::{Row, Table, places, pointers, ranges, threads};
use crate::base::{Addr, Result, Span, Totals};
use crate::dump::Permissions;
use crate::heap::{Region, Usage};
use crate::objects::{TypeId, TypeInfo};

pub(super) fn evaluate<'a>(core: &'a OpenCore, query: &'a Query) -> Result<Answer<'a>> {
    let (snapshot, [address, limit, _]) = (&core.snapshot, query.numbers);
    let (dump, detailed) = (&snapshot.dump, query.verb != Verb::List);
    match query.subject {
        Subject::Blocks(set) => blocks(core, set, query),
        Subject::Ranges(permission) => regions(core, permission, query),
        Subject::Stacks => {
            let mut stacks = ranges::stacks(
                snapshot.image()?,
                matches!(query.verb, Verb::Describe | Verb::Explain),
            );
            stacks.retain(|stack| query.switches.allows_size(stack.span.len()));
            let uses = stacks.iter().map(|stack| (stack.label.to_owned(), stack.span)).collect();
            Ok(totals_of(Unit::Stacks, query, uses).unwrap_or(Answer::Stacks { stacks, detailed }))
        }
        Subject::Modules => {
            let symbols = (query.verb == Verb::Describe).then_some(&*snapshot.symbols);
            let modules = ranges::modules(&snapshot.dump, symbols);
            let totals = modules.iter().map(|module| Totals::one(module.bytes())).sum();
            Ok(if query.verb == Verb::Count {
                Answer::Count(Unit::Modules, totals)
            } else {
                Answer::Modules { modules, detailed }
            })
        }
        Subject::Arenas => {
            let arenas = ranges::arenas(snapshot.heap()?, query.switches.allocator);
            let totals = arenas.iter().map(|report| Totals::one(report.arena.size)).sum();
            Ok(if query.verb == Verb::Count {
                Answer::Count(Unit::Arenas, totals)
            } else {
                Answer::Arenas(arenas)
            })
        }
        Subject::Allocators => {
            let instances = snapshot.heap()?.instances.iter();
            let facts = instances.flat_map(|found| {
                found.facts.iter().map(|fact| format!("{}: {fact}", found.allocator.name()))
            });
            Ok(Answer::Lines(
                facts.chain(snapshot.objects()?.models().flat_map(|model| model.facts())).collect(),
            ))
        }
        Subject::Threads => Ok(Answer::Threads(threads::describe(snapshot)?)),
        Subject::Address => addresses(core, query, vec![address]),
        Subject::Pointers => addresses(core, query, pointers::into(dump, Span::sized(address, 1))?),
        Subject::RangeRefs => {
            let mut holders = pointers::into(dump, Span::new(address, limit))?;
            holders.retain(|holder| !Span::new(address, limit).contains(*holder));
            addresses(core, query, holders)
        }
        Subject::RelRefs => addresses(core, query, pointers::relative_to(dump, address)?),
        Subject::Summary(summary) => tables::summarize(snapshot, summary, query.switches.top),
    }
}

fn addresses<'a>(core: &'a OpenCore, query: &'a Query, addresses: Vec<Addr>) -> Result<Answer<'a>> {
    if query.verb == Verb::Enumerate {
        return Ok(Answer::Addresses(Box::new(addresses.into_iter().map(Ok))));
    }
    let mut describer = Describer::new(core, query)?;
    Ok(Answer::Places(Box::new(addresses.into_iter().map(move |address| describer.place(address)))))
}

fn blocks<'a>(core: &'a OpenCore, set: BlockSet, query: &'a Query) -> Result<Answer<'a>> {
    let comments = query.switches.comment_extensions && query.verb != Verb::Enumerate;
    let members = || -> Result<_> {
        let members = select::select(core, set, query)?;
        Ok(members
            .filter(move |member| comments || member.as_ref().map_or(true, |member| member.is_new)))
    };
    Ok(match query.verb {
        Verb::Count => Answer::Count(Unit::Allocations, select::count(core, set, query)?),
        Verb::Summarize => Answer::Kinds(kinds(core, set, query)?, query.switches.top),
        Verb::Enumerate => {
            Answer::Addresses(Box::new(members()?.map(|member| Ok(member?.block.span.start))))
        }
        Verb::List | Verb::Show | Verb::Describe | Verb::Explain => {
            let mut describer = Describer::new(core, query)?;
            Answer::Blocks(Box::new(members()?.map(move |member| {
                let member = member?;
                let entry = if member.is_new {
                    describer.entry(member.block)?
                } else {
                    Entry::bare(member.block)
                };
                Ok(Entry {
                    trail: member.trail.filter(|_| comments),
                    is_repeat: !member.is_new,
                    ..entry
                })
            })))
        }
    })
}

fn kinds(core: &OpenCore, set: BlockSet, query: &Query) -> Result<Vec<Kind>> {
    let labels = &core.snapshot.objects()?.labels;
    let mut tallies = FxHashMap::<(TypeId, u64), Totals>::default();
    select::for_each(core, set, query, |block| {
        *tallies.entry((labels.type_of(block.id), block.span.len())).or_default() +=
            Totals::one(block.span.len());
    })?;
    let mut grouped = BTreeMap::<KindKey, BTreeMap<u64, Totals>>::new();
    for ((kind, size), totals) in tallies {
        *grouped
            .entry(kind_key(&labels.types()[kind.index()]))
            .or_default()
            .entry(size)
            .or_default() += totals;
    }
    let rank = |totals: &Totals| {
        std::cmp::Reverse(if query.switches.sort_by_bytes { totals.bytes } else { totals.count })
    };
    let kind = |(key, sizes): (KindKey, BTreeMap<u64, Totals>)| {
        let totals = sizes.values().copied().sum();
        let mut sizes: Vec<_> =
            sizes.into_iter().filter(|_| !matches!(key, KindKey::Signature(..))).collect();
        sizes.sort_by_key(|(_, totals)| rank(totals));
        Kind { key, totals, sizes }
    };
    let mut kinds: Vec<Kind> = grouped.into_iter().map(kind).collect();
    kinds.sort_by_key(|kind| rank(&kind.totals));
    Ok(kinds)
}

fn kind_key(info: &TypeInfo) -> KindKey {
    match (&info.signature, info.pattern) {
        (_, Some(pattern)) => KindKey::Pattern(pattern),
        (Some(signature), None) => KindKey::Signature(signature.name.clone(), signature.address),
        (None, None) => KindKey::Unrecognized,
    }
}

fn regions<'a>(core: &OpenCore, permission: Permission, query: &Query) -> Result<Answer<'a>> {
    let (image, switches, unit) =
        (core.snapshot.image()?, &query.switches, Unit::Ranges(permission));
    let is_wanted = |region: &&Region| {
        let owner = if let Usage::Allocator { allocator, .. } = region.usage {
            Some(allocator)
        } else {
            None
        };
        permission_of(region.permissions) == permission
            && switches.allows_size(region.span.len())
            && (switches.allocator.is_none() || switches.allocator == owner)
    };
    let regions = image.ranges.regions.iter().filter(is_wanted);
    let label = |region: &Region| image.ranges.label(&image.dump, region.usage);
    let uses = regions.clone().map(|region| (label(region), region.span)).collect();
    Ok(totals_of(unit, query, uses).unwrap_or_else(|| {
        let report = |region: &Region| RangeReport {
            span: region.span,
            label: label(region),
            detail: places::owner(image, region),
        };
        Answer::Ranges {
            unit,
            ranges: regions.map(report).collect(),
            detailed: query.verb != Verb::List,
        }
    }))
}

fn permission_of(permissions: Permissions) -> Permission {
    match permissions {
        Permissions { write: true, .. } => Permission::Writable,
        Permissions { execute: true, .. } => Permission::RxOnly,
        Permissions { read: true, .. } => Permission::ReadOnly,
        _ => Permission::Inaccessible,
    }
}

/// The answer for the verbs that need only each range's label and span.
fn totals_of<'a>(unit: Unit, query: &Query, uses: Vec<(String, Span)>) -> Option<Answer<'a>> {
    match query.verb {
        Verb::Count => {
            Some(Answer::Count(unit, uses.iter().map(|(_, span)| Totals::one(span.len())).sum()))
        }
        Verb::Enumerate => {
            Some(Answer::Addresses(Box::new(uses.into_iter().map(|(_, span)| Ok(span.start)))))
        }
        Verb::Summarize => {
            let rows =
                uses.into_iter().map(|(label, span)| Row::new(label, Totals::one(span.len())));
            Some(Answer::Uses(unit, Table::merged("use", rows), query.switches.top))
        }
        _ => None,
    }
}
