//! The `.symdefs` file that chap has gdb write beside a core: addresses with their symbols.

use std::io::Read;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::elf_file::open_regular;
use crate::base::Addr;

/// What gdb's `info symbol` said of one address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Symdef {
    Unknown,
    Symbol { name: String, offset: u64 },
}

pub fn read(core: &Path) -> FxHashMap<Addr, Symdef> {
    let mut path = core.as_os_str().to_owned();
    path.push(".symdefs");
    let mut bytes = Vec::new();
    match open_regular(path.as_ref()).map(|mut file| file.read_to_end(&mut bytes)) {
        Some(Ok(_)) => parse(&String::from_utf8_lossy(&bytes)),
        _ => FxHashMap::default(),
    }
}

fn parse(text: &str) -> FxHashMap<Addr, Symdef> {
    let definition = |(request, answer): (&str, &str)| {
        let address = request.strip_prefix("SIGNATURE ").or(request.strip_prefix("ANCHOR "))?;
        let address = Addr::from_str_radix(address.trim(), 16).ok()?;
        let Some((symbol, _)) = answer.split_once(" in section ") else {
            return Some((address, Symdef::Unknown));
        };
        let displaced =
            symbol.rsplit_once(" + ").and_then(|(name, n)| Some((name, n.parse().ok()?)));
        let (name, offset) = displaced.unwrap_or((symbol, 0));
        let name = name.replace("[abi:cxx11]", "").replace(" >", ">");
        Some((address, Symdef::Symbol { name, offset }))
    };
    text.lines().zip(text.lines().skip(1)).filter_map(definition).collect()
}
