//! `/extend`: a depth-first walk from each member of a set, steered by rules and states.

use super::answer::{Stream, Trail};
use super::command::{Query, Side};
use super::matcher::Matcher;
use super::neighbors::Neighbors;
use super::rule::{Direction, Rule};
use super::scope::Scope;
use crate::base::{BitSet, Result};
use crate::heap::{AllocId, Block};
use crate::snapshot::Snapshot;

#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub block: Block,
    /// The reference that led here, for a block that `/extend` added.
    pub trail: Option<Trail<'a>>,
    /// False where `/extend` meets a block again. It is then no member a second time.
    pub is_new: bool,
}

struct BoundRule<'a> {
    rule: &'a Rule,
    /// The state in which it applies; `None` is the default state.
    state: Option<&'a str>,
    member: Matcher<'a>,
    extension: Matcher<'a>,
}

/// A reference that a rule has chosen, waiting for its turn.
struct Candidate {
    from: AllocId,
    to: AllocId,
    rule: u32,
}

pub(super) struct Extender<'a> {
    snapshot: &'a Snapshot,
    neighbors: Neighbors<'a>,
    rules: Vec<BoundRule<'a>>,
    base: Stream<'a, Block>,
    visited: BitSet,
    waiting: Vec<Candidate>,
}

impl<'a> Extender<'a> {
    pub fn new(
        scope: Scope<'a>,
        query: &'a Query,
        base: Stream<'a, Block>,
    ) -> Result<Extender<'a>> {
        let (snapshot, rules) = (scope.snapshot, &query.switches.rules);
        let bind = |rule: &'a Rule| {
            let name = rule.member.name.as_deref();
            let state =
                name.filter(|_| rules.iter().any(|other| other.next_state.as_deref() == name));
            let member = scope.matcher(name.filter(|_| state.is_none()))?;
            Ok(BoundRule {
                rule,
                state,
                member,
                extension: scope.matcher(rule.extension.name.as_deref())?,
            })
        };
        Ok(Extender {
            snapshot,
            neighbors: Neighbors::new(snapshot, &query.switches),
            rules: rules.iter().map(bind).collect::<Result<_>>()?,
            base,
            visited: BitSet::with_capacity(snapshot.heap()?.len()),
            waiting: Vec::new(),
        })
    }

    fn advance(&mut self) -> Result<Option<Member<'a>>> {
        let heap = self.snapshot.heap()?;
        let (block, trail) = match self.waiting.pop() {
            Some(Candidate { from, to, rule }) => {
                let rule = self.rules[rule as usize].rule;
                let is_incoming = rule.direction == Direction::Incoming;
                let trail = Trail {
                    from: heap.block(from).span.start,
                    is_incoming,
                    state: rule.next_state.as_deref(),
                };
                (heap.block(to), Some(trail))
            }
            None => match self.base.next().transpose()? {
                Some(block) => (block, None),
                None => return Ok(None),
            },
        };
        let is_new = !self.visited.put(block.id.index());
        if is_new {
            self.queue_neighbors(block, trail.and_then(|trail| trail.state))?;
        }
        Ok(Some(Member { block, trail, is_new }))
    }

    fn queue_neighbors(&mut self, member: Block, state: Option<&str>) -> Result<()> {
        for (number, bound) in self.rules.iter().enumerate().rev() {
            if bound.state != state || !bound.member.matches(member) {
                continue;
            }
            let side = if bound.rule.direction == Direction::Incoming {
                Side::Incoming
            } else {
                Side::Outgoing
            };
            for other in self.neighbors.of(member, side)?.into_iter().rev() {
                if bound.extension.matches(other) && self.connects(bound.rule, member, other)? {
                    self.waiting.push(Candidate {
                        from: member.id,
                        to: other.id,
                        rule: number as u32,
                    });
                }
            }
        }
        Ok(())
    }

    /// Whether the reference between two neighbours is of the kind that the rule asks for.
    fn connects(&self, rule: &Rule, member: Block, other: Block) -> Result<bool> {
        if rule.direction == Direction::OutgoingLeaked
            && !self.snapshot.leaks()?.leaked[other.id.index()]
        {
            return Ok(false);
        }
        let mut ends = [(member.span, rule.member.offset), (other.span, rule.extension.offset)];
        if rule.direction == Direction::Incoming {
            ends.reverse();
        }
        let [(source, held_at), (target, points_at)] = ends;
        let hits = |word: u64| {
            target.contains(word) && points_at.is_none_or(|at| word - target.start == at)
        };
        let memory = &self.snapshot.dump.memory;
        Ok(match held_at {
            Some(offset) => {
                memory.view(source).word(source.start.saturating_add(offset)).is_some_and(hits)
            }
            None => points_at.is_none() || memory.words(source).any(|(_, word)| hits(word)),
        })
    }
}

impl<'a> Iterator for Extender<'a> {
    type Item = Result<Member<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}
