//! The small grammars inside `/extend` and `/annotate`.

use super::arguments::{choice, hex};
use crate::analysis::annotations::Annotator;
use crate::base::{Error, Result};

/// `[member](->|~>|<-)[extension][=>state]`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// Its name is a state's, if some rule leads to a state of that name.
    pub member: RuleEnd,
    pub direction: Direction,
    pub extension: RuleEnd,
    pub next_state: Option<String>,
}

/// `[name][@offset]`
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuleEnd {
    pub name: Option<String>,
    pub offset: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Outgoing,
    OutgoingLeaked,
    Incoming,
}

/// `[type][@offset].annotator`, where `*` stands for all annotators.
#[derive(Clone, Debug)]
pub struct Annotation {
    pub place: RuleEnd,
    pub annotator: Option<Annotator>,
}

const ARROWS: [(&str, Direction); 3] =
    [("->", Direction::Outgoing), ("~>", Direction::OutgoingLeaked), ("<-", Direction::Incoming)];

fn find_arrow(text: &str) -> Option<(usize, Direction)> {
    ARROWS
        .iter()
        .filter_map(|(arrow, way)| Some((text.find(arrow)?, *way)))
        .min_by_key(|found| found.0)
}

impl Rule {
    pub(super) fn parse(text: &str) -> Result<Rule> {
        let malformed = |problem: &str| {
            Error::command(format!("the rule `{text}` {problem}; see `help /extend`"))
        };
        let (body, next_state) =
            text.split_once("=>").map_or((text, None), |(body, state)| (body, Some(state)));
        if next_state.is_some_and(|state| state.is_empty() || state.contains(['@', '>', '<'])) {
            return Err(malformed("needs a state's name after `=>`"));
        }
        let (at, direction) =
            find_arrow(body).ok_or_else(|| malformed("has no `->`, `~>` or `<-`"))?;
        let (member, extension) = (&body[..at], &body[at + 2..]);
        if find_arrow(extension).is_some() {
            return Err(malformed("has two arrows"));
        }
        let (member, extension) = (RuleEnd::parse(member)?, RuleEnd::parse(extension)?);
        Ok(Rule { member, direction, extension, next_state: next_state.map(str::to_owned) })
    }
}

impl RuleEnd {
    fn parse(text: &str) -> Result<RuleEnd> {
        let (name, offset) =
            text.split_once('@').map_or((text, None), |(name, at)| (name, Some(at)));
        Ok(RuleEnd {
            name: (!name.is_empty()).then(|| name.to_owned()),
            offset: offset.map(hex).transpose()?,
        })
    }
}

impl Annotation {
    pub(super) fn parse(text: &str) -> Result<Annotation> {
        let (place, name) = text.rsplit_once('.').unwrap_or(("", text));
        let annotators = Annotator::ALL.map(|annotator| (annotator.name(), annotator));
        let annotator =
            if name == "*" { None } else { Some(choice("annotator", name, &annotators)?) };
        Ok(Annotation { place: RuleEnd::parse(place)?, annotator })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dash_beside_an_arrow_is_a_type() {
        let rule = Rule::parse("-@8->-@1A=>Next").unwrap();
        assert_eq!(rule.member, RuleEnd { name: Some("-".into()), offset: Some(8) });
        assert_eq!(rule.extension, RuleEnd { name: Some("-".into()), offset: Some(0x1a) });
        assert_eq!(rule.next_state.as_deref(), Some("Next"));
        assert_eq!(Rule::parse("-->%X").unwrap().member.name.as_deref(), Some("-"));
        assert_eq!(Rule::parse("Box<int><-").unwrap().direction, Direction::Incoming);
    }

    #[test]
    fn a_malformed_rule_names_the_offending_part() {
        for (rule, named) in
            [("A>B", "A>B"), ("A@zz->", "zz"), ("->=>", "=>"), ("A->B->C", "two arrows")]
        {
            assert!(Rule::parse(rule).unwrap_err().to_string().contains(named), "{rule}");
        }
    }
}
