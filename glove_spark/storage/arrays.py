"""NumPy files, which are written without a copy of the array."""

import io
import mmap
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glove_spark.location import Location
from glove_spark.storage.stored import Stored, require_checksum

_ROWS_AT_ONCE = 4096


def write_arrays(data: Location, arrays: Mapping[str, NDArray[Any]]) -> dict[str, int]:
    """Write ``NAME.npy`` for each array without copying it whole, and return the checksums."""
    checksums = {}
    for name, array in arrays.items():
        groups = (array[at : at + _ROWS_AT_ONCE] for at in range(0, len(array), _ROWS_AT_ONCE))
        with (data / f"{name}.npy").writing() as path:
            checksums[f"{name}.npy"] = write_rows(path, array.dtype, array.shape, groups)
    return checksums


def write_rows(
    path: Path, dtype: np.dtype[Any], shape: tuple[int, ...], groups: Iterable[NDArray[Any]]
) -> int:
    """Write a NumPy file from groups of its rows, and return its CRC-32."""
    layout = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header := io.BytesIO(), layout)
    checksum = zlib.crc32(header.getvalue())
    with path.open("wb") as file:
        file.write(header.getvalue())
        for rows in map(np.ascontiguousarray, groups):
            checksum = zlib.crc32(rows.data, checksum)
            file.write(rows.data)
    return checksum


def read_array(stored: Stored[Any], name: str, *, mapped: bool) -> NDArray[Any]:
    """Read an array and check it. A mapped one is read-only."""
    with stored.reading(file := f"{name}.npy") as path:
        array = np.asarray(np.load(path, mmap_mode="r" if mapped else None))
        if "checksums" in stored.manifest:
            require_checksum(stored.manifest["checksums"], file, zlib.crc32(array.data))
    return array


def drop_pages(array: NDArray[Any]) -> None:
    """Take what has been read of a mapped array off this process's memory. It stays readable."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and memoryview(owner).readonly:
        owner.madvise(mmap.MADV_DONTNEED)
