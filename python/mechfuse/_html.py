"""Pieces of HTML for notebooks. Each escapes its text and bounds its size."""

import html
from collections.abc import Iterable, Sequence

_MAX_ROWS = 200
_MAX_CELL = 500
_MAX_LISTING = 300_000


def text(value: object, limit: int = _MAX_CELL) -> str:
    """Stray bytes of a file's name, which a notebook could not save, become "?"."""
    whole = str(value)
    shown = html.escape(whole[:limit].encode(errors="replace").decode())
    return shown if len(whole) <= limit else f"{shown} ... ({len(whole) - limit} more characters)"


def caption(value: str) -> str:
    return f"<p><b>{text(value)}</b></p>"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Nothing, if there are no rows."""
    rows = list(rows)
    if not rows:
        return ""
    sides = ["right" if isinstance(value, int) else "left" for value in rows[0]]

    def row(tag: str, values: Sequence[object]) -> str:
        cells = (
            f'<{tag} style="text-align:{side}">{text(value)}</{tag}>'
            for side, value in zip(sides, values, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row("td", values) for values in rows[:_MAX_ROWS])
    rest = f"<p>and {len(rows) - _MAX_ROWS} more</p>" if len(rows) > _MAX_ROWS else ""
    return f"<table><thead>{row('th', header)}</thead><tbody>{body}</tbody></table>{rest}"


def listing(code: str) -> str:
    return f'<pre style="white-space:pre">{text(code, _MAX_LISTING)}</pre>'


def scrolling(markup: str) -> str:
    return f'<div style="max-height:40em;overflow:auto">{markup}</div>'


def folded(summary: str, markup: str) -> str:
    """Nothing, if there is no `markup`."""
    return markup and f"<details><summary>{text(summary)}</summary>{scrolling(markup)}</details>"
