//! Which places of one core get a row.

use super::toy_program::{CHUNK, ITEMS, OBJECT, ToyProgram, assert_rows};
use crate::analysis::why::diagnose;
use crate::base::Addr;
use crate::render::results::RetainerRow;

fn rows_of_global(name: &str, build: impl FnOnce(&mut ToyProgram) -> Addr) -> Vec<RetainerRow> {
    let mut program = ToyProgram::new();
    let value = build(&mut program);
    program.global(name, value);
    program.why().retainers
}

#[test]
fn a_holder_is_split_into_its_fields_largest_first() {
    let rows = rows_of_global("app", |program| {
        let fields = [program.chunks(4).0, program.chunks(6).0, program.data(248)];
        program.record(&fields)
    });
    assert_rows(&rows, &[("app$b$items", ITEMS + 6 * CHUNK), ("app$a$items", ITEMS + 4 * CHUNK)]);
    assert_eq!((rows[0].count, rows[0].length), (1 + 6, Some(6)));
    assert_eq!((rows[0].r#type.as_deref(), rows[0].shared), (Some("items"), None));
}

#[test]
fn rows_of_one_size_go_by_name() {
    let mut program = ToyProgram::new();
    ["b", "c", "a"].iter().for_each(|name| program.hold(name, CHUNK));
    assert_rows(&program.why().retainers, &[("a", CHUNK), ("b", CHUNK), ("c", CHUNK)]);
}

#[test]
fn what_the_fields_leave_of_a_holder_is_the_rest() {
    let rows = rows_of_global("queue", |program| {
        let values = [vec![program.data(71_000)], program.many(10, 1000)].concat();
        program.list(&values)
    });
    assert_rows(&rows, &[("queue$value", 71_000), ("queue (the rest)", 11 * OBJECT + 10_000)]);
    assert_eq!((rows[1].count, rows[1].shape.as_str()), (11 + 10, "queue (the rest)"));
}

#[test]
fn the_rest_has_neither_the_length_nor_the_unwritten_pages_of_its_parts() {
    let mut program = ToyProgram::new();
    let values = [vec![program.process.malloc(1_201_000)], program.many(10, 31_000)].concat();
    let queue = program.list(&values);
    program.global("queue", queue);
    let rows = diagnose(&program.snapshot()).unwrap().retainers;
    assert_eq!(rows[1].path.to_string(), "queue (the rest)");
    assert_eq!((rows[1].node, rows[1].lengths), (None, (None, None)));
    // Only the pages that the blank block shares with its neighbours were written.
    assert!((0..2 * 4096).contains(&rows[0].real()), "{:?}", rows[0]);
    assert_eq!(rows[1].real(), 310_000 + 11 * OBJECT as i64);
}

#[test]
fn a_container_gives_way_only_to_an_element_with_nearly_all_of_it() {
    let rows_with = |large| {
        rows_of_global("log", |program| {
            let values = [CHUNK, large, CHUNK].map(|bytes| program.data(bytes));
            program.vector_of(&values).0
        })
    };
    assert_rows(&rows_with(89_000), &[("log$items", ITEMS + 2 * CHUNK + 89_000)]);
    let rows = rows_with(121_000);
    assert_rows(&rows, &[("log$items[[1]]", 121_000)]);
    assert_eq!(rows[0].shape, "log$items[[*]]");
}

#[test]
fn a_linked_list_gets_one_row() {
    let rows = rows_of_global("queue", |program| {
        let values = program.many(60, 1000);
        program.list(&values)
    });
    assert_rows(&rows, &[("queue", 60 * (OBJECT + 1000))]);
    assert_eq!((rows[0].count, rows[0].r#type.as_deref()), (2 * 60, Some("pair")));
}

#[test]
fn a_binary_tree_gets_one_row() {
    fn tree(program: &mut ToyProgram, depth: u32) -> Addr {
        let Some(below) = depth.checked_sub(1) else { return 0 };
        let fields = [tree(program, below), tree(program, below), program.data(1000)];
        program.record(&fields)
    }
    let rows = rows_of_global("index", |program| tree(program, 6));
    assert_rows(&rows, &[("index", 63 * (OBJECT + 1000))]);
}

#[test]
fn shared_blocks_count_once_for_the_shortest_path() {
    let mut program = ToyProgram::new();
    let values = program.many(10, CHUNK);
    let [near, far] = [(); 2].map(|()| program.vector_of(&values).0);
    let app = program.record(&[far]);
    program.global("app", app);
    program.global("by_id", near);
    let rows = program.why().retainers;
    assert_rows(&rows, &[("by_id$items", ITEMS + 10 * CHUNK), ("app$a$items", ITEMS)]);
    assert_eq!([rows[0].shared, rows[1].shared], [Some(10 * CHUNK as i64), None]);
    assert_eq!(rows[0].count, 1 + 10);
}

#[test]
fn a_holder_that_shares_little_shows_what_it_alone_retains() {
    let mut program = ToyProgram::new();
    let values = program.many(10, CHUNK);
    let [all, recent] = [&values[..], &values[8..]].map(|part| program.vector_of(part).0);
    let app = program.record(&[recent]);
    program.global("app", app);
    program.global("all", all);
    let rows = program.why().retainers;
    assert_rows(&rows, &[("all$items", ITEMS + 8 * CHUNK), ("app$a$items", ITEMS)]);
    assert_eq!(rows[0].shared, None);
}

#[test]
fn leaks_and_garbage_get_one_row_each_with_the_type_that_heads_most() {
    let mut program = ToyProgram::new();
    let small = program.data(1000);
    program.record(&[small]);
    program.chunks(4);
    program.discard(9000);
    let rows = program.why().retainers;
    let leaked = 2 * OBJECT + 1000 + ITEMS + 4 * CHUNK;
    assert_rows(&rows, &[("(leaked)", leaked), ("(garbage)", OBJECT + 9000)]);
    let heads: Vec<_> = rows.iter().map(|row| (row.r#type.as_deref(), row.length)).collect();
    assert_eq!(heads, [(Some("vector"), None), (Some("pair"), None)]);
}

#[test]
fn the_blocks_of_a_stack_go_by_type() {
    let mut program = ToyProgram::new();
    for value in program.many(3, CHUNK) {
        let record = program.record(&[value]);
        program.process.push_on_stack(record);
    }
    for value in program.many(2, CHUNK) {
        let pair = program.list(&[value]);
        program.process.push_on_stack(pair);
    }
    let each = OBJECT + CHUNK;
    let expected = [("(thread * stack) record", 3 * each), ("(thread * stack) pair", 2 * each)];
    assert_rows(&program.why().retainers, &expected);
}

#[test]
fn a_path_goes_on_through_the_element_that_it_names() {
    let rows = rows_of_global("users", |program| {
        let users = [1000, 201_000, 1000].map(|bytes| {
            let avatar = program.data(bytes);
            program.record(&[avatar])
        });
        program.vector_of(&users).0
    });
    assert_rows(&rows, &[("users$items[[1]]$a", 201_000)]);
    assert_eq!(rows[0].shape, "users$items[[*]]$a");
}

#[test]
fn a_variable_retains_its_object_though_another_variable_has_it_too() {
    let mut program = ToyProgram::new();
    let block = program.data(51_000);
    ["cache", "alias"].iter().for_each(|name| program.global(name, block));
    let rows = program.why().retainers;
    assert_eq!(
        rows.iter().map(|row| (row.bytes, row.shared)).collect::<Vec<_>>(),
        [(51_000, None)]
    );
}
