//! A signal that ends the program takes its unfinished outputs along, and says so.

use std::sync::mpsc;
use std::thread;

use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::base::units::first_few;
use crate::base::{Error, Result, address_space, output};
use crate::repl::print_error;

/// A thread waits for the signals, so they take effect even while the program waits for input.
pub(super) fn watch(signals: &[i32]) -> Result<()> {
    let failed = |cause| Error::Resource(format!("cannot watch for signals: {cause}"));
    let heeded = signals.iter().filter(|signal| !is_ignored(**signal));
    let mut signals = Signals::new(heeded).map_err(failed)?;
    let (started, start) = mpsc::channel::<()>();
    let wait = move || {
        drop(started);
        signals.forever().for_each(end_by);
    };
    address_space::require_room_for_threads(1);
    thread::Builder::new().stack_size(address_space::STACK / 8).spawn(wait).map_err(failed)?;
    // Nothing may take the room that the thread needs to start.
    let _ = start.recv();
    Ok(())
}

fn end_by(signal: i32) {
    let drafts = output::abandon_all(true);
    let paths = drafts.iter().flat_map(|drafts| drafts.iter());
    let names: Vec<String> = paths.map(|draft| draft.path.display().to_string()).collect();
    if !names.is_empty() {
        print_error(&format!("interrupted, so nothing was written to {}", first_few(&names)));
    }
    // A shell stops its script only if the signal itself ends us.
    let _ = emulate_default_handler(signal);
}

/// As under `nohup`.
pub(super) fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
