"""NumPy files with a checksum, which the manifest keeps under ``checksums``."""

import zlib
from collections.abc import Mapping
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
        header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
        with (data / f"{name}.npy").writing() as path, path.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            checksum = 0
            for start in range(0, len(array), _ROWS_AT_ONCE):
                rows = np.ascontiguousarray(array[start : start + _ROWS_AT_ONCE]).data
                checksum = zlib.crc32(rows, checksum)
                file.write(rows)
        checksums[f"{name}.npy"] = checksum
    return checksums


def read_array(stored: Stored, name: str, *, mapped: bool) -> NDArray[Any]:
    """Read an array and check it. A mapped one is read-only."""
    location = stored.data / f"{name}.npy"
    with location.reading() as file, reporting_damage(location):
        array = np.asarray(np.load(file, mmap_mode="r" if mapped else None))
        expected = stored.manifest.get("checksums", {}).get(location.name)
        if expected is not None and zlib.crc32(array.data) != expected:
            raise ValueError("its checksum is wrong")
    return array
