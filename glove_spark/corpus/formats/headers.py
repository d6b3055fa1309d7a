"""Which column of a CSV or TSV file holds the text, and whether its first row is a header."""

import re
from statistics import median

from glove_spark.corpus.columns import choose_column
from glove_spark.corpus.input_file import InputFile
from glove_spark.errors import GloveError

_NUMBER = re.compile(r"[\s\d.,:/+-]*|\s*(N/?A|NaN|NULL|None)\s*", re.IGNORECASE)
_MOST_WORDS_IN_A_NAME = 3


def is_number(cell: str) -> bool:
    """Dates, times, empty cells and missing values count too."""
    return bool(_NUMBER.fullmatch(cell))


def choose_position(
    sample: list[list[str]], given: str | None, file: InputFile
) -> tuple[int, bool]:
    """Return the index of the text's column, and whether the first of the rows is a header."""
    names, header = sample[0], file.settings.header
    if given and given.isdecimal() and 1 <= int(given) <= len(names):
        # pandas names columns 0, 1, 2... if they have no names.
        numbered = [name for name in names if name] == list(map(str, range(sum(map(bool, names)))))
        if header == "no" or not (given in names and numbered):
            column = int(given) - 1
            return column, header == "yes" if header else _has_header(sample, column, file)
    if header == "no":
        if given or len(names) > 1:
            raise GloveError(
                f"{file.source} has no header, so give --text-column a position from 1 to "
                f"{len(names)}."
            )
        return 0, False
    textual = [
        name
        for name, *cells in zip(*sample, strict=True)
        if not all(map(is_number, cells)) or (name and not any(cells))
    ]
    name = choose_column(names, textual, given, file.source)
    looks_like_data = len(name.split()) > min(2, len(names)) or any(
        map(is_number, filter(None, names))
    )
    if not given and not header and name.strip().casefold() != "text" and looks_like_data:
        raise GloveError(
            f"{file.source} starts with {name[:40]!r}, which may be a column's name or its first "
            f"text. Give --text-column that name or, with no header, {names.index(name) + 1}."
        )
    return names.index(name), True


def _has_header(sample: list[list[str]], column: int, file: InputFile) -> bool:
    """Tell by how the first row differs from the rest, and refuse where that is in doubt."""
    if sample[0][column].strip().casefold() == "text":
        return True
    columns = list(zip(*sample, strict=True))
    for first, *cells in columns:
        if first and any(cells) and all(map(is_number, cells)):
            return not is_number(first)
    if any(first and first in cells for first, *cells in columns):  # As a label would recur.
        return False
    first_words, *words = (len(cell.split()) for cell in columns[column])
    is_short = bool(words) and first_words <= _MOST_WORDS_IN_A_NAME and first_words < median(words)
    labels = (cells for n, (first, *cells) in enumerate(columns) if n != column and first)
    if not is_short and not any(len(set(cells)) < len(cells) for cells in labels):
        return False
    raise GloveError(
        f"{file.source} starts with {sample[0][column][:40]!r}, which may be a column's name or "
        "its first text. Add --header yes or --header no."
    )
