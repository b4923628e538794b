"""What a user would write: user_script.py BEFORE AFTER, on cores of python_service.py.

It runs under the oldest and the newest Python, and `mypy --strict` checks it.
"""

import sys
from pathlib import Path

import heapcore
from heapcore.results import Retainer


def weight(value: heapcore.Value) -> int:
    return value.retained + value.shared


with heapcore.open(Path(sys.argv[2]), memory_limit="2GB") as core:
    top: Retainer = core.why().retainers[0]
    sessions = core[top.name]
    assert (top.name, sessions.type, len(sessions)) == ("__main__.registry.sessions", "dict", top.length)
    assert sessions.address is not None and core[sessions.address].path == top.name
    assert sessions.referrers[0].path == "__main__.registry"
    assert str(sessions["session-7"].user) == "'user-7'"
    assert all(0 < weight(session) < 2000 for _, (_, session) in zip(range(10), sessions.items()))
    assert core.query("count used")["bytes"] > sessions.retained
    assert "size" in core.allocations().columns and core.allocations().__arrow_c_stream__()
    verdict: str = heapcore.diff(sys.argv[1], core).steps[0].verdict
    assert verdict == "used"

hoard: list[bytes] = []
try:
    with heapcore.budget("1MB"):
        hoard += [bytes(1000) for _ in range(10_000)]
except heapcore.BudgetExceeded as error:
    print(str(error).splitlines()[0])
assert heapcore.snapshot().why().retainers[0].name == "__main__.hoard"
