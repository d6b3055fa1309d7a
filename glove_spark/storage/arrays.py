"""NumPy files with a checksum, which the manifest keeps under ``checksums``."""

import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glove_spark.errors import reporting_damage
from glove_spark.storage.location import Location
from glove_spark.storage.manifest import Stored

_ROWS_AT_ONCE = 4096


def write_arrays(data: Location, arrays: Mapping[str, NDArray[Any]]) -> dict[str, int]:
    """Write ``NAME.npy`` for each array without copying it whole, and return the checksums."""
    checksums = {}
    for name, array in arrays.items():
        blocks = (array[at : at + _ROWS_AT_ONCE] for at in range(0, len(array), _ROWS_AT_ONCE))
        with (data / f"{name}.npy").writing() as path:
            checksums[f"{name}.npy"] = write_rows(path, array.dtype, array.shape, blocks)
    return checksums


def write_rows(
    path: Path, dtype: np.dtype[Any], shape: tuple[int, ...], blocks: Iterable[NDArray[Any]]
) -> int:
    """Write a NumPy file from blocks of its rows, and return their CRC-32."""
    header, checksum = {"descr": dtype.str, "fortran_order": False, "shape": shape}, 0
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for rows in map(np.ascontiguousarray, blocks):
            checksum = zlib.crc32(rows.data, checksum)
            file.write(rows.data)
    return checksum


def read_array(stored: Stored, name: str, *, mapped: bool) -> NDArray[Any]:
    """Read an array and check it. A mapped one is read-only."""
    location = stored.data / f"{name}.npy"
    with location.reading() as file, reporting_damage(location):
        array = np.asarray(np.load(file, mmap_mode="r" if mapped else None))
        expected = stored.manifest.get("checksums", {}).get(location.name)
        if expected is not None and zlib.crc32(array.data) != expected:
            raise ValueError("its checksum is wrong")
    return array
