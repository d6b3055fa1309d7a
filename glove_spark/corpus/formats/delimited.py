"""CSV and TSV files."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from glove_spark.corpus.columns import as_chunks
from glove_spark.corpus.formats import Format
from glove_spark.corpus.formats.headers import choose_position, is_number
from glove_spark.corpus.input_file import LONGEST_RECORD, Chunk, InputFile, Record, UntypedRecord
from glove_spark.corpus.lines import first_fault, is_valid, lines_of, whole_lines
from glove_spark.delimiters import rank_delimiters
from glove_spark.errors import GloveError

_SAMPLE = 1000
_LINES_AT_ONCE = 64


def read_csv(buffers: Iterable[bytes], file: InputFile) -> Iterator[Chunk]:
    """Read a table whose first row names its columns."""
    delimiter, faulty = "\t" if file.format == "tsv" else ",", False

    def texts() -> Iterator[str]:  # A row can span lines, so bad bytes wait until it is parsed.
        nonlocal faulty
        for buffer, _ in whole_lines(buffers, file, check=False):
            faulty = faulty or first_fault(buffer) is not None
            yield buffer.decode(errors="surrogateescape")

    def sound(row: list[str]) -> bool:
        return not faulty or is_valid(" ".join(row).encode(errors="surrogateescape"), file)

    lines = lines_of(texts())
    blank = []
    for first in lines:
        if first.strip():
            break
        blank.append(first)
    else:
        return
    if declared := re.fullmatch(r"sep=(.)\s*", first):  # As Excel reads it.
        delimiter, first = declared[1], "\n"
    elif delimiter == "," and not file.settings.delimiter:
        delimiter = _delimiter_of(first, file)
    rows = _rows(chain(blank, [first], lines), file, file.settings.delimiter or delimiter)
    if not (sample := list(islice(rows, _SAMPLE))):
        return
    header_is_sound = sound(sample[0])
    chosen = [choose_position(sample, one, file) for one in file.settings.text_columns or [None]]
    columns, has_header = [column for column, _ in chosen], any(header for _, header in chosen)
    names = sample[0] if has_header else [str(n + 1) for n in range(len(sample[0]))]
    # pandas leaves its index without a name, and a name may be repeated. Spark numbers those too.
    keys = [f"_c{n}" if not x.strip() or x in names[:n] else x.strip() for n, x in enumerate(names)]
    body = filter(sound, chain(sample[has_header or not header_is_sound :], rows))
    pick, is_one, keeps, nothing = (
        itemgetter(*columns),
        len(columns) == 1,
        file.keeps_records,
        Record(),
    )
    cells = (
        (
            pick(row) if is_one else "\n".join(pick(row)),
            UntypedRecord(zip(keys, row, strict=True)) if keeps else nothing,
        )
        for row in body
    )
    yield from as_chunks(cells, " + ".join(names[column] for column in columns), file)


def _delimiter_of(first: str, file: InputFile) -> str:
    """Where the comma is the decimal mark, spreadsheets write CSV with something else."""
    marks = rank_delimiters([first], ",;\t|", cells=2) or [","]
    by_position = any(map(str.isdecimal, file.settings.text_columns))
    headless = file.settings.header == "no" or (by_position and not file.settings.header)
    if len(marks) > 1 or (headless and marks != [","]):
        raise GloveError(
            f"{file.source} starts with {first.strip()[:60]!r}, which does not show what separates "
            f"its cells. Name that, as in --delimiter '{marks[-1]}'."
        )
    return marks[0]


def _rows(lines: Iterator[str], file: InputFile, delimiter: str) -> Iterator[list[str]]:
    """Yield the rows that are not blank. After a broken one, go on from its second line."""
    csv.field_size_limit(LONGEST_RECORD)
    returned: deque[str] = deque()
    width = number = 0
    quoting = file.settings.quoting

    def take() -> str | None:
        return returned.popleft() if returned else next(lines, None)

    def following(borrowed: list[str]) -> Iterator[str]:
        for line in iter(take, None):
            borrowed.append(line)
            yield line

    while returned or (batch := list(islice(lines, _LINES_AT_ONCE))):
        if not returned:
            if simple := _simple_rows(batch, delimiter, width, quoting):
                number += len(simple)
                yield from simple
                continue
            returned.extend(batch)
        line = returned.popleft()
        row = plain = line.rstrip("\r\n").split(delimiter)
        borrowed: list[str] = []
        if '"' in line and quoting != "no":
            try:
                record = chain([line], following(borrowed))
                row = next(csv.reader(record, delimiter=delimiter, strict=True))
            except csv.Error:
                row = []
            # Many TSV files do not quote at all, and a quote there is only a quote.
            in_doubt = delimiter == "\t" and not quoting and len(plain) == (width or len(plain))
            if in_doubt and _is_unquoted(plain, row, borrowed, f"{file.source}, line {number + 1}"):
                row = plain
                returned.extendleft(reversed(borrowed))
                borrowed.clear()
        number += 1
        if row and not any(map(str.strip, row)):
            continue
        if row and len(row) == (width := width or len(row)):
            number += len(borrowed)
            yield row
            continue
        returned.extendleft(reversed(borrowed))
        fault = f"{len(row)} cells where the first row has {width}" if row else "an unmatched quote"
        file.reject(
            f"has {fault}, on line {number} ({line.strip()[:60]!r})",
            'Start with the row of column names, quote cells that need it, and write " as ""',
        )


def _simple_rows(
    lines: list[str], delimiter: str, width: int, quoting: str | None
) -> list[list[str]] | None:
    """Parse lines at once, if each is a whole and sound row."""
    with suppress(csv.Error):
        quotes: Any = csv.QUOTE_NONE if quoting == "no" else csv.QUOTE_MINIMAL
        rows = list(csv.reader(lines, delimiter=delimiter, quoting=quotes, strict=True))
        if width and len(rows) == len(lines) and set(map(len, rows)) == {width}:
            return rows
    return None


def _is_unquoted(plain: list[str], quoted: list[str], borrowed: list[str], where: str) -> bool:
    """Say whether a line's quote is unmatched, or is matched only by swallowing whole rows."""
    if len(quoted) != len(plain):
        return True
    rows = [line.rstrip("\r\n").split("\t") for line in borrowed if line.strip()]
    whole = [row for row in rows if len(row) == len(plain)]
    if 2 * len(whole) <= len(rows):
        return False
    # Most of those lines would also do as rows. A column of numbers can tell whether they are.
    for n, cell in enumerate(plain):
        if cell.strip() and is_number(cell):
            if all(is_number(row[n]) for row in whole):
                return True
            if not any(re.search(r"\d", row[n]) for row in whole):
                return False
    if any('"' in cell for cell in quoted):  # Only a writer that quotes would have doubled it.
        return False
    raise GloveError(
        f"{where} has a quote that closes {len(borrowed)} line(s) later. Add --quoting no if each "
        "line is a row, or --quoting yes if those lines are one cell."
    )


FORMAT = Format(parse=read_csv)
