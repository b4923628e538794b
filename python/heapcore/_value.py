"""The values of a process, by their paths."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
from collections.abc import Iterator
from typing import Any

from . import _html, _native
from ._errors import FieldError, PathError, QueryError

# So many elements are fetched at a time.
BATCH = 16384


class Value:
    """What a path means in a core: one value or, with `[*]` in the path, many.

    `value.name` is a field and `value[key]` an element. A field that has the name of an attribute here, such as
    `size`, is `value.fields["size"]`. `str(value)` is what the command `print` shows.
    """

    __module__ = "heapcore"

    def __init__(self, variable: _native.Variable, entry: tuple[Value, _native.Variable] | None = None) -> None:
        self._variable = variable
        # A key knows its mapping and its element, since a search by key looks at every entry.
        self._entry = entry

    @functools.cached_property
    def _outline(self) -> dict[str, Any]:
        return self._variable.outline()

    @property
    def path(self) -> str:
        """The way to it from a root, as commands take it."""
        path: str = self._outline["path"]
        return path

    @property
    def type(self) -> str | None:
        """The name of its type, if that is known."""
        name: str | None = self._outline["type"]
        return name

    @property
    def address(self) -> int | None:
        """For a Python object, its `id()`. None if the path means many values."""
        address: int | None = self._outline["address"]
        return address

    @property
    def size(self) -> int | None:
        """The bytes of its own block. None if it lies outside the heap, or the path means many values."""
        size: int | None = self._outline["size"]
        return size

    @property
    def retained(self) -> int:
        """The bytes that only it keeps alive, its own included."""
        retained: int = self._outline["retained"]
        return retained

    @property
    def shared(self) -> int:
        """The further bytes that it keeps alive together with others."""
        shared: int = self._outline["shared"]
        return shared

    @property
    def referrers(self) -> list[Value]:
        """The objects and the roots that own a reference to it."""
        return [Value(it) for it in self._variable.referrers()]

    @property
    def fields(self) -> dict[str, Value]:
        """Its attributes or members, by name."""
        return {name: Value(it) for name, it in self._variable.fields()}

    def items(self) -> Iterator[tuple[int | Value, Value]]:
        """Its elements, each with its key or, where it has none, its index."""
        for first in itertools.count(0, BATCH):
            batch = self._variable.elements(first, BATCH)
            if not batch and first == 0 and self._variable.length() != 0:
                raise TypeError(f"{self!r} has no elements that heapcore can list")
            yield from ((key if isinstance(key, int) else Value(key, (self, it)), Value(it)) for key, it in batch)
            if len(batch) < BATCH:
                return

    def values(self) -> Iterator[Value]:
        """Its elements."""
        return (element for _, element in self.items())

    def __iter__(self) -> Iterator[Value]:
        """The keys of a mapping, or the elements of any other container."""
        return (element if isinstance(key, int) else key for key, element in self.items())

    def __len__(self) -> int:
        length = self._variable.length()
        if length is None:
            raise TypeError(f"{self!r} has no length that heapcore knows")
        return length

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: object) -> Value:
        if isinstance(key, Value) and key._entry is not None and key._entry[0] is self:
            return Value(key._entry[1])
        with looking_up(PathError):
            try:
                return Value(self._variable.element(_spellings(key)))
            except QueryError:
                # In a mapping it would have been a key.
                if isinstance(key, int) and key < 0 and self._is_sequence() and -key <= len(self):
                    return self[len(self) + key]
                raise

    def _is_sequence(self) -> bool:
        return any(isinstance(key, int) for key, _ in self._variable.elements(0, 1))

    def __contains__(self, key: object) -> bool:
        """Whether a mapping has this key."""
        if self._is_sequence():
            raise TypeError(f"{self!r} has no keys; compare the str() of its elements")
        with contextlib.suppress(PathError):
            return bool(self[key])
        return False

    def __getattr__(self, name: str) -> Value:
        # Python and notebooks probe for many such names.
        if name in ("_variable", "_entry") or (name.startswith("_") and name.endswith("_")):
            raise AttributeError(name)
        with looking_up(FieldError):
            return Value(self._variable.field(name))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(str.isidentifier, self.fields)]

    def __str__(self) -> str:
        return "\n".join(map(_native.escape, self._variable.text().split("\n")))

    def _summary(self) -> str:
        length = self._variable.length()
        facts = [self.type, None if length is None else f"length {length:,}", f"retains {_native.size(self.retained)}"]
        return ", ".join(filter(None, facts))

    def __repr__(self) -> str:
        return _native.escape(f"<heapcore.Value {self.path}: {self._summary()}>")

    def _repr_html_(self) -> str:
        lines = "\n".join(map(_html.text, str(self).splitlines()))
        return f"{_html.paragraph(self._summary(), self.path)}<pre>{lines}</pre>"


@contextlib.contextmanager
def looking_up(failure: type[PathError]) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        raise failure(*error.args) from None


def _spellings(key: object) -> list[str]:
    """As Python writes it, and as the languages with double quotes do."""
    if isinstance(key, Value):
        return [str(key)]
    if isinstance(key, slice):
        raise TypeError("a Value cannot be sliced; use itertools.islice")
    return [repr(key), json.dumps(key, ensure_ascii=False)] if isinstance(key, str) else [repr(key)]
