//! What a mistyped word may have meant.

pub fn closest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let is_last_part =
            name.strip_suffix(&typed).is_some_and(|start| start.ends_with(['.', ':']));
        if is_last_part || strsim::damerau_levenshtein(&typed, &name) == 1 {
            1.0
        } else {
            strsim::jaro_winkler(&typed, &name)
        }
    };
    let scored = known.map(|name| (likeness(name), name)).filter(|(score, _)| *score > 0.8);
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
