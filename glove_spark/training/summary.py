"""What laying out the tiles learns of the counts."""

import math
from collections.abc import Iterable
from typing import NamedTuple


class Summary(NamedTuple):
    """What the defaults need to know of some cells. Below, f is a weight and X a count."""

    read: int = 0
    """Cells before repeated ones were added up."""
    cells: int = 0
    weight: float = 0.0
    """Sum of f."""
    log: float = 0.0
    """Sum of f log X."""
    square: float = 0.0
    """Sum of f (log X)^2."""
    smallest: float = math.inf
    """Least log X."""

    @classmethod
    def of_all(cls, parts: Iterable["Summary"]) -> "Summary":
        read, cells, *sums, smallest = zip(cls(), *parts, strict=True)
        return cls._make([sum(read), sum(cells), *map(math.fsum, sums), min(smallest)])
