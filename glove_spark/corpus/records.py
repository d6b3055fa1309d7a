"""Tables of documents: JSON Lines, CSV and TSV, and columns that are already in Arrow."""

import csv
import io
import json
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from glove_spark.corpus.formats import choose_column
from glove_spark.corpus.lines import whole_lines
from glove_spark.corpus.reading import LONGEST_RECORD, Piece, Reading
from glove_spark.errors import GloveError
from glove_spark.threads import in_groups

_SAMPLE = 1000
_LINES_AT_ONCE = 64
_BYTES_A_PIECE = 1 << 20
_NUMBER = re.compile(r"[\s\d.,:/+-]*")
_STRING, _TOKENS = pa.large_string(), pa.large_list(pa.large_string())


def json_column(head: Iterable[bytes], file: Reading) -> str | None:
    """Choose the key from the first records of a file, if it has any."""
    is_text: dict[str, bool] = {}
    for record in islice(_objects(head, file), _SAMPLE):
        for key, value in record.items():
            is_text[key] = is_text.get(key, False) or isinstance(value, str) or _is_tokens(value)
    if not is_text:
        return None
    textual = [key for key in is_text if is_text[key]]
    return choose_column(list(is_text), textual, file.settings.text_column, file.source)


def read_json(blocks: Iterable[bytes], file: Reading) -> Iterator[Piece]:
    """Read the key that `json_column` put in the settings. Where it is absent, the cell is null."""
    key = file.settings.text_column or "text"

    def cells() -> Iterator[str | list[str]]:
        found, others = False, dict[str, Any]()
        for record in _objects(blocks, file):
            found, others = found or key in record, record or others
            value = record.get(key)
            if isinstance(value, str) or _is_tokens(value):
                yield record[key]
            elif value is not None and not (isinstance(value, float) and math.isnan(value)):
                file.reject(f"has {repr(value)[:60]} as its {key!r}", "Check --text-column")
        if others and not found:
            file.reject(f"has no {key!r}, but {list(others)[:30]}", "Check --text-column")

    return _pieces(cells(), file)


def _is_tokens(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {str, type(None)}


def _objects(blocks: Iterable[bytes], file: Reading) -> Iterator[dict[str, Any]]:
    decode = json.JSONDecoder(strict=False).decode
    for line in _lines(blocks, file):
        try:
            record = decode(line) if not line.isspace() else {}
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            yield record
        else:
            file.reject(
                f"has a line that is not one JSON object ({line.strip()[:60]!r})",
                "Put one object on each line (`jq -c '.[]'` does that to an array)",
            )


def read_csv(blocks: Iterable[bytes], file: Reading, delimiter: str) -> Iterator[Piece]:
    """Read a table whose first row names its columns, unless --text-column is a position."""
    lines = _lines(blocks, file)
    blank = []
    for first in lines:
        if first.strip():
            break
        blank.append(first)
    else:
        return
    if declared := re.fullmatch(r"sep=(.)\s*", first):  # As Excel reads it.
        delimiter, first = declared[1], "\n"
    elif delimiter == "," and "," not in re.sub('"[^"]*"?', "", first):
        # Where the comma is the decimal mark, spreadsheets write CSV with something else.
        delimiter = next((mark for mark in ";\t" if mark in first), delimiter)
    rows = _rows(chain(blank, [first], lines), file, delimiter)
    if not (sample := list(islice(rows, _SAMPLE))):
        return
    column, has_header = _csv_column(sample, file)
    yield from _pieces(map(itemgetter(column), chain(sample[has_header:], rows)), file)


def _csv_column(sample: list[list[str]], file: Reading) -> tuple[int, bool]:
    names, given = sample[0], file.settings.text_column
    if given and given not in names and given.isdecimal() and 1 <= int(given) <= len(names):
        return int(given) - 1, False
    columns = zip(*sample, strict=True)
    textual = [name for name, *cells in columns if not all(map(_NUMBER.fullmatch, cells))]
    name = choose_column(names, textual, given, file.source)
    looks_like_data = len(name.split()) > 2 or any(x and _NUMBER.fullmatch(x) for x in names)
    if not given and name.strip().casefold() != "text" and looks_like_data:
        raise GloveError(
            f"{file.source} starts with {name[:40]!r}, which may be a column's name or its first "
            f"text. Give --text-column that name or, with no header, {names.index(name) + 1}."
        )
    return names.index(name), True


def _rows(lines: Iterator[str], file: Reading, delimiter: str) -> Iterator[list[str]]:
    """Yield the rows that are not blank. After a broken one, go on from its second line."""
    csv.field_size_limit(LONGEST_RECORD)
    returned: deque[str] = deque()
    width = number = 0

    def take() -> str | None:
        return returned.popleft() if returned else next(lines, None)

    def following(borrowed: list[str]) -> Iterator[str]:
        for line in iter(take, None):
            borrowed.append(line)
            yield line

    while returned or (batch := list(islice(lines, _LINES_AT_ONCE))):
        if not returned:
            if simple := _simple_rows(batch, delimiter, width):
                number += len(simple)
                yield from simple
                continue
            returned.extend(batch)
        line = returned.popleft()
        row = plain = line.rstrip("\r\n").split(delimiter)
        borrowed: list[str] = []
        if '"' in line:
            try:
                record = chain([line], following(borrowed))
                row = next(csv.reader(record, delimiter=delimiter, strict=True))
            except csv.Error:
                row = []
            # Many TSV files do not quote at all, and a quote there is only a quote.
            if delimiter == "\t" and len(plain) == width and _is_unquoted(row, borrowed, width):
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


def _simple_rows(lines: list[str], delimiter: str, width: int) -> list[list[str]] | None:
    """Parse lines at once, if each is a whole and sound row."""
    with suppress(csv.Error):
        rows = list(csv.reader(lines, delimiter=delimiter, strict=True))
        if width and len(rows) == len(lines) and set(map(len, rows)) == {width}:
            return rows
    return None


def _is_unquoted(row: list[str], borrowed: list[str], width: int) -> bool:
    """Say whether a line's quote is unmatched, or matched only by swallowing whole rows."""
    whole_rows = all(line.count("\t") == width - 1 for line in borrowed)
    return len(row) != width or (width > 1 and bool(borrowed) and whole_rows)


def _lines(blocks: Iterable[bytes], file: Reading) -> Iterator[str]:
    texts = (block.decode().replace("\ufeff", "") for block, _ in whole_lines(blocks, file))
    return chain.from_iterable(io.StringIO(text, newline="") for text in texts)


def _pieces(cells: Iterable[str | list[str]], file: Reading) -> Iterator[Piece]:
    for held in in_groups(filter(None, cells), len, _BYTES_A_PIECE):
        for python, arrow in ((str, _STRING), (list, _TOKENS)):
            if alike := [cell for cell in held if type(cell) is python]:
                try:
                    yield Piece(pa.array(alike, arrow))
                except UnicodeEncodeError:
                    yield Piece(pa.array([x for x in alike if _is_unicode(x, file)], arrow))


def _is_unicode(cell: str | list[str], file: Reading) -> bool:
    text = cell if isinstance(cell, str) else " ".join(filter(None, cell))
    if half := re.search("[\ud800-\udfff]", text):
        near = text[max(0, half.start() - 20) : half.end() + 20]
        file.reject(f"has half of an escaped character (near {near!a})", "Mend that record")
    return not half


def read_parquet(stream: pa.NativeFile, file: Reading, groups: range | None) -> Iterator[Piece]:
    try:
        parquet = pq.ParquetFile(stream, buffer_size=1 << 20, page_checksum_verification=True)
        name = arrow_column(parquet.schema_arrow, file.settings.text_column, file.source)
        for batch in parquet.iter_batches(1024, groups, [name], use_threads=False):
            yield checked(batch[name], file)
    except (OSError, pa.ArrowInvalid) as error:
        if getattr(error, "errno", None):
            raise
        cause = str(error).partition("\n")[0]
        file.reject(f"is not a whole Parquet file ({cause})", "Restore or replace it")


def arrow_column(schema: pa.Schema, given: str | None, source: str) -> str:
    textual = [column.name for column in schema if _text_type(column.type)]
    if (name := choose_column(schema.names, textual, given, source)) not in textual:
        if pa.types.is_null(kind := schema.field(name).type):
            return name
        raise GloveError(
            f"In {source}, {name!r} holds {kind}, and not strings or arrays of strings. Pick "
            "another column with --text-column."
        )
    return name


def _text_type(kind: pa.DataType) -> pa.DataType | None:
    if inner := getattr(kind, "value_type", None):  # A dictionary, or any kind of list.
        inner = _text_type(inner)
        return inner if pa.types.is_dictionary(kind) else _TOKENS if inner == _STRING else None
    return _STRING if kind in (pa.string(), pa.large_string(), pa.string_view()) else None


def checked(column: pa.Array, file: Reading) -> Piece:
    """Drop nulls, and check the rest: Spark and Parquet pass any bytes on as a string."""
    column = column.cast(_text_type(column.type) or _STRING).drop_null()
    try:
        column.validate(full=True)
    except pa.ArrowInvalid:
        column = column.filter([_decodes(cell, file) for cell in column])
    return Piece(column)


def _decodes(cell: pa.Scalar, file: Reading) -> bool:
    try:
        cell.as_py()
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 20]
        file.reject(f"has a string that is not UTF-8 (near {near!r})", "Mend that record")
        return False
    return True
