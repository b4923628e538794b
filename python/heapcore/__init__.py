"""Says where a Linux process's memory is, whether it leaks and which variable holds it.

Start with `open` for a core, `snapshot` for this very process, `diff` for what grew, or `budget` in a test:

    core = heapcore.open("after.core")
    print(core.why())
    print(heapcore.diff("before.core", core))
"""

from . import results
from ._budget import Budget, budget
from ._core import Core, diff, open, snapshot, why
from ._errors import (
    BudgetExceeded,
    CoreError,
    CoreWarning,
    Error,
    FieldError,
    IncompleteError,
    InternalError,
    PathError,
    QueryError,
    ResourceError,
)
from ._native import VERSION as __version__
from ._table import Table
from ._value import Value

__all__ = [
    "Budget",
    "BudgetExceeded",
    "Core",
    "CoreError",
    "CoreWarning",
    "Error",
    "FieldError",
    "IncompleteError",
    "InternalError",
    "PathError",
    "QueryError",
    "ResourceError",
    "Table",
    "Value",
    "__version__",
    "budget",
    "diff",
    "open",
    "results",
    "snapshot",
    "why",
]
