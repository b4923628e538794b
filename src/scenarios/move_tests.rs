//! Memory that only changed its path is no growth.

use super::toy_program::{CHUNK, ITEMS, OBJECT, ToyProgram, assert_rows, diff, names_and_bytes};
use crate::base::Addr;
use crate::render::results::RetainerRow;

/// `app$a$value` is a vector of chunks.
struct Nested {
    program: ToyProgram,
    app: Addr,
    store: Addr,
    cache: Addr,
    items: Addr,
}

impl Nested {
    fn with(chunks: u64) -> Nested {
        let mut program = ToyProgram::new();
        let (cache, items) = program.chunks(chunks);
        let store = program.list(&[cache]);
        let app = program.record(&[store]);
        program.global("app", app);
        Nested { program, app, store, cache, items }
    }

    fn changes(&self, work: impl FnOnce(&mut ToyProgram)) -> Vec<RetainerRow> {
        changes(&self.program, work)
    }
}

fn changes(before: &ToyProgram, work: impl FnOnce(&mut ToyProgram)) -> Vec<RetainerRow> {
    diff(&[before, &before.then(work)]).steps.remove(0).retainers
}

fn append(program: &mut ToyProgram, items: Addr, indexes: std::ops::Range<u64>) {
    for index in indexes {
        let chunk = program.data(CHUNK);
        program.put(items, index, chunk);
    }
}

#[test]
fn a_new_alias_is_no_growth() {
    let nested = Nested::with(10);
    assert_rows(&nested.changes(|program| program.global("alias", nested.cache)), &[]);
}

#[test]
fn an_object_that_moved_and_grew_shows_only_its_growth() {
    let nested = Nested::with(10);
    let rows = nested.changes(|program| {
        program.set(nested.store, "value", 0);
        program.set(nested.app, "b", nested.cache);
        append(program, nested.items, 10..13);
    });
    assert_rows(&rows, &[("app$b$items", 3 * CHUNK)]);
    assert_eq!((rows[0].length_before, rows[0].length), (Some(10), Some(13)));
}

#[test]
fn an_object_may_move_below_new_holders() {
    let nested = Nested::with(10);
    let rows = nested.changes(|program| {
        program.set(nested.store, "value", 0);
        let (label, shelf) = (program.data(3000), program.list(&[nested.cache]));
        let archive = program.record(&[label, 0, shelf]);
        program.global("archive", archive);
    });
    assert_rows(&rows, &[("archive$a", 3000)]);
}

#[test]
fn an_element_may_move_out_of_its_container() {
    let mut before = ToyProgram::new();
    let values = [CHUNK, 51_000, CHUNK].map(|bytes| before.data(bytes));
    let (jobs, items) = before.vector_of(&values);
    before.global("jobs", jobs);
    let rows = changes(&before, |program| {
        program.put(items, 1, 0);
        program.global("current", values[1]);
    });
    assert_rows(&rows, &[]);
}

#[test]
fn an_object_under_16_kib_at_a_new_path_is_taken_for_a_new_one() {
    let rows_after_moving = |bytes| {
        let mut before = ToyProgram::new();
        let value = before.data(bytes);
        let app = before.record(&[value]);
        before.global("app", app);
        changes(&before, |program| {
            program.set(app, "a", 0);
            program.set(app, "b", value);
        })
    };
    assert_rows(&rows_after_moving(16_392), &[]);
    assert_eq!(
        names_and_bytes(&rows_after_moving(16_376)),
        [("app$b", 16_376), ("app$a", -16_376)]
    );
}

#[test]
fn an_object_that_replaces_another_is_compared_with_that() {
    let mut before = ToyProgram::new();
    let [large, small] = [51_000, 21_000].map(|bytes| before.data(bytes));
    let app = before.record(&[large, small]);
    before.global("app", app);
    let rows = changes(&before, |program| {
        program.set(app, "a", 0);
        program.set(app, "b", large);
        program.process.free(small);
    });
    assert_eq!(names_and_bytes(&rows), [("app$b", 30_000), ("app$a", -51_000)]);
}

#[test]
fn a_new_index_of_old_blocks_grows_by_its_own_size() {
    let mut before = ToyProgram::new();
    let values = before.many(10, 1000);
    let (all, _) = before.vector_of(&values);
    let app = before.record(&[all]);
    before.global("app", app);
    for new in [0, 4] {
        let rows = changes(&before, |program| {
            let values = [values.clone(), program.many(new, 1000)].concat();
            let (index, _) = program.vector_of(&values);
            program.global("index", index);
        });
        // The vector and the variable have no row, so their bytes may pass for shared growth.
        let own = (ITEMS + new * 1000) as i64;
        assert_eq!(rows[0].name, "index$items");
        assert!((own..=own + 2 * OBJECT as i64 + 1).contains(&rows[0].bytes), "{}", rows[0].bytes);
        assert_eq!(rows[0].shared.unwrap_or(0), rows[0].bytes - own);
        assert_eq!(rows[0].count, 1 + new as i64);
    }
}

#[test]
fn a_local_keeps_its_identity_from_the_stack_to_a_register() {
    let mut before = ToyProgram::new();
    let (batch, items) = before.chunks(2);
    let slot = before.process.push_on_stack(batch);
    let rows = changes(&before, |program| {
        program.process.write(slot, 0, 0);
        program.process.set_register(batch);
        append(program, items, 2..5);
    });
    assert_rows(&rows, &[("(thread 1 registers) vector$items", 3 * CHUNK)]);
}

#[test]
fn a_local_of_another_type_is_another_local() {
    let holding = |is_on_stack: bool| {
        ToyProgram::new().then(|program| {
            let value = program.data(CHUNK);
            if is_on_stack {
                program.process.push_on_stack(value);
            } else {
                let record = program.record(&[value]);
                program.process.set_register(record);
            }
        })
    };
    let rows = diff(&[&holding(true), &holding(false)]).steps.remove(0).retainers;
    let chunk = CHUNK as i64;
    let expected = [("(thread 1 registers) record$a", chunk), ("(thread 1 stack)", -chunk)];
    assert_eq!(names_and_bytes(&rows), expected);
}

#[test]
fn a_global_of_the_same_type_is_another_global() {
    let holding = |name| ToyProgram::new().then(|program| program.hold(name, CHUNK));
    let rows = diff(&[&holding("old"), &holding("new")]).steps.remove(0).retainers;
    assert_eq!(names_and_bytes(&rows), [("new", CHUNK as i64), ("old", -(CHUNK as i64))]);
}
