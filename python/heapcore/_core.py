"""Open cores, and the questions about them."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any, Union

from . import _html, _native
from ._errors import PathError
from ._loading import load, warn
from ._table import Table
from ._value import Value, looking_up
from .results import Check, Diff, Why

Path = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]
Size = Union[int, str]

# An answer to `query` is held as Python objects: so many items, or words of raw memory, and no more.
BOUNDS = (1_000_000, 1_000_000, False)
# What the helper of a snapshot runs. It loads nothing from the working directory, and not this package either.
HELPER = """
import sys
sys.path[:] = filter(None, sys.path)
import importlib.util, os
spec = importlib.util.spec_from_file_location("_native", sys.argv[1])
native = importlib.util.module_from_spec(spec)
spec.loader.exec_module(native)
native.serve(*map(int, sys.argv[2:]))
os._exit(0)
"""


class Core:
    """An open core, from `open` or `snapshot`.

    Each analysis runs when it is first needed, and is kept until the core is closed. Threads may share a core; their
    questions take turns.
    """

    __module__ = "heapcore"

    def __init__(self, native: _native.Core) -> None:
        self._native = native
        self._title = f"{_native.escape(native.name())}: {native.process()}"
        self._said: set[str] = set()
        self._warn(self.warnings)

    def _warn(self, messages: Iterable[str]) -> None:
        unsaid = [message for message in messages if message not in self._said]
        self._said.update(unsaid)
        warn(unsaid)

    @property
    def warnings(self) -> list[str]:
        """What the analyses so far have found missing, damaged or guessed. Each was a `CoreWarning` too."""
        return self._native.warnings()

    def why(self) -> Why:
        """Where the memory is and what holds it."""
        result = load(Why, self._native.why())
        self._warn(result.warnings)
        return result

    def check(self, *, max_leaked: Size = 0, suppress: Sequence[str] = (), allow_incomplete: bool = False) -> Check:
        """Looks for leaks and heap corruption. The arguments are the options of `heapcore check`."""
        types = [suppress] if isinstance(suppress, str) else list(suppress)
        result = load(Check, self._native.check(str(max_leaked), types, allow_incomplete))
        self._warn(result.warnings)
        return result

    def query(self, command: str) -> dict[str, Any]:
        """Runs a command such as `count used`, and gives what `--json` prints. It may list a million items at most."""
        answer = self._native.query(command, BOUNDS)
        self._warn(answer.get("warnings", ()))
        return answer

    def query_text(self, command: str) -> str:
        """As `query`, but gives the text that the prompt shows."""
        text, warnings = self._native.text(command, BOUNDS)
        self._warn(warnings)
        return text

    def __getitem__(self, path: str | int) -> Value:
        """The value at a path such as `__main__.registry.sessions`, or at an address."""
        with looking_up(PathError):
            variable = _native.Variable.find(self._native, hex(path) if isinstance(path, int) else path)
        self._warn(self.warnings)
        return Value(variable)

    def __contains__(self, path: str | int) -> bool:
        self._native.name()  # A closed core is an error, not a lack of the path.
        with contextlib.suppress(PathError):
            return bool(self[path])
        return False

    # Python would otherwise count through the addresses.
    __iter__ = None

    def _table(self, name: str) -> Table:
        table = Table(self._native, name)
        self._warn(self.warnings)
        return table

    def allocations(self) -> Table:
        """One row for each block, with its size, state, type, owner and what it retains."""
        return self._table("allocations")

    def references(self) -> Table:
        """One row for each pointer between blocks."""
        return self._table("references")

    def retainers(self) -> Table:
        """One row for each variable that holds much."""
        return self._table("retainers")

    def summary(self) -> Table:
        """One row of totals for the whole core: the export's table `cores`."""
        return self._table("cores")

    def close(self) -> None:
        """Gives back its memory and files. Its values and tables can no longer be read."""
        self._native.close()

    def __enter__(self) -> Core:  # noqa: PYI034, since Python 3.9 has no Self
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<heapcore.Core {self._title}>"

    def _repr_html_(self) -> str:
        return _html.paragraph(self._title, "heapcore.Core") + _html.warnings(sorted(self._said))


def _options(
    sysroot: Path | Sequence[Path], memory_limit: Size | None, values: bool
) -> tuple[list[str], str | None, bool]:
    folders = [sysroot] if isinstance(sysroot, (str, bytes, os.PathLike)) else sysroot
    return [_path(it) for it in folders], None if memory_limit is None else str(memory_limit), not values


def _path(path: Path) -> str:
    return os.fsdecode(path)


def open(
    path: Path, *, sysroot: Path | Sequence[Path] = (), memory_limit: Size | None = None, values: bool = True
) -> Core:
    """Opens a core, which may be compressed.

    Args:
        sysroot: Folders under which to look for the process's binaries.
        memory_limit: Past this size, such as "2GB", tables spill to TMPDIR.
        values: If false, no answer shows the process's data, and commands that are there to show it are refused.

    Raises:
        CoreError: If it is missing, unreadable or no core.
    """
    return Core(_native.Core.open(_path(path), _options(sysroot, memory_limit, values)))


def snapshot(*, memory_limit: Size | None = None, values: bool = True) -> Core:
    """Takes a core of this very process, without heapcore's own memory. It needs no privilege.

    All threads stand still while the memory is copied to a nameless file in TMPDIR. The arguments are as for `open`.

    Raises:
        ResourceError: If TMPDIR is too small, or no process can be started.
    """
    return Core(_native.snapshot(helper(), _options((), memory_limit, values)))


def helper() -> list[str]:
    """The command that takes a snapshot. It is empty where Python is frozen, or embedded with no interpreter."""
    candidates = [] if getattr(sys, "frozen", False) else [sys.executable or "", f"{sys.base_exec_prefix}/bin/python3"]
    pythons = [it for it in candidates if os.path.basename(it).startswith("python") and os.access(it, os.X_OK)]
    return [pythons[0], "-S", "-B", "-c", HELPER, _native.__file__] if pythons else []


def why(
    core: Core | Path, *, sysroot: Path | Sequence[Path] = (), memory_limit: Size | None = None, values: bool = True
) -> Why:
    """As `Core.why`, but also for a core's path, or a folder from `heapcore capture --children`."""
    if isinstance(core, Core):
        return core.why()
    result = load(Why, _native.why(_path(core), _options(sysroot, memory_limit, values)))
    warn(result.warnings)
    return result


def diff(
    before: Core | Path,
    after: Core | Path,
    *later: Core | Path,
    sysroot: Path | Sequence[Path] = (),
    memory_limit: Size | None = None,
    values: bool = True,
) -> Diff:
    """What changed between consecutive cores, or folders of a family, and why.

    Those given by their paths are opened one at a time, with the other arguments as for `open`.
    """
    cores = [it._native if isinstance(it, Core) else _path(it) for it in (before, after, *later)]
    result = load(Diff, _native.diff(cores, _options(sysroot, memory_limit, values), None, None))
    warn(result.warnings)
    return result
