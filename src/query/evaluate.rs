//! Answers a query about one core.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::answer::{Answer, BlockReport, KindKey, KindTotals, Unit};
use super::command::{BlockSet, Noun, Permission, Query, Verb};
use super::describe::Describer;
use super::scope::Scope;
use super::{devices, select, tables};
use crate::analysis::places::RangeReport;
use crate::analysis::{self, Table, Topic, pointers, ranges, threads};
use crate::base::{Addr, Order, Result, Span, Totals};
use crate::dump::Permissions;
use crate::heap::{Region, Usage};
use crate::objects::{Type, TypeId};

pub(super) fn evaluate<'a>(scope: Scope<'a>, query: &'a Query) -> Result<Answer<'a>> {
    let (snapshot, [limit, _]) = (scope.snapshot, query.numbers);
    let address = || scope.address(&query.target);
    let (dump, detailed) = (&snapshot.dump, query.verb != Verb::List);
    match query.subject {
        Noun::Blocks(set) => match &query.switches.device {
            Some(name) => devices::blocks(scope, snapshot.devices()?.named(name)?, set, query),
            None => blocks(scope, set, query),
        },
        Noun::Ranges(permission) => regions(scope, permission, query),
        Noun::Stacks => {
            let mut stacks = ranges::stacks(
                snapshot.image()?,
                matches!(query.verb, Verb::Describe | Verb::Explain),
            );
            stacks.retain(|stack| query.switches.allows_size(stack.span.len()));
            let uses = stacks.iter().map(|stack| (stack.label.to_owned(), stack.span)).collect();
            Ok(totals_of(Unit::Stacks, query, uses).unwrap_or(Answer::Stacks { stacks, detailed }))
        }
        Noun::Modules => {
            let symbols = (query.verb == Verb::Describe).then_some(&*snapshot.symbols);
            let modules = ranges::modules(&snapshot.dump, symbols);
            let totals = modules.iter().map(|module| Totals::one(module.bytes())).sum();
            Ok(if query.verb == Verb::Count {
                Answer::Count(Unit::Modules, totals)
            } else {
                Answer::Modules { modules, detailed }
            })
        }
        Noun::Arenas => {
            let arenas = ranges::arenas(snapshot.heap()?, query.switches.allocator);
            let totals = arenas.iter().map(|report| Totals::one(report.arena.size)).sum();
            Ok(if query.verb == Verb::Count {
                Answer::Count(Unit::Arenas, totals)
            } else {
                Answer::Arenas(arenas)
            })
        }
        Noun::Allocators => {
            let instances = snapshot.heap()?.instances.iter();
            let facts = instances
                .flat_map(|it| it.facts.iter().map(|fact| (it.allocator.name(), fact.as_str())));
            let facts =
                facts.chain(snapshot.devices()?.facts.iter().map(|fact| ("c10", fact.as_str())));
            let models = snapshot.objects()?.offering(|it| it.setup);
            let runtimes = models.flat_map(|(language, it)| {
                it.setup().into_iter().map(move |fact| (language, fact))
            });
            Ok(Answer::Setup { allocators: facts.collect(), runtimes: runtimes.collect() })
        }
        Noun::Threads => Ok(Answer::Threads(threads::describe(snapshot)?)),
        Noun::Address => addresses(scope, query, vec![address()?]),
        Noun::Pointers => {
            addresses(scope, query, pointers::into(dump, Span::sized(address()?, 1))?)
        }
        Noun::RangeRefs => {
            let range = Span::new(address()?, limit);
            let mut holders = pointers::into(dump, range)?;
            holders.retain(|holder| !range.contains(*holder));
            addresses(scope, query, holders)
        }
        Noun::RelRefs => addresses(scope, query, pointers::relative_to(dump, address()?)?),
        Noun::Summary(summary) => tables::summarize(scope, summary, &query.switches),
    }
}

fn addresses<'a>(scope: Scope<'a>, query: &'a Query, addresses: Vec<Addr>) -> Result<Answer<'a>> {
    if query.verb == Verb::Enumerate {
        return Ok(Answer::Addresses(Box::new(addresses.into_iter().map(Ok))));
    }
    let mut describer = Describer::new(scope, query)?;
    Ok(Answer::Places(Box::new(addresses.into_iter().map(move |address| describer.place(address)))))
}

fn blocks<'a>(scope: Scope<'a>, set: BlockSet, query: &'a Query) -> Result<Answer<'a>> {
    let comments = query.switches.comment_extensions && query.verb != Verb::Enumerate;
    let members = || -> Result<_> {
        let members = select::select(scope, set, query)?;
        Ok(members
            .filter(move |member| comments || member.as_ref().map_or(true, |member| member.is_new)))
    };
    Ok(match query.verb {
        Verb::Count => Answer::Count(Unit::Allocations, select::count(scope, set, query)?),
        Verb::Summarize => Answer::Kinds(kinds(scope, set, query)?, query.switches.top),
        Verb::Enumerate => {
            Answer::Addresses(Box::new(members()?.map(|member| Ok(member?.block.span.start))))
        }
        Verb::List | Verb::Show | Verb::Describe | Verb::Explain => {
            let mut describer = Describer::new(scope, query)?;
            Answer::Blocks(Box::new(members()?.map(move |member| {
                let member = member?;
                let mut entry = if member.is_new {
                    describer.entry(member.block)?
                } else {
                    BlockReport { is_repeat: true, ..BlockReport::bare(member.block) }
                };
                entry.trail = member.trail.filter(|_| comments);
                Ok(entry)
            })))
        }
    })
}

fn kinds(scope: Scope<'_>, set: BlockSet, query: &Query) -> Result<Vec<KindTotals>> {
    let labels = &scope.snapshot.objects()?.labels;
    let mut tallies = FxHashMap::<(TypeId, u64), Totals>::default();
    select::for_each(scope, set, query, |block| {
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
        sizes.order_by_key(|(_, totals)| rank(totals));
        KindTotals { key, totals, sizes }
    };
    let mut kinds: Vec<KindTotals> = grouped.into_iter().map(kind).collect();
    kinds.order_by_key(|kind| rank(&kind.totals));
    Ok(kinds)
}

fn kind_key(info: &Type) -> KindKey {
    match (&info.signature, info.pattern) {
        (_, Some(pattern)) => KindKey::Pattern(pattern),
        (Some(signature), None) => KindKey::Signature(signature.spelling(), signature.address),
        (None, None) => KindKey::Unrecognized,
    }
}

fn regions<'a>(scope: Scope<'_>, permission: Permission, query: &Query) -> Result<Answer<'a>> {
    let (image, switches, unit) =
        (scope.snapshot.image()?, &query.switches, Unit::Ranges(permission));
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
    if query.verb == Verb::Summarize {
        return Ok(Answer::Uses(unit, analysis::ranges::uses(image, regions), switches.top));
    }
    let label = |region: &Region| image.ranges.label(&image.dump, region.usage);
    let uses = regions.clone().map(|region| (label(region), region.span)).collect();
    Ok(totals_of(unit, query, uses).unwrap_or_else(|| {
        let report = |region| RangeReport::of(image, region);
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
            let rows = uses.into_iter().map(|(label, span)| {
                (analysis::Subject::Name(label.into()), Totals::one(span.len()))
            });
            Some(Answer::Uses(unit, Table::merged(Topic::Uses, rows), query.switches.top))
        }
        _ => None,
    }
}
