"""Reading test sets: analogy questions, and word pairs rated for similarity."""

import csv
import io
import math
from collections.abc import Iterator
from pathlib import Path

from glove_spark.corpus.folding import normalize
from glove_spark.errors import GloveError
from glove_spark.storage.location import PathLike

Question = tuple[str, ...]
"""a, b, c, d, where a is to b as c is to d."""


def read_analogies(path: PathLike) -> dict[str, list[Question]]:
    """Read four words a line, in sections that start with ``: name``."""
    sections: dict[str, list[Question]] = {}
    section = ""
    for number, line in _lines(path):
        if line.startswith(":"):
            section = line[1:].strip()
        elif len(words := tuple(line.split())) == 4:
            sections.setdefault(section, []).append(words)
        else:
            raise GloveError(
                f"{path}, line {number}: expected four words or ': section', not {line[:60]!r}."
            )
    if not sections:
        raise GloveError(f"{path} has no questions. Each line needs four words.")
    return sections


def read_similarities(path: PathLike) -> list[tuple[str, str, float]]:
    """Read two words and a rating a line. The first line may be column names."""
    pairs = []
    for position, (number, line) in enumerate(_lines(path)):
        delimiter = next((mark for mark in "\t;," if mark in line), " ")
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        if position == 0:  # SimLex-999 has a part of speech third, and pandas an index first.
            left_out = [n for n, name in ((2, "pos"), (0, "")) if cells[n : n + 1] == [name]]
        cells = [cell for n, cell in enumerate(cells) if n not in left_out]
        try:
            first, second, rating = (cell.strip() for cell in cells[:3])
            if not math.isfinite(value := float(rating)):
                raise ValueError(rating)
            pairs.append((first, second, value))
        except ValueError:
            if position or any(cell.strip()[:1].isdigit() for cell in cells[2:3]):
                raise GloveError(
                    f"{path}, line {number}: expected two words and a number such as 7.5, not "
                    f"{line[:60]!r}."
                ) from None
    if not pairs:
        raise GloveError(f"{path} has no rated pairs. Each line needs two words and a number.")
    return pairs


def _lines(path: PathLike) -> Iterator[tuple[int, str]]:
    """Yield the folded lines that are neither blank nor comments, with their numbers."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise GloveError(f"{path} does not exist. Check the path.") from None
    except UnicodeDecodeError:
        raise GloveError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    for number, line in enumerate(io.StringIO(normalize(text)), 1):
        if line.strip(" \t\n,;") and not line.lstrip().startswith("#"):
            yield number, line.strip()
