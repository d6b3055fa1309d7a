"""Telling what a file to import holds. Two formats serve both counts and vectors."""

from typing import get_args

import pyarrow.parquet as pq

from glove_spark.errors import GloveError, reporting_damage
from glove_spark.exchange import stanford
from glove_spark.file_types import format_of
from glove_spark.location import Location
from glove_spark.settings import CountsFormat
from glove_spark.vectors.archives import HEAD_BYTES, find_archive
from glove_spark.vectors.files import content_of


def identify(file: Location, format: str | None) -> tuple[str | None, bool]:
    """Return the format, if it is known, and whether the file holds counts."""
    if find_archive(file):
        if format in (*get_args(CountsFormat), "npy"):
            raise GloveError(f"--format {format} is not read from a zip archive. Unpack {file}.")
        return format, False
    if not file.is_file():  # Only a table can be a folder or a pattern.
        if format in (None, "parquet") and (
            part := next((n for n in file.names() if n.endswith(".parquet")), None)
        ):
            return identify(file / part, "parquet")
        return format or "table", format in (None, *get_args(CountsFormat))
    if not format and file.name.endswith(".bin") and not content_of(file.read(0, HEAD_BYTES)):
        format = "stanford"
    elif format == "stanford" and content_of(file.read(0, HEAD_BYTES)):
        raise GloveError(f"{file} holds words, unlike Stanford's binary files. Leave --format out.")
    if not format and (named := format_of(file.name)) != "text":
        format = named
    if format == "stanford":
        return format, stanford.holds_counts(file)
    if format == "parquet":
        with file.reading() as path, reporting_damage(file):
            return format, "vector" not in pq.read_schema(path).names
    return format, format in get_args(CountsFormat)
