//! Finds modules through the dynamic linker's list, for cores without `NT_FILE`.

use goblin::elf::dynamic::DT_DEBUG;

use super::{LoadedImage, Module};
use crate::base::{Addr, align_down};
use crate::dump::notes::Notes;
use crate::dump::{Auxv, Memory};

// Word indexes in `r_debug` and `link_map`.
const R_MAP: u64 = 1;
const L_ADDR: u64 = 0;
const L_NAME: u64 = 1;
const L_NEXT: u64 = 3;

const MAX_MODULES: usize = 1 << 16;
const MAX_PATH: u64 = 4096;

pub(super) fn modules(memory: &Memory, notes: &Notes) -> Vec<Module> {
    let page_size = notes.auxv.page_size();
    let image_at = |base| LoadedImage::read(memory, base, page_size);
    let Some(program) =
        notes.auxv.get(Auxv::PHDR).and_then(|at| image_at(align_down(at, page_size)))
    else {
        return Vec::new();
    };
    let next = |link: &Addr| memory.word_at(*link, L_NEXT).filter(|next| *next != 0);
    let links = std::iter::successors(first_link(memory, &program), next).take(MAX_MODULES);
    let libraries = links.filter_map(|link| {
        let path = memory
            .c_string(memory.word_at(link, L_NAME)?, MAX_PATH)
            .filter(|path| path.contains(&b'/'))?;
        Module::from_image(
            memory,
            &String::from_utf8_lossy(path),
            image_at(memory.word_at(link, L_ADDR)?)?,
        )
    });
    Module::from_image(memory, &notes.process.name, program).into_iter().chain(libraries).collect()
}

fn first_link(memory: &Memory, program: &LoadedImage) -> Option<Addr> {
    let (tag, _) = memory.words(program.dynamic?).step_by(2).find(|(_, tag)| *tag == DT_DEBUG)?;
    memory.word_at(memory.word_at(tag, 1)?, R_MAP)
}
