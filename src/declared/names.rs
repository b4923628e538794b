//! The names of types as a programmer writes them.

use super::shape::Storage;

/// Inner modules and inline namespaces, and what stands for each.
const SHORTENED: &[(&str, &str)] = &[
    ("long long unsigned int", "unsigned long long"),
    ("long unsigned int", "unsigned long"),
    ("short unsigned int", "unsigned short"),
    ("long int", "long"),
    ("short int", "short"),
    ("std::collections::hash::set::", ""),
    ("alloc::collections::btree::set::", ""),
    ("std::__cxx11::", "std::"),
    ("std::__1::", "std::"),
    ("alloc::vec::", ""),
    ("alloc::string::", ""),
    ("alloc::boxed::", ""),
    ("alloc::sync::", ""),
    ("alloc::rc::", ""),
    ("core::option::", ""),
    ("core::cell::", ""),
    ("alloc::collections::vec_deque::", ""),
    ("alloc::collections::btree::map::", ""),
    ("std::collections::hash::map::", ""),
    ("std::sync::poison::mutex::", ""),
    ("std::sync::mutex::", ""),
    ("std::sync::poison::rwlock::", ""),
    (" >", ">"),
];
/// Template arguments that nobody writes.
const DEFAULTS: [&str; 12] = [
    "std::allocator<",
    "std::char_traits<",
    "std::default_delete<",
    "std::less<",
    "std::hash<",
    "std::equal_to<",
    "alloc::alloc::Global",
    "std::hash::random::RandomState",
    "absl::container_internal::",
    "absl::hash_internal::",
    "allocator_api2::",
    "hashbrown::raw::alloc::",
];
const LIBRARIES: [&str; 6] = ["std::", "core::", "alloc::", "hashbrown::", "absl::", "__gnu_cxx::"];

pub fn tidy(name: &str) -> String {
    let mut name =
        SHORTENED.iter().fold(name.to_owned(), |name, (long, short)| name.replace(long, short));
    // Abseil has a namespace for each release.
    while let Some(release) = name.match_indices("absl::").find_map(|(at, prefix)| {
        let (start, rest) = (at + prefix.len(), &name[at + prefix.len()..]);
        let len = rest.find("::")?;
        let is_release = ["lts_", "debian"].iter().any(|it| rest.starts_with(it));
        is_release.then_some(start..start + len + 2)
    }) {
        name.replace_range(release, "");
    }
    for default in DEFAULTS {
        while let Some(start) = name.find(&format!(", {default}")) {
            let mut depth = 0;
            let len = name[start + 1..].find(|character| {
                depth += i32::from("<(".contains(character)) - i32::from(">)".contains(character));
                depth < 0 || (depth == 0 && character == ',')
            });
            name.replace_range(start..len.map_or(name.len(), |len| start + 1 + len), "");
        }
    }
    name.replace(" >", ">").replace("std::basic_string<char>", "std::string")
}

/// Whether the program's source never names its members.
pub fn is_of_a_library(name: &str) -> bool {
    LIBRARIES.iter().any(|library| name.starts_with(library)) && template(name).1 != "pair"
}

/// The namespace and the bare name, as `std::__1` and `map`. A class inside a template has none.
pub fn template(name: &str) -> (&str, &str) {
    let (stem, arguments) = name.split_at(name.find('<').unwrap_or(name.len()));
    let mut depth = 0;
    let end = arguments.replace("->", "  ").find(|character| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth == 0
    });
    let is_whole = end.is_none_or(|end| end + 1 == arguments.len());
    stem.rsplit_once("::").filter(|_| is_whole).unwrap_or_default()
}

/// With the size of its characters.
pub fn standard_string(name: &str) -> Option<(Storage, u64)> {
    let storage = match template(name) {
        ("std::__cxx11", "basic_string") => Storage::GnuString,
        ("std::__1", "basic_string") => Storage::LlvmString,
        _ => return None,
    };
    let unit = match name.split(['<', ',']).nth(1)? {
        "char" | "char8_t" | "unsigned char" => 1,
        "char16_t" => 2,
        "wchar_t" | "char32_t" => 4,
        _ => return None,
    };
    name.contains("allocator<")
        .then_some((storage, unit))
        .filter(|_| !name.contains("polymorphic_allocator"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_arguments_and_inner_namespaces_are_dropped() {
        for (raw, name) in [
            (
                "std::map<int, std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >, \
                 std::less<int>, std::allocator<std::pair<int const, A> > >",
                "std::map<int, std::string>",
            ),
            (
                "alloc::vec::Vec<alloc::boxed::Box<app::Event, alloc::alloc::Global>, alloc::alloc::Global>",
                "Vec<Box<app::Event>>",
            ),
            (
                "absl::lts_1::flat_hash_set<int, absl::lts_1::hash_internal::Hash<int> >",
                "absl::flat_hash_set<int>",
            ),
        ] {
            assert_eq!(tidy(raw), name);
        }
    }

    #[test]
    fn a_class_inside_a_template_is_not_that_template() {
        assert_eq!(template("std::__1::vector<fn() -> A<B>>"), ("std::__1", "vector"));
        assert_eq!(template("std::vector<int>::_Temporary_value"), ("", ""));
    }
}
