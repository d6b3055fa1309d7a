"""Telling what separates the cells of a table in text."""

import re
from collections.abc import Sequence

_QUOTED = re.compile(r'(?:^|(?<=[,;|\t ]))"[^"]*(?:""[^"]*)*(?:"|$)')


def rank_delimiters(lines: Sequence[str], marks: str, cells: int) -> list[str]:
    """Return the marks that split any line into at least `cells`, those that split most first."""
    bare = [_QUOTED.sub("x", line) for line in lines]
    split = {mark: sum(line.count(mark) + 1 >= cells for line in bare) for mark in marks}
    return sorted(filter(split.__getitem__, marks), key=lambda mark: -split[mark])
