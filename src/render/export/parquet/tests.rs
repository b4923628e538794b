//! Apache's own reader must find what was written.

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::render::export::schema::{Column, Kind};

type Row = (i64, Option<i64>, Option<String>);

const SCHEMA: Schema = Schema {
    name: "rows",
    columns: &[
        Column::required("number", Kind::Number),
        Column::optional("time", Kind::Time),
        Column::optional("text", Kind::Text),
    ],
};

fn assert_read_back(rows: &[Row]) {
    let mut file = tempfile::tempfile().unwrap();
    let mut writer = Writer::new(&mut file, &SCHEMA).unwrap();
    for (number, time, text) in rows {
        let text = text.as_deref().map(Cell::Text);
        writer.push(&[Cell::Number(*number), time.map(Cell::Number).into(), text.into()]).unwrap();
    }
    writer.finish("key", "value").unwrap();

    let reader = SerializedFileReader::new(file).unwrap();
    assert_eq!(reader.metadata().file_metadata().num_rows(), rows.len() as i64);
    for (group, rows) in reader.metadata().row_groups().iter().zip(rows.chunks(GROUP_ROWS as _)) {
        let [numbers, _, texts] = [0, 1, 2].map(|at| group.column(at).statistics().unwrap());
        let least = rows.iter().map(|row| row.0).min().unwrap().to_le_bytes();
        assert_eq!(numbers.min_bytes_opt(), Some(&least[..]));
        let greatest = rows.iter().filter_map(|row| row.2.as_deref()).max();
        assert_eq!(texts.max_bytes_opt(), greatest.map(str::as_bytes));
        let nulls = rows.iter().filter(|row| row.2.is_none()).count();
        assert_eq!(texts.null_count_opt(), Some(nulls as u64));
    }
    let fields = |row: parquet::record::Row| row.into_columns().into_iter().map(|(_, it)| it);
    let found = reader.into_iter().flat_map(|row| fields(row.unwrap()));
    assert!(found.eq(rows.iter().cloned().flat_map(|(number, time, text)| {
        let time = time.map_or(Field::Null, Field::TimestampMillis);
        [Field::Long(number), time, text.map_or(Field::Null, Field::Str)]
    })));
}

#[test]
fn dictionaries_of_each_width_and_groups_of_each_length_are_read_back() {
    let full = GROUP_ROWS as i64;
    for (count, texts) in [(0, 1), (600, 255), (600, 257), (full, 1), (full + 9, full)] {
        let row = |at: i64| (-at, None, Some((at % texts).to_string()));
        assert_read_back(&(0..count).map(row).collect::<Vec<_>>());
    }
}

#[test]
fn a_long_list_has_its_length_after_its_kind() {
    let start = |length| Thrift::list(&vec![Thrift::i32(3); length]).bytes[..2].to_vec();
    assert_eq!([start(14), start(15)], [[0xe5, 6], [0xf5, 15]]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_rows_are_read_back(rows: Vec<Row>) {
        assert_read_back(&rows);
    }
}
