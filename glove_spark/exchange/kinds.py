"""Telling what a file to import holds. Two formats serve both counts and vectors."""

from typing import get_args

import pyarrow.parquet as pq

from glove_spark.corpus.formats import format_of
from glove_spark.errors import reporting_damage
from glove_spark.exchange import stanford
from glove_spark.settings import CountsFormat
from glove_spark.storage.location import Location


def identify(file: Location, format: str | None, has_vocab: bool) -> tuple[str | None, bool]:
    """Return the format, if it is known, and whether the file holds counts."""
    if not format and file.name.endswith(".bin") and has_vocab:
        format = "stanford"
    if not file.is_file():  # Only a table can be a folder or a pattern.
        return format or "table", format in (None, *get_args(CountsFormat))
    if not format and (named := format_of(file.name)) != "text":
        format = named
    if format == "stanford":
        return format, stanford.holds_counts(file)
    if format == "parquet":
        with file.reading() as path, reporting_damage(file):
            return format, "vector" not in pq.read_schema(path).names
    return format, format in get_args(CountsFormat)
