"""JSON Lines."""

import json
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from glove_spark.corpus.columns import as_chunks, choose_column
from glove_spark.corpus.formats import LINE_END, Format
from glove_spark.corpus.input_file import Chunk, InputFile
from glove_spark.corpus.lines import lines_of, whole_lines
from glove_spark.errors import GloveError

_SAMPLE = 1000
_MAY_HOLD_TEXT = (str, list, dict)


def json_column(head: bytes, file: InputFile) -> str | None:
    """Choose the key from the first records of a file, if it has any.

    Nested values may hide the text, so they stop a lone string, such as an id, from being obvious.
    """
    is_text: dict[str, bool] = {}
    for record in islice(_objects([head], file), _SAMPLE):
        for key, value in record.items():
            is_text[key] = is_text.get(key, False) or isinstance(value, _MAY_HOLD_TEXT)
    given = (file.settings.text_column or "").strip().casefold()
    if not is_text or (given and given not in {key.strip().casefold() for key in is_text}):
        return None
    textual = [key for key in is_text if is_text[key]]
    return choose_column(list(is_text), textual, file.settings.text_column, file.source)


def read_json(buffers: Iterable[bytes], file: InputFile) -> Iterator[Chunk]:
    """Read the key that `json_column` chose. Where it is absent, the cell is null."""
    key = file.shared_column or file.settings.text_column or "text"
    column = file.column(key)
    is_guess = not file.settings.text_column and key.strip().casefold() != "text"

    def cells() -> Iterator[str | list[str]]:
        for record in _objects(buffers, file):
            if is_guess and len(record) > (key in record):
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

    return as_chunks(cells(), key, file)


def _require_no_other_text(record: dict[str, Any], key: str, file: InputFile) -> None:
    for other, value in record.items():
        if other != key and isinstance(value, _MAY_HOLD_TEXT):
            raise GloveError(
                f"{file.source} has the key {other[:40]!r}, while the corpus's first records have "
                f"text only in {key[:40]!r}. Pick one with --text-column."
            )


def _is_tokens(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {str, type(None)}


def _objects(buffers: Iterable[bytes], file: InputFile) -> Iterator[dict[str, Any]]:
    decode = json.JSONDecoder(strict=False).decode
    for line in lines_of(buffer.decode() for buffer, _ in whole_lines(buffers, file)):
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


FORMAT = Format(parse=read_json, document_ends={"line": LINE_END}, choose_column=json_column)
