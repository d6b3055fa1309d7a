"""The CRC-32 of whole files, which finds damage that keeps a file's size."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from glove_spark.location import Location
from glove_spark.spark.resources import is_local
from glove_spark.threads import map_ahead

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_BYTES_AT_ONCE = 1 << 20
_THREADS = 4


def crc32_of(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_BYTES_AT_ONCE):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def crc32_of_all(
    folder: Location, names: Sequence[str], spark: SparkSession | None = None
) -> dict[str, int]:
    """Read files below a folder: on the executors if `spark` has any, and otherwise here."""

    def read_here(name: str) -> int:
        with (folder / name).reading() as path:
            return crc32_of(path)

    if spark and names and not is_local(spark.sparkContext.master):
        files = spark.read.format("binaryFile").load([(folder / name).pattern for name in names])
        rows = files.selectExpr("path", "crc32(content)").collect()
        found = {base_name(path): checksum for path, checksum in rows}
        return {name: found[base_name(name)] for name in names}
    return dict(zip(names, map_ahead(read_here, names, _THREADS), strict=True))


def base_name(name: str) -> str:
    return name.rpartition("/")[2]
