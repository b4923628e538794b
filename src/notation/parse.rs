//! Reads the steps of a path as they are printed. A path may pass through several languages.

use super::segment::SLOT;
use super::{Language, Literal, Segment};

/// The segments of `text`, which follows a root's name, or the part that is in no notation.
///
/// Text cannot tell every kind of segment from the others, so compare the result with
/// [`super::Step::strip_from`].
pub fn parse<'t>(mut text: &'t str, languages: &[&Language]) -> Result<Vec<Segment>, &'t str> {
    let mut segments = Vec::new();
    while !text.is_empty() {
        let is_after_deref = segments.last() == Some(&Segment::Deref);
        let unnamed = languages.iter().find_map(|it| offset(it, text).or(subscript(it, text)));
        let named = || match is_after_deref {
            true => field(text, languages, false),
            false => languages.iter().find_map(|language| {
                let deref = text.strip_prefix(language.deref).map(|rest| (Segment::Deref, rest));
                let named = || text.strip_prefix(language.field);
                deref.or_else(|| field(named()?, languages, language.has_dotted_names))
            }),
        };
        let slot = slot(text, languages).filter(|_| !is_after_deref);
        let (segment, rest) = slot.or(unnamed).or_else(named).ok_or(text)?;
        segments.push(segment);
        text = rest;
    }
    Ok(segments)
}

/// Where each segment of a whole path begins, however unfinished or wrong the last one is. The dots
/// in a root's name count too, but for those in parentheses.
pub fn segment_starts(text: &str, languages: &[&Language]) -> Vec<usize> {
    let (mut starts, mut at) = (Vec::new(), parenthesis_len(text).unwrap_or(0));
    while let Some(next) = text[at..].chars().next() {
        let after = |mark: &str| text[at..].strip_prefix(mark);
        let len = languages.iter().find_map(|it| {
            let [open, close] = it.subscript;
            let inside = after(open)
                .map(|rest| subscript_len(rest, close).map_or(rest.len(), |len| len + close.len()));
            let mark = || [it.deref, it.field].into_iter().find(|mark| after(mark).is_some());
            inside.map(|len| open.len() + len).or_else(|| mark().map(str::len))
        });
        starts.extend((len.is_some() && at > 0).then_some(at));
        at += len.unwrap_or(next.len_utf8());
    }
    starts
}

/// The bytes of the parentheses or angle brackets that `text` starts with, if they are closed: a root
/// such as `(thread 1, main)`, or a part of a name of C++'s.
pub fn parenthesis_len(text: &str) -> Option<usize> {
    // An arrow opens nothing.
    let (open, close) = [('(', ')'), ('<', '>')]
        .into_iter()
        .find(|it| text.starts_with(it.0) && !text.starts_with("<-"))?;
    let mut depth = 0;
    let end = text.find(|character| {
        depth += i32::from(character == open) - i32::from(character == close);
        depth == 0
    });
    end.map(|end| end + 1)
}

fn offset<'t>(language: &Language, text: &'t str) -> Option<(Segment, &'t str)> {
    let [before, after] = language.offset;
    let text = text.strip_prefix(before)?;
    let rest = text.trim_start_matches(|c: char| c.is_ascii_hexdigit());
    let offset = u64::from_str_radix(&text[..text.len() - rest.len()], 16).ok()?;
    Some((Segment::Offset(offset), rest.strip_prefix(after)?))
}

/// The bytes before the `close` that ends a subscript, past quotes and inner brackets.
pub fn subscript_len(text: &str, close: &str) -> Option<usize> {
    let (mut quote, mut is_escaped, mut depth) = (None, false, 0usize);
    let (end, _) = text.char_indices().find(|&(at, character)| {
        match (quote, character) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(opening), _) => quote = Some(opening).filter(|it| *it != character),
            (None, '\'' | '"') => quote = Some(character),
            (None, _) if depth == 0 && text[at..].starts_with(close) => return true,
            (None, '[') => depth += 1,
            (None, ']') => depth = depth.saturating_sub(1),
            (None, _) => {}
        }
        false
    })?;
    Some(end)
}

fn subscript<'t>(language: &Language, text: &'t str) -> Option<(Segment, &'t str)> {
    let [open, close] = language.subscript;
    let text = text.strip_prefix(open)?;
    let end = subscript_len(text, close)?;
    let segment = match &text[..end] {
        "*" => Segment::AnyElement,
        key => key.parse().map_or_else(|_| Segment::Key(Literal(key.into())), Segment::Index),
    };
    Some((segment, &text[end + close.len()..]))
}

fn slot<'t>(text: &'t str, languages: &[&Language]) -> Option<(Segment, &'t str)> {
    let name = text.strip_prefix(SLOT).filter(|_| languages.iter().any(|it| it.has_slots))?;
    match field(name, languages, true)? {
        (Segment::Field(name), rest) => Some((Segment::Slot(name.into()), rest)),
        _ => None,
    }
}

/// A name ends where another segment begins.
fn field<'t>(text: &'t str, languages: &[&Language], has_dots: bool) -> Option<(Segment, &'t str)> {
    let marks = languages.iter().flat_map(|it| {
        [it.field, it.deref, it.subscript[0]].into_iter().chain(it.has_slots.then_some(SLOT))
    });
    let marks = marks.filter(|mark| *mark != "." || !has_dots);
    let begins_segment = |at: &usize| marks.clone().any(|mark| text[*at..].starts_with(mark));
    let bracketed = parenthesis_len(text).filter(|_| has_dots);
    let end = bracketed
        .or_else(|| text.char_indices().map(|(at, _)| at).find(begins_segment))
        .unwrap_or(text.len());
    match text.split_at(end) {
        ("", _) => None,
        ("?", rest) => Some((Segment::Unknown, rest)),
        (name, rest) => Some((Segment::field(name.to_owned()), rest)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::notation::{NATIVE, Step};

    static OTHER: Language = Language {
        name: "other",
        field: "$",
        deref: "^",
        subscript: ["{{", "}}"],
        offset: ["$<+0x", ">"],
        ..NATIVE
    };

    fn step() -> impl Strategy<Value = Step> {
        use Segment::*;
        let name = "[a-z_é][a-z0-9_]{0,5}";
        let one = prop_oneof![
            name.prop_map(Segment::field),
            name.prop_map(Named),
            any::<u64>().prop_map(Index),
            (0..8u64).prop_map(Position),
            any::<u64>().prop_map(Cell),
            ".{0,8}".prop_map(|text| Key(Literal(format!("({text:?}, [1])")))),
            (0..99u8).prop_map(|number| Key(Literal(number.to_string()))),
            Just(Member("<key>")),
            Just(AnyElement),
        ];
        let followed = prop_oneof![name.prop_map(Segment::field), (0..999u64).prop_map(Offset)];
        let segments =
            prop_oneof![one.prop_map(|it| vec![it]), followed.prop_map(|it| vec![Deref, it])];
        (prop::sample::select(vec![&NATIVE, &OTHER]), segments).prop_map(|(it, all)| it.step(all))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_printed_is_read_back(steps in prop::collection::vec(step(), 0..6)) {
            let text: String = steps.iter().map(Step::to_string).collect();
            let typed = parse(&text, &[&NATIVE, &OTHER]).unwrap();
            let rest = steps.iter().try_fold(&typed[..], |rest, step| step.strip_from(rest));
            prop_assert_eq!(rest, Some(&[][..]), "{}", text);
        }
    }

    #[test]
    fn another_path_is_not_taken_for_it() {
        let step = NATIVE.step([Segment::field("table"), Segment::Position(3)]);
        for text in [".table[4]", ".tables[3]", "->table[3]", ".table", ".table['3']"] {
            assert_eq!(step.strip_from(&parse(text, &[&NATIVE]).unwrap()), None, "{text}");
        }
    }

    #[test]
    fn the_part_that_is_no_path_is_given_back() {
        assert_eq!(parse(".a['b]", &[&NATIVE]), Err("['b]"));
        assert_eq!(parse(".a..b", &[&NATIVE]), Err("..b"));
    }
}
