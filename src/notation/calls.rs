//! The steps that R writes around a path and not after it, as in `environment(f)$cache`.

use std::borrow::Cow;

use super::segment::SLOT;
use super::{Segment, Step, parenthesis_len};

pub const ENVIRONMENT: &str = "environment";
pub const PARENT: &str = "parent.env";
const ATTRIBUTE: &str = "attr";
const DEEPEST: usize = 64;

pub fn extend_path(path: String, step: &Step) -> String {
    match step.segments() {
        [Segment::Call(function)] => format!("{function}({path})"),
        [Segment::Attribute(name)] => format!("{ATTRIBUTE}({path},{name:?})"),
        _ => format!("{path}{step}"),
    }
}

/// The same path with each call as a segment after its argument, which [`super::parse`] can read.
pub fn without_calls(path: &str) -> Cow<'_, str> {
    let mut path = Cow::Borrowed(path);
    for _ in 0..DEEPEST {
        let Some(inner) = unwrapped(&path) else { break };
        path = inner.into();
    }
    path
}

fn unwrapped(path: &str) -> Option<String> {
    let (function, call) = path.split_at(path.find('(')?);
    let (arguments, rest) = call.split_at(parenthesis_len(call)?);
    let arguments = arguments[1..arguments.len() - 1].trim();
    match function {
        ENVIRONMENT | PARENT if !arguments.is_empty() => {
            Some(format!("{arguments}$<{function}>{rest}"))
        }
        ATTRIBUTE => {
            let (object, name) = arguments.rsplit_once(',')?;
            Some(format!("{object}{SLOT}{}{rest}", name.trim().trim_matches(['"', '\''])))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::notation::{Language, NATIVE, parse};

    static LIKE_R: Language = Language {
        field: "$",
        subscript: ["[[", "]]"],
        has_dotted_names: true,
        has_slots: true,
        ..NATIVE
    };

    #[test]
    fn calls_are_written_around_a_path_and_read_back() {
        use Segment::*;
        let segments = [
            Call(ENVIRONMENT),
            Segment::field("raw.data"),
            Slot("assays".into()),
            Attribute("row.names".into()),
            Index(2),
            Call(PARENT),
        ];
        let steps = segments.map(|it| LIKE_R.step([it]));
        let path = steps.iter().fold("f".into(), extend_path);
        assert_eq!(path, r#"parent.env(attr(environment(f)$raw.data@assays,"row.names")[[2]])"#);
        let typed = parse(&without_calls(&path)[1..], &[&LIKE_R, &NATIVE]).unwrap();
        let rest = steps.iter().try_fold(&typed[..], |rest, step| step.strip_from(rest));
        assert_eq!(rest, Some(&[][..]));
    }

    #[test]
    fn other_parentheses_stay() {
        for path in
            ["(garbage)", "main.(*Server).run.<locals>", "environment()$x", "attr(", "f()$x"]
        {
            assert_eq!(without_calls(path), path);
        }
    }
}
