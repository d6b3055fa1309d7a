"""Tables of documents: JSON Lines, and columns that are already in Arrow."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from glove_spark.corpus.formats import choose_column
from glove_spark.corpus.lines import lines_of, whole_lines
from glove_spark.corpus.reading import Piece, Reading
from glove_spark.errors import GloveError
from glove_spark.threads import in_groups

_SAMPLE = 1000
_MAY_HOLD_TEXT = (str, list, dict)
_BYTES_A_PIECE = 1 << 20
_STRING, _TOKENS = pa.large_string(), pa.large_list(pa.large_string())


def json_column(head: Iterable[bytes], file: Reading) -> str | None:
    """Choose the key from the first records of a file, if it has any.

    Nested values may hide the text, so they stop a lone string, such as an id, from being obvious.
    """
    is_text: dict[str, bool] = {}
    for record in islice(_objects(head, file), _SAMPLE):
        for key, value in record.items():
            is_text[key] = is_text.get(key, False) or isinstance(value, _MAY_HOLD_TEXT)
    if not is_text:
        return None
    textual = [key for key in is_text if is_text[key]]
    return choose_column(list(is_text), textual, file.settings.text_column, file.source)


def read_json(blocks: Iterable[bytes], file: Reading) -> Iterator[Piece]:
    """Read the key that `json_column` put in the settings. Where it is absent, the cell is null."""
    key = file.settings.text_column or "text"

    column = file.column(key)

    def cells() -> Iterator[str | list[str]]:
        for record in _objects(blocks, file):
            if file.key_was_guessed and len(record) > (key in record):
                _require_no_other_text(record, key, file)
            if key not in record:
                column.lacking += bool(record)
                column.other_keys = column.other_keys or ", ".join(map(repr, record))[:200]
                continue
            column.is_present, value = True, record[key]
            if isinstance(value, str) or _is_tokens(value):
                yield value
            elif value is not None and not (isinstance(value, float) and math.isnan(value)):
                file.reject(f"has {repr(value)[:60]} as its {key!r}", "Check --text-column")

    return as_pieces(cells(), key, file)


def _require_no_other_text(record: dict[str, Any], key: str, file: Reading) -> None:
    for other, value in record.items():
        if other != key and isinstance(value, _MAY_HOLD_TEXT):
            raise GloveError(
                f"{file.source} has the key {other[:40]!r}, while the corpus's first records have "
                f"text only in {key[:40]!r}. Pick one with --text-column."
            )


def _is_tokens(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {str, type(None)}


def _objects(blocks: Iterable[bytes], file: Reading) -> Iterator[dict[str, Any]]:
    decode = json.JSONDecoder(strict=False).decode
    for line in lines_of(block.decode() for block, _ in whole_lines(blocks, file)):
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


def as_pieces(cells: Iterable[str | list[str]], name: str, file: Reading) -> Iterator[Piece]:
    for held in in_groups(filter(None, cells), len, _BYTES_A_PIECE):
        for python, arrow in ((str, _STRING), (list, _TOKENS)):
            if alike := [cell for cell in held if type(cell) is python]:
                try:
                    array = pa.array(alike, arrow)
                except UnicodeEncodeError:
                    array = pa.array([x for x in alike if _is_unicode(x, file)], arrow)
                yield _as_piece(array, name, file)


def _as_piece(cells: pa.Array, name: str, file: Reading) -> Piece:
    column = file.column(name)
    column.is_present |= bool(len(cells))
    if cells.type == _TOKENS and file.settings.arrays == "sentences":
        nothing, space = (pa.scalar(text, _STRING) for text in ("", " "))
        filled = pa.LargeListArray.from_arrays(cells.offsets, cells.values.fill_null(nothing))
        cells = pc.binary_join(filled, space)
    elif cells.type == _TOKENS and not file.settings.arrays:
        items = cells.flatten()[:_SAMPLE]
        column.items += len(items)
        column.items_with_spaces += pc.match_substring_regex(items, r"\S\s+\S").true_count
    return Piece(cells, source=file.source)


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
            yield checked(batch[name], name, file)
    except (OSError, pa.ArrowInvalid) as error:
        if getattr(error, "errno", None):
            raise
        cause = str(error).partition("\n")[0]
        file.reject(f"is not a whole Parquet file ({cause})", "Restore or replace it")


def arrow_column(schema: pa.Schema, given: str | None, source: str) -> str:
    if schema.names == ["word", "vector"] and not given:
        raise GloveError(f"{source} holds word vectors, and not text. Take it out of the corpus.")
    rivals = [column.name for column in schema if not _is_plainly_no_text(column.type)]
    kind = schema.field(name := choose_column(schema.names, rivals, given, source)).type
    if not _text_type(kind) and not pa.types.is_null(kind):
        raise GloveError(
            f"In {source}, {name!r} holds {kind}, and not strings or arrays of strings. Pick "
            "another column with --text-column."
        )
    return name


def _is_plainly_no_text(kind: pa.DataType) -> bool:
    """Bytes and nested columns may hide the text, so they stop an id from being obvious."""
    if inner := getattr(kind, "value_type", None):
        return _is_plainly_no_text(inner)
    return bool(pa.types.is_primitive(kind) or pa.types.is_decimal(kind))


def _text_type(kind: pa.DataType) -> pa.DataType | None:
    if inner := getattr(kind, "value_type", None):  # A dictionary, or any kind of list.
        inner = _text_type(inner)
        return inner if pa.types.is_dictionary(kind) else _TOKENS if inner == _STRING else None
    return _STRING if kind in (pa.string(), pa.large_string(), pa.string_view()) else None


def checked(column: pa.Array, name: str, file: Reading) -> Piece:
    """Drop nulls, and check the rest: Spark and Parquet pass any bytes on as a string."""
    column = column.cast(_text_type(column.type) or _STRING).drop_null()
    try:
        column.validate(full=True)
    except pa.ArrowInvalid:
        column = column.filter([_decodes(cell, file) for cell in column])
    return _as_piece(column, name, file)


def _decodes(cell: pa.Scalar, file: Reading) -> bool:
    try:
        cell.as_py()
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 20]
        file.reject(f"has a string that is not UTF-8 (near {near!r})", "Mend that record")
        return False
    return True
