"""Telling what a file to import holds. Two formats serve both counts and vectors."""

import re
from typing import get_args

import pyarrow.parquet as pq

from glove_spark.corpus.formats import format_of
from glove_spark.errors import reporting_damage
from glove_spark.exchange import stanford
from glove_spark.settings import CountsFormat
from glove_spark.storage.location import Location


def identify(file: Location, format: str | None) -> tuple[str | None, bool]:
    """Return the format, if it is known, and whether the file holds counts."""
    if not file.is_file():  # Only a table can be a folder or a pattern.
        if format in (None, "parquet") and (
            part := next((n for n in file.names() if n.endswith(".parquet")), None)
        ):
            return identify(file / part, "parquet")
        return format or "table", format in (None, *get_args(CountsFormat))
    if not format and file.name.endswith(".bin") and not re.match(rb"\d+ \d+\s", file.read(0, 40)):
        format = "stanford"  # word2vec's starts with a line of text.
    if not format and (named := format_of(file.name)) != "text":
        format = named
    if format == "stanford":
        return format, stanford.holds_counts(file)
    if format == "parquet":
        with file.reading() as path, reporting_damage(file):
            return format, "vector" not in pq.read_schema(path).names
    return format, format in get_args(CountsFormat)
