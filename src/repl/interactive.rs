//! The prompt, on a terminal.

use std::path::PathBuf;
use std::{env, fs};

use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use super::Runner;
use super::completion::Completion;
use crate::base::{Error, Result};
use crate::objects::TypeName;
use crate::query::Session;
use crate::query::script::Joiner;
use crate::render::{Text, escape, wording};

pub fn interact(runner: &mut Runner<'_>) -> Result<()> {
    let unusable =
        |cause: ReadlineError| Error::Resource(format!("cannot use the terminal: {cause}"));
    let config =
        Config::builder().completion_type(CompletionType::List).auto_add_history(true).build();
    let mut editor = Editor::<Completion, FileHistory>::with_config(config).map_err(unusable)?;
    // History is a convenience: without a place to keep it, the prompt works all the same.
    let history = history_file();
    let _ = history.as_ref().map(|path| editor.load_history(path));
    runner.session.context.cancellation.on_signal(signal_hook::consts::SIGINT)?;
    greet(&runner.session)?;
    runner.warn();

    let mut joiner = Joiner::default();
    while !runner.has_quit {
        editor.set_helper(Some(Completion {
            types: type_names(&runner.session),
            core: runner.session.current().snapshot.clone(),
        }));
        let prompt = if joiner.is_continuing() { "> ".into() } else { prompt(&runner.session) };
        let line = match editor.readline(&prompt) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                joiner.finish();
                continue;
            }
            Err(ReadlineError::Eof) => break,
            Err(cause) => return Err(unusable(cause)),
        };
        let _ = history.as_ref().map(|path| editor.append_history(path));
        for command in line.lines().filter_map(|line| joiner.push(line)) {
            runner.session.context.cancellation.reset();
            match runner.run(&command) {
                Err(Error::Cancelled) => runner.fail(&Error::Cancelled),
                outcome => outcome?,
            }
        }
    }
    Ok(())
}

fn greet(session: &Session) -> Result<()> {
    let mut text = Text { out: &mut std::io::stdout(), color: false };
    let lines = wording::greeting(session.reports().iter().map(|core| core.dump));
    lines.iter().try_for_each(|line| text.line(line))
}

fn prompt(session: &Session) -> String {
    if session.cores().len() == 1 {
        return "chap> ".into();
    }
    let name =
        session.current().snapshot.dump.path.file_name().unwrap_or_default().to_string_lossy();
    format!("[{}] chap> ", escape(&name))
}

fn type_names(session: &Session) -> Vec<String> {
    let types = session.current().snapshot.known_types().iter();
    TypeName::prepare(types.clone().map(|info| &info.name));
    let mut names: Vec<_> = types.map(|info| escape(&info.name).into_owned()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn history_file() -> Option<PathBuf> {
    let state = env::var_os("XDG_STATE_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".local/state")))?;
    let folder = state.join("heapcore");
    fs::create_dir_all(&folder).ok()?;
    Some(folder.join("history"))
}
