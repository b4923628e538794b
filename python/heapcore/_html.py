"""Pieces of HTML for notebooks. All text goes in through `text`, so what comes from a core stays text."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from . import _native

MOST_ROWS = 10


def text(plain: object) -> str:
    return html.escape(_native.escape(str(plain)))


def paragraph(plain: str, heading: str = "") -> str:
    return f"<p><b>{text(heading)}</b> {text(plain)}</p>" if heading else f"<p>{text(plain)}</p>"


def warnings(messages: Iterable[str]) -> str:
    return "".join(paragraph(message, "Warning:") for message in messages)


def table(subject: str, rows: Sequence[tuple[int, int, str]], *, are_changes: bool = False) -> str:
    """Each row has bytes, a count and a name."""

    def line(tag: str, size: str, count: str, name: str) -> str:
        cells = (("right", size), ("right", count), ("left", name))
        return "<tr>" + "".join(f'<{tag} style="text-align:{side}">{text(it)}</{tag}>' for side, it in cells) + "</tr>"

    def figures(size: int, count: int) -> tuple[str, str]:
        if not are_changes:
            return _native.size(size), f"{count:,}"
        return ("-" if size < 0 else "+") + _native.size(abs(size)), f"{count:+,}"

    lines = [line("td", *figures(size, count), name) for size, count, name in rows[:MOST_ROWS]]
    if len(rows) > MOST_ROWS:
        lines.append(line("td", "", "", f"and {len(rows) - MOST_ROWS:,} more"))
    head = line("th", "change" if are_changes else "bytes", "blocks", subject)
    return f"<table><thead>{head}</thead><tbody>{''.join(lines)}</tbody></table>" if rows else ""
