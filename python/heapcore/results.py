"""The results of `why`, `diff` and `check`. Their attributes are the keys of the command line's JSON.

Sizes are in bytes. A key that the JSON leaves out is None here, or an empty list.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Optional

from . import _html


@dataclass(frozen=True)
class Totals:
    """A number of blocks and their bytes, or in a diff the change in both."""

    count: int
    bytes: int


@dataclass(frozen=True)
class Bytes:
    """A change that has no count."""

    bytes: int


@dataclass(frozen=True)
class Column:
    """One of the heaviest columns of a data frame."""

    name: Optional[str]
    type: Optional[str]
    bytes: int


@dataclass(frozen=True)
class Frame:
    """A pandas or polars frame. Its `shape` is rows and columns."""

    shape: list[int]
    columns: list[Column]
    description: str


@dataclass(frozen=True)
class Line:
    """What all rows of tables have. For blocks that have no names, `lead` says what they point at or hold."""

    name: str
    count: int
    bytes: int
    lead: Optional[str]
    guess: Optional[str]
    sample: Optional[str]
    cycle: Optional[str]
    heaviest: Optional[str]
    frame: Optional[Frame]


@dataclass(frozen=True)
class Retainer(Line):
    """A variable and what it keeps alive. `name` is its path, and `shape` that path without keys and indexes."""

    shape: str
    type: Optional[str]
    length: Optional[int]
    length_before: Optional[int]
    shared: Optional[int]
    resident: Optional[int]


@dataclass(frozen=True)
class Row(Line):
    """A type, a use of memory or a group of leaks. Which figures it has depends on the table."""

    type: Optional[str]
    retained: Optional[int]
    real: Optional[int]
    resident: Optional[int]
    shared: Optional[int]
    length: Optional[int]
    entries: Optional[str]
    head_count: Optional[int]
    heads: Optional[str]
    example: Optional[str]
    site: Optional[str]
    device: Optional[str]


@dataclass(frozen=True)
class Part:
    """A part of the writable memory. Its `parts` add up to it."""

    name: str
    count: int
    bytes: int
    untouched: int
    real: int
    parts: list["Part"]


@dataclass(frozen=True)
class DebugFile:
    """The module whose debug file could give the most bytes a type."""

    path: str
    build_id: Optional[str]
    bytes: int


@dataclass(frozen=True)
class Typed:
    """How many `bytes`, of all that are `used`, have a known type."""

    bytes: int
    used: int
    missing: Optional[DebugFile]


@dataclass(frozen=True)
class Finding:
    """Something worth mending. `kind` is a stable name such as `leak`, and `command` shows more."""

    kind: str
    bytes: int
    title: str
    evidence: str
    mend: str
    command: str
    device: Optional[str]
    pid: Optional[int]


@dataclass(frozen=True)
class Resident:
    """Memory as the kernel counts it, or in a diff the change in it."""

    rss: int
    pss: int
    private: int
    shared: int
    swap: int


@dataclass(frozen=True)
class ResidentPart(Resident):
    """A part of the resident memory. Its `bytes` are its `rss`."""

    name: str
    bytes: int
    parts: list["ResidentPart"]


@dataclass(frozen=True)
class Cgroup:
    """The figures of the process's control group."""

    limit: Optional[int]
    usage: int
    cache: int
    anonymous: int
    shared: int


@dataclass(frozen=True)
class Charge(Resident):
    """All that the kernel counts for a process."""

    hugetlb: int
    tree: ResidentPart
    cgroup: Optional[Cgroup]


@dataclass(frozen=True)
class Device:
    """A GPU. Its `count` and `bytes` are those of its allocated blocks."""

    name: str
    count: int
    bytes: int
    allocated: int
    reserved: int
    cached: int
    releasable: int
    awaiting: int
    leaked: int
    garbage: int
    ownerless: int
    peak: int
    segments: int
    retries: int
    failures: int
    retainers: list[Retainer]


@dataclass(frozen=True)
class FamilyPart:
    """A part of a family's PSS."""

    name: str
    bytes: int


@dataclass(frozen=True)
class Family(Resident):
    """The sums over a process and all that descend from it."""

    parts: list[FamilyPart]


@dataclass(frozen=True)
class Member(Resident):
    """One process of a family."""

    pid: int
    parent: int
    name: str
    forked: bool
    copied: int


@dataclass(frozen=True)
class Group:
    """Members that are alike. The retainers are of what `pid` alone has."""

    pids: list[int]
    pid: int
    odd: bool
    retainers: list[Retainer]


@dataclass(frozen=True)
class Copied:
    """A variable whose pages were copied after a fork. `cause` names the largest of the last three figures."""

    name: str
    count: int
    bytes: int
    type: Optional[str]
    cause: str
    refcounts: int
    collector: int
    writes: int


@dataclass(frozen=True)
class DeviceStep:
    """What changed on one GPU."""

    name: str
    verdict: str
    reserved: Totals
    allocated: Totals
    cached: Totals
    leaked: Totals
    garbage: Totals
    retainers: list[Retainer]


@dataclass(frozen=True)
class MemberStep(Resident):
    """What became of one process of a family: its `state` is `started`, `ended` or `stayed`."""

    pid: int
    name: str
    state: str
    verdict: Optional[str]
    conclusion: Optional[str]


@dataclass(frozen=True)
class Step:
    """What changed from one core to the next. All figures are changes, and rows come largest growth first."""

    verdict: str
    conclusion: str
    before: str
    after: str
    reliable: bool
    writable: Totals
    touched: Bytes
    real: Bytes
    used: Totals
    free: Totals
    leaked: Totals
    garbage: Totals
    mappings: Totals
    retainers: list[Retainer]
    ranges: list[Line]
    allocators: list[Line]
    sizes: list[Line]
    types: list[Line]
    leaks: list[Line]
    tasks: list[Line]
    owners: list[Line]
    devices: list[DeviceStep]
    resident: Optional[Resident]
    copied: list[Copied]
    processes: list[MemberStep]


@dataclass(frozen=True)
class Limit:
    """One limit of a budget, and the growth that was held against it."""

    option: str
    limit: int
    growth: int
    passed: bool
    device: Optional[str]
    pid: Optional[int]


@dataclass(frozen=True)
class Corruption:
    """Damage to an allocator's books. `suspect` is the block that may have been overrun."""

    address: str
    kind: str
    detail: str
    suspect: Optional[str]


@dataclass(frozen=True)
class DeviceLeaks:
    """What has leaked on one GPU."""

    name: str
    leaked: Totals
    groups: list[Row]


@dataclass(frozen=True, repr=False)
class Result:
    """A whole answer. It prints as on the command line."""

    warnings: list[str]
    _text: str
    _json: dict[str, Any]

    def __repr__(self) -> str:
        return self._text.rstrip()

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return copy.deepcopy(self._json)


def _table(subject: str, rows: Sequence[Line], *, are_changes: bool = False) -> str:
    cells = [(row.bytes, row.count, f"{row.name} ({row.lead})" if row.lead else row.name) for row in rows]
    return _html.table(subject, cells, are_changes=are_changes)


@dataclass(frozen=True, repr=False)
class Why(Result):
    """Where the memory is and what holds it. The last five attributes are for a family's folder."""

    conclusion: str
    findings: list[Finding]
    retainers: list[Retainer]
    types: list[Row]
    ranges: list[Row]
    owners: list[Row]
    memory: Part
    typed: Typed
    resident: Optional[Charge]
    devices: list[Device]
    family: Optional[Family]
    processes: list[Member]
    groups: list[Group]
    copied: list[Copied]
    copied_by_parents: list[Copied]

    def _repr_html_(self) -> str:
        parts = [_html.warnings(self.warnings), _html.paragraph(self.conclusion)]
        parts += [_html.paragraph(f"{it.evidence} {it.mend}", it.title) for it in self.findings]
        parts += [_table(f"retainer on {it.name}", it.retainers) for it in self.devices]
        return "".join([*parts, _table("retainer", self.retainers), _table("type", self.types)])


@dataclass(frozen=True, repr=False)
class Diff(Result):
    """What changed between consecutive cores. `trend` and `conclusion` need three cores or more."""

    steps: list[Step]
    trend: Optional[str]
    conclusion: Optional[str]
    budgets: list[Limit]
    reliable: Optional[bool]

    def _repr_html_(self) -> str:
        parts = [_html.warnings(self.warnings)]
        if self.conclusion:
            parts.append(_html.paragraph(self.conclusion, f"Trend: {self.trend}."))
        for step in self.steps:
            parts.append(_html.paragraph(step.conclusion, f"{step.before} to {step.after}: {step.verdict}."))
            tables = {f"retainer on {it.name}": it.retainers for it in step.devices} | {"retainer": step.retainers}
            parts += [_table(subject, rows, are_changes=True) for subject, rows in tables.items()]
            parts.append(_table("leak", step.leaks, are_changes=True))
        return "".join(parts)


@dataclass(frozen=True, repr=False)
class Check(Result):
    """Leaks and heap corruption. `passed` is what the exit status of `heapcore check` says."""

    passed: bool
    reliable: bool
    leaked: Totals
    groups: list[Row]
    corruption: list[Corruption]
    devices: list[DeviceLeaks]
    suppressed: Totals
    uncertain: Totals
    doubts: list[Row]

    def __bool__(self) -> bool:
        # Or else `assert core.check()` could never fail.
        return self.passed

    def _repr_html_(self) -> str:
        lines = "\n".join(map(_html.text, repr(self).splitlines()))
        return f"{_html.warnings(self.warnings)}<pre>{lines}</pre>"
