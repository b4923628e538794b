"""Makes typed results of the command line's JSON, and passes its warnings on."""

from __future__ import annotations

import dataclasses
import functools
import sys
import typing
import warnings
from collections.abc import Iterable
from typing import Any, TypeVar

from . import _native
from ._errors import CoreWarning

T = TypeVar("T")

_hints = functools.cache(typing.get_type_hints)


def load(kind: type[T], reply: dict[str, Any]) -> T:
    result: T = _convert(kind, {**reply["json"], "_text": reply["text"], "_json": reply["json"]})
    return result


def _convert(hint: Any, data: Any) -> Any:
    """A key that the JSON leaves out becomes an empty list, or None."""
    if typing.get_origin(hint) is list:
        return [_convert(typing.get_args(hint)[0], item) for item in data or ()]
    if data is None:
        return None
    if typing.get_origin(hint) is typing.Union:
        return _convert(typing.get_args(hint)[0], data)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return hint(**{name: _convert(own, data.get(name)) for name, own in _hints(hint).items()})
    return data


def warn(messages: Iterable[str]) -> None:
    """They are laid at the door of the nearest caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(_native.escape(message), CoreWarning, stacklevel=level)
