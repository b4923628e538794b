//! Says which files would have improved the answers so far.

use super::binary::Binary;
use super::locate::Located;
use crate::base::units::{first_few, hex};
use crate::base::{Caveat, Order};
use crate::dump::Module;

/// Nobody looks for a leak of theirs among the C variables of these programs.
const INTERPRETERS: [&str; 13] = [
    "python", "pypy", "node", "nodejs", "deno", "bun", "java", "perl", "ruby", "R", "php", "lua",
    "luajit",
];

fn is_users_program(module: &Module) -> bool {
    let is_version = |character: char| character.is_ascii_digit() || character == '.';
    let name = module.name().split(is_version).next().unwrap_or_default();
    module.is_executable && !INTERPRETERS.contains(&name)
}

/// Only what the user can mend is a warning. `describe modules` has the rest.
pub fn of<'a>(binaries: impl Iterator<Item = &'a Binary>) -> Vec<Caveat> {
    let mut binaries: Vec<&Binary> = binaries.collect();
    binaries.order_by_key(|binary| !binary.module.is_executable);
    let (mut missing, mut other, mut stripped) = (vec![], vec![], vec![]);
    let split = binaries.iter().flat_map(|binary| binary.missing_units()).cloned().collect();
    for binary in binaries {
        let wanted = match &binary.module.build_id {
            Some(id) => format!("{} (build-id {})", binary.module.path, hex(id)),
            None => binary.module.path.clone(),
        };
        match binary.outcome() {
            Some(Located::Missing) => missing.push(wanted),
            Some(Located::OtherBuild(path)) => other.push(path.display().to_string()),
            // The system's libraries are always stripped, and their variables seldom matter.
            Some(Located::Matched(_))
                if is_users_program(&binary.module) && binary.lacked_symbols() =>
            {
                stripped.push(wanted);
            }
            _ => {}
        }
    }
    let sysroot = "; for the names of types, variables and functions, give the process's own files with --sysroot";
    let messages = [
        ("cannot find ", missing, sysroot),
        ("another build than the process ran is ignored: ", other, sysroot),
        (
            "no symbols in ",
            stripped,
            "; to name its variables, put its debug file or an unstripped copy beside the core",
        ),
        (
            "split debug information is missing or of another build: ",
            split,
            "; for its types, put it beside the core",
        ),
    ];
    let warning = |(before, files, after): (&str, Vec<String>, &str)| {
        let named = first_few(&files);
        (!files.is_empty()).then(|| Caveat::Warning(format!("{before}{named}{after}")))
    };
    messages.into_iter().filter_map(warning).collect()
}
