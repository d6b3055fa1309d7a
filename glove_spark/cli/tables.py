"""Results as text for a terminal."""

import re
from collections.abc import Sequence

# Control characters, which a terminal would obey, and those that reorder or break a line.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Show control characters as escapes, such as ``\\x1b``: a word of a crawl may hold any."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Align the first column to the left, and the others to the right."""
    from tabulate import tabulate  # It is slow to load, and most queries do not need it.

    cells = [list(map(printable, row)) for row in rows]
    align = ["left", *["right"] * (len(rows[0]) - 1)]
    return tabulate(
        cells, tablefmt="plain", colalign=align, disable_numparse=True, preserve_whitespace=True
    )


def show(value: float | None, spec: str) -> str:
    return "n/a" if value is None else format(value, spec)
