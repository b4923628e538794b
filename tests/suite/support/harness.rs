//! Runs the tests. One that lacks something is ignored with its reason, and fails in CI.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::cell::RefCell;
use std::process::ExitCode;
use std::{env, panic};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

/// `#[apply(trial)]` makes a function a test. `#[ignore = "why"]` may follow it.
macro_rules! trial {
    ($(#[doc = $doc:literal])* $(#[ignore = $why:literal])? fn $name:ident() $body:block) => {
        $(#[doc = $doc])*
        fn $name() $body

        inventory::submit!($crate::support::Test {
            path: concat!(module_path!(), "::", stringify!($name)),
            on_request: &[$($why)?],
            function: $name,
        });
    };
}

/// As `println!`, but shown only if the test fails, or under `--nocapture`.
macro_rules! note {
    ($($format:tt)*) => { $crate::support::take_note(format!($($format)*)) };
}

pub struct Test {
    pub path: &'static str,
    /// Why it runs only under `--ignored`, if so.
    pub on_request: &'static [&'static str],
    pub function: fn(),
}

inventory::collect!(Test);

#[derive(Default)]
struct Record {
    /// `None` if notes are printed at once.
    notes: Option<String>,
    lack: Option<String>,
}

thread_local! {
    /// Of the test that this thread runs.
    static RECORD: RefCell<Option<Record>> = const { RefCell::new(None) };
}

pub fn take_note(line: String) {
    RECORD.with_borrow_mut(|record| match record.as_mut().and_then(|it| it.notes.as_mut()) {
        Some(notes) => *notes += &(line + "\n"),
        None => eprintln!("{line}"),
    });
}

/// Ends the test, which cannot run without `what`.
pub fn missing(what: &str) -> ! {
    // Recorded rather than thrown, so that nothing that catches panics, as proptest does, hides it.
    RECORD.with_borrow_mut(|record| {
        record.as_mut().expect("only a test's own thread can end it").lack = Some(what.into());
    });
    panic::resume_unwind(Box::new(()))
}

/// Ends the test unless `what` is there.
pub fn require(is_there: bool, what: &str) {
    // Checked even where nothing is missing, so that the test's author finds out.
    assert!(RECORD.with_borrow(Option::is_some), "ask for {what} on the test's own thread");
    if !is_there {
        missing(what);
    }
}

fn run_one(function: fn(), keeps_notes: bool, is_ci: bool) -> Result<Completion, Failed> {
    RECORD.set(Some(Record { notes: keeps_notes.then(String::new), lack: None }));
    let ending = panic::catch_unwind(function);
    let Record { notes, lack } = RECORD.take().unwrap();
    match (lack, ending) {
        (Some(what), _) if is_ci => Err(format!("needs {what}, and CI may skip nothing").into()),
        (Some(what), _) => Ok(Completion::ignored_with(format!("needs {what}"))),
        (None, Ok(())) => Ok(Completion::Completed),
        (None, Err(_)) => Err(notes.unwrap_or_default().into()),
    }
}

fn note_panic(panic: &panic::PanicHookInfo) {
    note!("{panic}");
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        note!("{backtrace}");
    }
}

pub fn run_tests() -> ExitCode {
    let arguments = Arguments::from_args();
    let (keeps_notes, is_ci) = (!arguments.nocapture, env::var_os("CI").is_some());
    // libtest-mimic gives no reason for a test that its own flag leaves out.
    let heeds_flag = arguments.ignored || arguments.include_ignored || arguments.list;
    let to_trial = |test: &'static Test| {
        let run = move || match test.on_request {
            [why] if !heeds_flag => Ok(Completion::ignored_with(why)),
            _ => run_one(test.function, keeps_notes, is_ci),
        };
        Trial::ignorable_test(test.path.split_once("::").unwrap().1, run)
            .with_ignored_flag(heeds_flag && !test.on_request.is_empty())
    };
    let mut trials: Vec<Trial> = inventory::iter::<Test>().map(to_trial).collect();
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    panic::set_hook(Box::new(note_panic));
    libtest_mimic::run(&arguments, trials).exit_code()
}

#[apply(trial)]
fn a_test_that_lacks_something_never_passes() {
    let run = |function: fn(), is_ci| {
        std::thread::spawn(move || run_one(function, true, is_ci)).join().unwrap()
    };
    let lacking: [fn(); 2] =
        [|| missing("a tool"), || drop(panic::catch_unwind(|| require(false, "a tool")))];
    for function in lacking {
        let Ok(Completion::Ignored { reason }) = run(function, false) else { panic!("it ran") };
        assert_eq!(reason.unwrap(), "needs a tool");
        assert!(run(function, true).is_err());
    }
    assert!(matches!(run(|| require(true, "a tool"), true), Ok(Completion::Completed)));
    let failure = run(|| panic!("wrong answer"), false).err().unwrap();
    assert!(failure.message().unwrap().contains("wrong answer"));
}
