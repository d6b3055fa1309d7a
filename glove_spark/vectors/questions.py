"""Reading test sets: analogy questions, and word pairs rated for similarity."""

import csv
import math
import re
from itertools import takewhile, zip_longest
from pathlib import Path
from statistics import fmean

from glove_spark.delimiters import rank_delimiters
from glove_spark.errors import GloveError
from glove_spark.location import PathLike

Question = tuple[str, ...]
"""a, b, c, d, where a is to b as c is to d."""

Column = tuple[str, ...]

# The names of columns: of a word, of the rating, and of what is neither.
_WORD = re.compile(
    r"(w|word|wort|mot|term|token|concept|item)[12]|(word|term)[ab]?|(first|second|left|right)(word)?"
)
_RATING = re.compile(
    r"(mean|average|avg|gold|human|score|rating|judge?ment|sim(ilarity|lex|verb)?|relatedness)"
    r"(s|\d|mean|average|avg|human|score|rating|judge?ment|similarity|relatedness)*"
)
_OTHER = re.compile(r"(pair|row)?(id|index|no)|unnamed0|pos|.*(sd|std|dev|rank|dist|freq).*|var.*")
_TAG = re.compile(r"[A-Z]{1,4}|[nvajr]|noun|verb|adj(ective)?|adv(erb)?")
"""Matches a part of speech."""


def read_analogies(path: PathLike) -> dict[str, list[Question]]:
    """Read four words a line, in sections that start with ``: name``."""
    sections: dict[str, list[Question]] = {}
    section = ""
    for number, line in _lines(path).items():
        if _is_comment(line):
            continue
        if (line := line.strip()).startswith(":"):
            section = line[1:].strip().lower()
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
    """Read two words and a rating a line, from a table that may have other columns too."""
    names, rows = _table(path, _lines(path))
    if not rows:
        raise GloveError(f"{path} has no rated pairs. Each line needs two words and a number.")
    columns = list(zip_longest(*rows.values(), fillvalue=""))
    columns += [("",) * len(rows)] * (max(3, len(names)) - len(columns))
    chosen = _choose_columns(path, names + [""] * (len(columns) - len(names)), columns)
    pairs = []
    for number, first, second, rating in zip(rows, *(columns[n] for n in chosen), strict=True):
        if not first or not second or (value := _number(rating)) is None:
            raise GloveError(
                f"{path}, line {number}: expected two words and a number such as 7.5, not "
                f"{first[:30]!r}, {second[:30]!r} and {rating[:30]!r}. Correct or delete the line. "
                "If it names the columns, call them word1, word2 and score."
            )
        pairs.append((first, second, value))
    return pairs


def _table(path: PathLike, lines: dict[int, str]) -> tuple[list[str], dict[int, list[str]]]:
    """Return the names of the columns, if there are any, and the cells by line number."""
    data = {number: line for number, line in lines.items() if not _is_comment(line)}
    mark = [*rank_delimiters([x.rstrip("\t;, ") for x in data.values()], "\t;, ", cells=3), " "][0]
    rows = {number: _cells(line, mark) for number, line in data.items()}
    top = next((number for number, cells in rows.items() if sum(map(bool, cells)) > 2), 0)
    if top and _is_header(names := rows[top]):  # Any shorter lines above it are titles.
        rows = {number: cells for number, cells in rows.items() if number > top}
    else:  # gensim's copies have their names in a comment.
        above = (_cells(line.lstrip("# "), mark) for n, line in lines.items() if n < top)
        names = next((c for c in above if len(c) == len(rows[top]) and _is_header(c)), [])
    if not names or not rows:
        return [], rows
    widths = {len(cells) for cells in rows.values()}
    if widths == {len(names) + 1} and _is_index(tuple(row[0] for row in rows.values())):
        names = ["", *names]  # R gives no name to its column of row numbers.
    if mark == " " and len(names) > max(widths):  # Names such as "Word 1" were split.
        return [], rows
    for number, cells in rows.items():
        if mark == "," and len(cells) > len(names):
            raise GloveError(
                f"{path}, line {number} has more cells than there are column names. If it has "
                "decimal commas, quote them or separate the cells with semicolons."
            )
    return names, rows


def _cells(line: str, mark: str) -> list[str]:
    """Split a line, and leave out the empty cells at its end."""
    line = line.replace("\t", " ") if mark == " " else line
    try:
        cells = next(csv.reader([line.rstrip(f"{mark} ")], delimiter=mark, skipinitialspace=True))
    except csv.Error:  # A huge cell. The caller reports the line.
        return [line]
    return [cell.strip() for cell in cells]


def _is_header(cells: list[str]) -> bool:
    """Go by known names only, as any other line may be a pair whose rating is mistyped."""
    before_numbers = list(takewhile(lambda cell: not re.match(r"[-+.,]*\d", cell), cells))
    if len(_named(_WORD, cells)) == 2 and (before_numbers == cells or _named(_RATING, cells)):
        return True
    is_numbered = re.fullmatch(r",?0,1,2(,\d+)*", ",".join(cells))  # As pandas names columns.
    return bool(is_numbered or _named(_RATING, before_numbers[2:]))


def _choose_columns(path: PathLike, names: list[str], columns: list[Column]) -> list[int]:
    """Find the columns of the two words and of the rating, by name or else by what they hold."""
    filled = [n for n, column in enumerate(columns) if any(column)]
    numeric = [n for n in filled if _is_numeric(columns[n])]
    if len(ratings := _named(_RATING, names)) > 1:  # score1, score2... are single raters.
        ratings = [n for n in ratings if not re.search(r"(?<!\d)\d\d?$", names[n])] or ratings
    if not ratings and len(columns) == 3 and not names[2] and numeric != [0]:
        return [0, 1, 2]
    if not ratings:
        ratings = [n for n in numeric if n not in _named(_OTHER, names)]
        if len(ratings) > 1 and ratings[0] == filled[0] and _is_index(columns[ratings[0]]):
            del ratings[0]
        if len(ratings) > 2 and _first_is_mean([columns[n] for n in ratings]):
            del ratings[1:]
    if len(words := _named(_WORD, names)) != 2:
        words = [n for n in filled if n not in numeric + ratings + _named(_OTHER, names)]
        last = ratings[0] if ratings else 0
        words[2:] = [n for n in words[2:] if n < last and not all(map(_TAG.fullmatch, columns[n]))]
    if len(words) != 2 or len(ratings) != 1:
        shown = [(name or column[0])[:20] for name, column in zip(names, columns, strict=True)]
        raise GloveError(
            f"{path} does not show which of the columns {shown[:20]} "
            f"{'is the rating' if len(ratings) != 1 else 'are the words'}. Name three of them "
            "word1, word2 and score in the first line, and delete any other rating. A decimal "
            "comma needs quotes, or semicolons between the cells."
        )
    return words + ratings


def _named(pattern: re.Pattern[str], names: list[str]) -> list[int]:
    """Find the names that match, in any case and without their spaces and punctuation."""
    return [n for n, x in enumerate(names) if pattern.fullmatch(re.sub(r"[\W_]", "", x.lower()))]


def _number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in cell else None


def _is_numeric(column: Column) -> bool:
    """Go by most of the cells, so that a mistyped one is reported with its line."""
    return 2 * sum(_number(cell) is not None for cell in column) >= sum(map(bool, column))


def _is_index(column: Column) -> bool:
    return all(map(str.isdecimal, column)) and len(set(column)) == len(column)


def _first_is_mean(columns: list[Column]) -> bool:
    """Whether the other columns are single raters. Rare Words leaves outliers out of its mean."""
    rows = [[x for x in map(_number, row) if x is not None] for row in zip(*columns, strict=True)]
    if not all(len(row) > 2 and min(row[1:]) <= row[0] <= max(row[1:]) for row in rows):
        return False
    return any(row[0] % 1 for row in rows) or all(row[0] == fmean(row[1:]) for row in rows)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _lines(path: PathLike) -> dict[int, str]:
    """Return the lines that are not blank, by their numbers."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise GloveError(f"{path} does not exist. Check the path.") from None
    except UnicodeDecodeError:
        raise GloveError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return {n: line for n, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;"')}
