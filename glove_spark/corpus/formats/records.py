"""Taking the text from records, for the formats whose records have keys."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from glove_spark.corpus.columns import MIXED_COLUMNS, Cell, as_chunks
from glove_spark.corpus.input_file import Chunk, InputFile, Record
from glove_spark.errors import GloveError

MAY_HOLD_TEXT = (str, list, dict)


def read_records(records: Iterable[Record], file: InputFile) -> Iterator[Chunk]:
    """Read the keys that the driver or the user chose. Where one is absent, its cell is null."""
    keys = file.shared_columns or file.settings.text_columns or ("text",)
    column, key = file.column(name := " + ".join(keys)), keys[0]
    if not column.is_present:  # Or this task has read another part of the file.
        column.absent = set(keys)
    is_guess = not file.settings.text_column and key.strip().casefold() != "text"

    def cell_of(record: Record) -> Cell | None:
        """Return nothing for a bad record."""
        if column.absent:
            column.absent.difference_update(record)
            column.is_present |= len(column.absent) < len(keys)
        if is_guess and len(record) > (key in record):
            _require_no_other_text(record, key, file)
        if len(keys) == 1 and isinstance(text := record.get(key), str):
            return text
        if not (values := {own: record[own] for own in keys if own in record}):
            column.lacking += 1
            column.other_keys = column.other_keys or ", ".join(map(repr, record))[:200]
        return _together(values, file)

    nothing = Record()
    cells = (
        (cell, record if file.keeps_records else nothing)
        for record in records
        if record and (cell := cell_of(record)) is not None
    )
    return as_chunks(cells, name, file)


def _together(values: Record, file: InputFile) -> Cell | None:
    texts, arrays = [], []
    for key, value in values.items():
        if isinstance(value, str):
            texts.append(value)
        elif isinstance(value, list) and set(map(type, value)) <= {str, type(None)}:
            arrays += value
        elif not is_null(value):
            file.reject(f"has {repr(value)[:60]} as its {key!r}", "Check --text-column")
            return None
    if any(texts) and arrays:
        file.reject(f"has a record in which {MIXED_COLUMNS}", "Check --text-column")
        return None
    return arrays or "\n".join(texts)


def is_null(value: Any) -> bool:
    """pandas writes a missing value as NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def _require_no_other_text(record: Record, key: str, file: InputFile) -> None:
    for other, value in record.items():
        if other != key and isinstance(value, MAY_HOLD_TEXT):
            raise GloveError(
                f"{file.source} has the key {other[:40]!r}, while the corpus's first records have "
                f"text only in {key[:40]!r}. Pick one with --text-column."
            )
