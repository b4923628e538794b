"""Arrow streams, against the Parquet export and the program's own numbers."""

import sys

import duckdb
import polars
import pyarrow
import pytest
from support import command

import heapcore


def test_each_table_has_the_rows_of_its_export(service, core, tmp_path):
    command("export", service["after"], "--format", "parquet", "--include-values", "-o", tmp_path, check=True)
    tables = {name: getattr(core, name)() for name in ("allocations", "references", "retainers")}
    for name, table in {**tables, "cores": core.summary()}.items():
        exported = polars.read_parquet(tmp_path / f"{name}.parquet")
        assert len(exported) > 0 and table.columns == exported.columns
        assert polars.DataFrame(table).equals(exported), name


def test_other_readers_take_it_and_make_no_object_for_a_row(core):
    allocations = core.allocations()
    assert duckdb.sql("SELECT count(*) FROM allocations WHERE type = '__main__.Session'").fetchall() == [(10_000,)]
    # Its first table makes pyarrow import pandas.
    pyarrow.table(core.summary())
    before = sys.getallocatedblocks()
    table = pyarrow.table(allocations)
    assert sys.getallocatedblocks() - before < 1000
    table.validate(full=True)
    assert table.num_rows == core.query("count allocations")["count"]


def test_a_stream_outlives_its_core_and_a_table_does_not(service):
    with heapcore.open(service["before"]) as core:
        table, count = core.allocations(), core.query("count allocations")["count"]
        reader = pyarrow.RecordBatchReader.from_stream(table)
    assert reader.read_all().num_rows == count
    with pytest.raises(heapcore.QueryError, match="closed"):
        pyarrow.table(table)
