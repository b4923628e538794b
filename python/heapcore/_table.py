"""The tables of an export, as Arrow streams."""

from __future__ import annotations

from . import _native


class Table:
    """A table of `heapcore export --format parquet`, with the same columns.

    Give it to whatever reads Arrow's C stream, as in `polars.DataFrame(table)` or `pyarrow.table(table)`.
    Rows are made as they are read, and can be read again.
    """

    __module__ = "heapcore"

    def __init__(self, core: _native.Core, name: str) -> None:
        self._name = name
        self._native = _native.Table.of(core, name)

    @property
    def columns(self) -> list[str]:
        """Their names."""
        return self._native.columns()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Arrow's PyCapsule interface, which leaves it to the reader to cast to the schema that it asked for."""
        return self._native.stream()

    def __repr__(self) -> str:
        return f"<heapcore.Table {self._name}: {', '.join(self.columns)}>"
