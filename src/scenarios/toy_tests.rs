//! A language gets names, `why` and `diff` from the core of its model alone.

use super::toy::Class;
use super::toy_program::{OBJECT, ToyProgram, diff};
use crate::analysis::paths::{Paths, resolve};
use crate::analysis::values::{self, Preview};
use crate::base::Addr;
use crate::objects::{Evidence, Type};

const PAYLOAD: u64 = 10_008;
const CAPACITY: u64 = 401;

/// `app$b` is a vector of records, each with a payload in `$c`.
struct Service {
    program: ToyProgram,
    items: Addr,
    payloads: Vec<Addr>,
}

impl Service {
    fn with(requests: u64) -> Service {
        let mut program = ToyProgram::new();
        let (settings, (log, items)) = (program.data(1000), program.vector(CAPACITY));
        let app = program.object(Class::Record, &[settings, log]);
        program.global("app", app);
        let serve = |index| {
            let payload = program.data(PAYLOAD);
            let request = program.object(Class::Record, &[0, 0, payload]);
            program.put(items, index, request);
            payload
        };
        Service { payloads: (0..requests).map(serve).collect(), program, items }
    }
}

#[test]
fn a_path_is_written_and_read_in_the_languages_notation() {
    let service = Service::with(5);
    let snapshot = service.program.snapshot();
    let block = snapshot.heap().unwrap().block_at(service.payloads[3]).unwrap();
    let path = Paths::of(&snapshot).unwrap().of_block(block.id).unwrap().to_string();
    assert_eq!(path, "app$b$items[[3]]$c");
    assert_eq!(resolve(&snapshot, &path).unwrap(), block);
    let refusal = resolve(&snapshot, "app$b$items[[5]]$c").unwrap_err().to_string();
    assert!(refusal.contains("no block is at `[[5]]` in `app$b$items`; did you mean"), "{refusal}");
}

#[test]
fn a_record_is_described_by_its_fields() {
    let snapshot = Service::with(1).program.snapshot();
    let app = resolve(&snapshot, "app").unwrap();
    let described = values::describe(snapshot.image().unwrap(), snapshot.objects().unwrap(), app);
    let members = described.members.iter().map(|(step, preview)| match preview {
        Preview::OfType(name) => (step.to_string(), *name),
        Preview::Literal(value) => panic!("the toy has no values, yet {step} is {value}"),
    });
    assert_eq!(
        members.collect::<Vec<_>>(),
        [("$a".into(), "unrecognized"), ("$b".into(), "vector")]
    );
}

#[test]
fn why_names_the_variable() {
    let why = Service::with(300).program.why();
    let first = &why.retainers[0];
    assert_eq!((first.name.as_str(), first.length), ("app$b$items", Some(300)));
    assert_eq!(first.bytes as u64, CAPACITY * 8 + 300 * (OBJECT + PAYLOAD));
    assert_eq!(why.findings[0].title, "app$b$items holds 3.0 MB, 100% of the used heap.");
    assert!(why.conclusion.ends_with("Nothing is leaked."), "{}", why.conclusion);
}

#[test]
fn diff_names_what_grew() {
    let step = diff(&[&Service::with(100).program, &Service::with(300).program]).steps.remove(0);
    assert_eq!(
        step.conclusion,
        "The growth is 2.0 MB of live memory that the program still refers to, nearly all of it in \
         app$b$items."
    );
    assert_eq!((step.retainers[0].length_before, step.retainers[0].length), (Some(100), Some(300)));
}

#[test]
fn advice_names_nothing_of_another_language() {
    let Service { mut program, items, .. } = Service::with(50);
    (0..50).for_each(|index| program.put(items, index, 0));
    let leak = program.why().findings.remove(0);
    assert_eq!(leak.evidence, "No variable, stack or register leads to 100 blocks, led by record.");
    assert_eq!(leak.mend, "Look for where such blocks are made, and what should free them.");
}

#[test]
fn only_better_evidence_replaces_a_label() {
    use Evidence::{Declared, Guess, Shape};
    let mut snapshot = Service::with(0).program.snapshot();
    snapshot.recognisers = &[|image, labels, _| {
        let offers = [
            ("first", Guess),
            ("better", Shape),
            ("equal", Shape),
            ("best", Declared),
            ("worse", Guess),
        ];
        let mut labelled = Vec::new();
        for (name, evidence) in offers {
            let kind = labels.add_type(Type { name: name.into(), evidence, ..Type::default() });
            let id = image.heap.blocks().next().unwrap().id;
            labels.offer(id, kind);
            labelled.push(labels.info(id).name.to_string());
        }
        assert_eq!(labelled, ["first", "better", "better", "best", "best"]);
        Ok(None)
    }];
    assert_eq!(snapshot.objects().unwrap().labels.types().len(), 6);
}
