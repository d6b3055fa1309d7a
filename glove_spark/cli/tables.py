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
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for first, *rest in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def show(value: float | None, spec: str) -> str:
    return "n/a" if value is None else format(value, spec)
