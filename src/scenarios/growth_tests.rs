//! Which places get a row in a diff.

use super::toy_program::{
    CHUNK, ITEMS, OBJECT, ToyProgram, assert_rows, compare, diff, names_and_bytes,
};
use crate::allocators::Allocator;
use crate::analysis::Subject;
use crate::base::Change;
use crate::notation::sizes::SizeClass;
use crate::render::results::RetainerRow;

fn changes(before: &ToyProgram, after: &ToyProgram) -> Vec<RetainerRow> {
    diff(&[before, after]).steps.remove(0).retainers
}

fn lengths(row: &RetainerRow) -> [Option<u64>; 2] {
    [row.length_before, row.length]
}

/// `app` has a vector of so many chunks in each field.
fn app(counts: &[u64]) -> ToyProgram {
    ToyProgram::new().then(|program| {
        // The holders come first, so that they keep their addresses.
        let vectors: Vec<_> = counts.iter().map(|_| program.vector_of(&[])).collect();
        let app = program.record(&vectors.iter().map(|it| it.0).collect::<Vec<_>>());
        program.global("app", app);
        for ((_, items), count) in vectors.into_iter().zip(counts) {
            let chunks = program.many(*count, CHUNK);
            (0..).zip(chunks).for_each(|(index, chunk)| program.put(items, index, chunk));
        }
    })
}

/// Each user has a bare block of items in each field, with so many blocks of 200 bytes.
fn users(count: u64, entries: [u64; 2]) -> ToyProgram {
    ToyProgram::new().then(|program| {
        let mut user = |_| {
            let fields = entries.map(|entries| {
                let values = program.many(entries, 200);
                program.vector_of(&values).1
            });
            program.record(&fields)
        };
        let users: Vec<_> = (0..count).map(&mut user).collect();
        let (users, _) = program.vector_of(&users);
        program.global("users", users);
    })
}

/// `topics` is a vector of bare blocks of items, each with so many chunks.
fn topics(counts: [u64; 3]) -> ToyProgram {
    ToyProgram::new().then(|program| {
        let queues = counts.map(|_| program.vector_of(&[]).1);
        let (topics, _) = program.vector_of(&queues);
        program.global("topics", topics);
        for (items, count) in queues.into_iter().zip(counts) {
            let chunks = program.many(count, CHUNK);
            (0..).zip(chunks).for_each(|(index, chunk)| program.put(items, index, chunk));
        }
    })
}

#[test]
fn equal_cores_have_no_rows() {
    assert_rows(&changes(&app(&[3, 5]), &app(&[3, 5])), &[]);
}

#[test]
fn the_field_that_grew_is_named_and_not_the_largest() {
    let rows = changes(&app(&[20, 2]), &app(&[20, 7]));
    assert_rows(&rows, &[("app$b$items", 5 * CHUNK)]);
    assert_eq!((rows[0].count, lengths(&rows[0])), (5, [Some(2), Some(7)]));
}

#[test]
fn shrinkage_comes_after_growth_and_the_largest_last() {
    let rows = changes(&app(&[9, 2, 5]), &app(&[2, 6, 3]));
    let chunks = [("app$b$items", 4), ("app$c$items", -2), ("app$a$items", -7)];
    assert_eq!(names_and_bytes(&rows), chunks.map(|(name, count)| (name, count * CHUNK as i64)));
    assert_eq!((rows[2].count, lengths(&rows[2])), (-7, [Some(9), Some(2)]));
}

#[test]
fn a_container_that_gains_one_large_element_is_the_place_that_grows() {
    let mut before = ToyProgram::new();
    let (log, items) = before.chunks(3);
    before.global("log", log);
    let after = before.then(|program| {
        let large = program.data(101_000);
        program.put(items, 3, large);
    });
    assert_rows(&changes(&before, &after), &[("log$items", 101_000)]);
}

#[test]
fn the_one_element_that_grew_is_named_whether_or_not_it_is_the_largest() {
    for other in [2, 20] {
        let rows = changes(&topics([other, 3, 2]), &topics([other, 9, 2]));
        assert_rows(&rows, &[("topics$items[[1]]", 6 * CHUNK)]);
        assert_eq!(rows[0].shape, "topics$items[[*]]");
        assert_eq!(lengths(&rows[0]), [Some(3), Some(9)]);
    }
}

#[test]
fn the_one_element_that_grew_gives_its_own_type() {
    let with = |bytes| {
        ToyProgram::new().then(|program| {
            let values = [program.data(51_000), program.data(bytes)];
            let (buffers, _) = program.vector_of(&values);
            program.global("buffers", buffers);
        })
    };
    let rows = changes(&with(1000), &with(11_000));
    assert_rows(&rows, &[("buffers$items[[1]]", 10_000)]);
    assert_eq!(rows[0].r#type, None);
}

#[test]
fn an_element_that_overtakes_another_is_not_given_its_length() {
    let rows = changes(&topics([3, 2, 2]), &topics([3, 30, 2]));
    assert_rows(&rows, &[("topics$items[[1]]", 28 * CHUNK)]);
    assert_eq!(lengths(&rows[0]), [None, Some(30)]);
}

#[test]
fn growth_in_several_elements_is_the_containers() {
    let rows = changes(&topics([9, 3, 2]), &topics([9, 6, 5]));
    assert_rows(&rows, &[("topics$items", 6 * CHUNK)]);
}

#[test]
fn growth_inside_every_element_is_named_by_its_field() {
    let rows = changes(&users(8, [4, 2]), &users(8, [4, 12]));
    assert_rows(&rows, &[("users$items[[*]]$b", 8 * 10 * 200)]);
    assert_eq!((rows[0].count, lengths(&rows[0])), (8 * 10, [Some(8 * 2), Some(8 * 12)]));
}

#[test]
fn growth_in_two_fields_of_every_element_is_the_containers() {
    let rows = changes(&users(8, [2, 2]), &users(8, [7, 9]));
    assert_rows(&rows, &[("users$items", 8 * 12 * 200)]);
}

#[test]
fn more_elements_are_the_containers_growth_though_one_field_has_most_of_each() {
    let rows = changes(&users(3, [0, 30]), &users(6, [0, 30]));
    assert_rows(&rows, &[("users$items", 3 * (OBJECT + 2 * ITEMS + 30 * 200))]);
    assert_eq!(lengths(&rows[0]), [Some(3), Some(6)]);
}

#[test]
fn a_growing_list_gets_one_row() {
    let queue = |length| {
        ToyProgram::new().then(|program| {
            let values = program.many(length, 200);
            let queue = program.list(&values);
            program.global("queue", queue);
        })
    };
    assert_rows(&changes(&queue(20), &queue(60)), &[("queue", 40 * (OBJECT + 200))]);
}

#[test]
fn a_leak_gets_one_row_with_the_type_that_grew() {
    let before = ToyProgram::new().then(|program| _ = program.chunks(10));
    let after = before.then(|program| {
        let value = program.data(CHUNK);
        program.record(&[value]);
    });
    let rows = changes(&before, &after);
    assert_rows(&rows, &[("(leaked)", OBJECT + CHUNK)]);
    assert_eq!(rows[0].r#type.as_deref(), Some("record"));
}

#[test]
fn the_tables_have_what_changed_by_largest_growth() {
    let before = ToyProgram::new().then(|program| program.hold("settings", 1000));
    let after = before.then(|program| {
        program.many(3, CHUNK);
        program.record(&[]);
    });
    let mut step = compare([before.digest(), after.digest()]).steps.remove(0);
    // The free top of the heap changes too.
    step.sizes.retain(|(row, _)| matches!(row, Subject::Size { is_free: false, .. }));
    step.allocators.retain(|(row, _)| matches!(row, Subject::Allocator { is_free: false, .. }));
    let change = |count, each: u64| Change { count, bytes: count * each as i64 };
    let (chunks, record) = (change(3, CHUNK), change(1, OBJECT));
    let used = |size| Subject::Size { is_free: false, class: SizeClass::of(size) };
    assert_eq!(step.sizes, [(used(CHUNK), chunks), (used(OBJECT), record)]);
    let unrecognized = Subject::Unrecognized(Some(SizeClass::of(CHUNK)));
    assert_eq!(step.types, [(unrecognized, chunks), (Subject::Name("record".into()), record)]);
    let glibc = Subject::Allocator { allocator: Allocator::Glibc, is_free: false };
    assert_eq!(step.allocators, [(glibc, Change { count: 4, bytes: chunks.bytes + record.bytes })]);
}

#[test]
fn a_fall_is_the_same_growth_with_every_figure_negated() {
    let before = ToyProgram::new().then(|program| program.hold("settings", 1000));
    let after = before.then(|program| {
        let values = [program.process.malloc(1_201_000), program.process.malloc(1_201_000)];
        let [near, far] = [(); 2].map(|()| program.vector_of(&values).0);
        let app = program.record(&[far]);
        program.global("app", app);
        program.global("by_id", near);
    });
    let rows = |from: &ToyProgram, to: &ToyProgram| {
        let rows = compare([from.digest(), to.digest()]).steps.remove(0).retainers.into_iter();
        rows.map(|it| [it.amount.count, it.amount.bytes, it.shared, it.unwritten])
            .collect::<Vec<_>>()
    };
    let (growth, fall) = (rows(&before, &after)[0], rows(&after, &before).pop().unwrap());
    assert!(growth.iter().all(|figure| *figure > 0), "{growth:?}");
    assert_eq!(fall, growth.map(|figure| -figure));
}
