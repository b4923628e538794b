"""A limit on what a block of code may keep or leak."""

from __future__ import annotations

import contextlib
import gc

from . import _native
from ._core import Size, helper
from ._errors import BudgetExceeded, IncompleteError
from ._loading import load, warn
from .results import Diff, Limit, Line, Step

MOST_NAMED = 3
LEAST_SHARE = 0.05
OPTIONS = ((), None, False)


class Budget(contextlib.ContextDecorator):
    """See `budget`. After the block, `diff` has all that changed, whether it passed or not."""

    __module__ = "heapcore"

    def __init__(self, growth: Size | None, leaked: Size | None, allow_incomplete: bool) -> None:
        self._growth = None if growth is None else str(growth)
        self._leaked = None if leaked is None else str(leaked)
        _native.check_budgets(self._growth, self._leaked)
        self._allows_incomplete = allow_incomplete
        self._starts: list[_native.Core] = []
        self.diff: Diff | None = None

    def __enter__(self) -> Budget:  # noqa: PYI034, since Python 3.9 has no Self
        self.diff = None
        self._starts.append(_settled_snapshot())
        return self

    def __exit__(self, raised: object, *details: object) -> None:
        __tracebackhide__ = True
        with contextlib.closing(self._starts.pop()) as before:
            if raised is not None:
                return
            with contextlib.closing(_settled_snapshot()) as after:
                reply = _native.diff([before, after], OPTIONS, self._growth, self._leaked)
        self.diff = diff = load(Diff, reply)
        # Both snapshots have one name, and mostly the same warnings.
        warnings = list(dict.fromkeys(diff.warnings))
        broken = [it for it in diff.budgets if not it.passed and it.growth > it.limit]
        if broken:
            excesses = [_excess(limit, diff.steps[0]) for limit in broken]
            raise BudgetExceeded("\n".join(map(_native.escape, [*excesses, *warnings])) + f"\n\n{diff}")
        if not diff.reliable and not self._allows_incomplete:
            problem = "too much of this process cannot be seen to say that it kept its budget"
            lines = [f"{problem}; allow_incomplete=True goes by the rest", *warnings]
            raise IncompleteError("\n".join(map(_native.escape, lines)))
        warn(warnings)


def budget(growth: Size | None = "1MB", *, leaked: Size | None = 0, allow_incomplete: bool = False) -> Budget:
    """A context manager, or decorator, that fails if its block keeps or leaks too much, and names the variable.

        with heapcore.budget("100kB"):
            for _ in range(1000):
                handle(request)

    It compares snapshots of the whole process, so it sees native libraries, mappings, GPUs and other threads too.
    Garbage is collected before each.

    Args:
        growth: The most by which used memory may grow, in bytes or as in "10MB"; 30 kB at least. None is no limit.
        leaked: Likewise for memory that nothing refers to any more.
        allow_incomplete: Whether it may pass though parts of the process could not be seen.

    Raises:
        BudgetExceeded: At the end of the block. It is an AssertionError.
        IncompleteError: If it can neither pass nor fail.
    """
    return Budget(growth, leaked, allow_incomplete)


def _settled_snapshot() -> _native.Core:
    gc.collect()
    return _native.snapshot(helper(), OPTIONS)


def _excess(limit: Limit, step: Step) -> str:
    rows: list[Line]
    if limit.device is not None:
        rows = [row for it in step.devices if it.name == limit.device for row in it.retainers]
    else:
        rows = [*step.leaks] if limit.option == "leaked" else [*step.retainers, *step.owners]
    # Beside the cause there is always some noise.
    causes = sorted((row for row in rows if row.bytes >= limit.growth * LEAST_SHARE), key=lambda row: -row.bytes)
    places = [f"{_native.size(row.bytes)} in {row.name}" for row in causes[:MOST_NAMED]]
    verb, where = "leaked" if limit.option == "leaked" else "kept", f" on {limit.device}" if limit.device else ""
    excess = f"the block {verb} {_native.size(limit.growth)}{where}, past its budget of {_native.size(limit.limit)}"
    if places:
        return f"{excess}: {', '.join(places)}"
    return excess if step.verdict == "none" or limit.option == "leaked" else f"{excess}. {step.conclusion}"
