//! Answers for a reader who may see the program's names, but none of its data.

use super::answer::Answer;
use super::command::{Action, BlockSet, Command, Noun, Query, Summary, Verb};
use super::scope::Notices;
use super::session::Session;
use crate::analysis::dig::Limb;
use crate::analysis::{Remark, Row, Subject, Table};
use crate::base::{Error, Result};

impl Session {
    /// For cores whose context hides values. A command that is there to show them is refused.
    pub fn answer_without_values<'a>(
        &'a self,
        command: &'a Command,
        notices: &'a Notices,
    ) -> Result<Answer<'a>> {
        if !can_do_without_values(&command.action) {
            return Err(Error::command(
                "this command shows or searches the process's data, which is withheld; try \
                 `tree`, `path`, `list` or `summarize`, or start again with --include-values",
            ));
        }
        let mut answer = self.answer(command, notices)?;
        match &mut answer {
            Answer::Path(path) => *path = path.shape(),
            Answer::Table(table, _) => forget_in_table(table),
            Answer::Tree(_, top, devices) => {
                devices.iter_mut().map(|it| &mut it.1).chain([&mut **top]).for_each(forget_in_tree)
            }
            Answer::Threads(threads) => {
                let frames = threads.iter_mut().flat_map(|it| &mut it.runtimes);
                frames.flat_map(|it| &mut it.1).for_each(|frame| frame.locals.clear());
            }
            _ => {}
        }
        Ok(answer)
    }
}

/// It lists what is allowed, so that a new command starts out refused.
fn can_do_without_values(action: &Action) -> bool {
    match action {
        Action::Why | Action::Help(_) | Action::Path(_) | Action::Tree { .. } => true,
        Action::Query(query) => is_discreet(query),
        _ => false,
    }
}

fn is_discreet(Query { verb, subject, switches, .. }: &Query) -> bool {
    use Summary::*;
    let shows_content = switches.show_up_to.is_some() || !switches.annotations.is_empty();
    let is_allowed = match subject {
        Noun::Blocks(BlockSet::Holding) => false,
        // A device's blocks are listed with their paths.
        Noun::Blocks(_) if *verb == Verb::List => switches.device.is_none(),
        Noun::Blocks(_) => matches!(verb, Verb::Count | Verb::Summarize | Verb::Enumerate),
        Noun::Ranges(_) | Noun::Stacks | Noun::Modules | Noun::Arenas => true,
        Noun::Allocators | Noun::Threads => true,
        Noun::Summary(Types | Retainers | Leaks | Buffers | Sites | Fragmentation) => true,
        Noun::Summary(Signatures | StringUsers | Tasks | Mappings | Devices | Frames) => true,
        _ => false,
    };
    is_allowed && !shows_content && !switches.all_cores
}

fn forget_in_table(Table { rows, remarks, devices, .. }: &mut Table) {
    rows.iter_mut().for_each(forget_in_row);
    for remark in remarks {
        if let Remark::Frame(row) = remark {
            forget_in_row(row);
        }
    }
    devices.iter_mut().for_each(|(_, table)| forget_in_table(table));
}

fn forget_in_row(Row { subject, details, .. }: &mut Row) {
    if let Subject::Retainer(path)
    | Subject::Mappings(_, Some(path))
    | Subject::Buffer { path: Some(path), .. } = subject
    {
        *path = path.shape();
    }
    details.lead.samples.clear();
    details.frame.iter_mut().for_each(|frame| frame.forget_values());
}

fn forget_in_tree(limb: &mut Limb) {
    (limb.path, limb.text) = (limb.path.shape(), None);
    limb.frame.iter_mut().for_each(|frame| frame.forget_values());
    limb.children.iter_mut().for_each(forget_in_tree);
}
