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
    """Write ``NAME.npy`` for each array, and return the checksums."""
    return {f"{name}.npy": write_array(data / f"{name}.npy", one) for name, one in arrays.items()}


def write_array(file: Location, array: NDArray[Any], zero_columns: int = 0) -> int:
    """Write an array without copying it whole, with more columns if asked. Return its CRC-32."""
    groups = (array[at : at + _ROWS_AT_ONCE] for at in range(0, len(array), _ROWS_AT_ONCE))
    shape = array.shape
    if zero_columns:
        groups = (np.pad(rows, [(0, 0), (0, zero_columns)]) for rows in groups)
        shape = len(array), array.shape[1] + zero_columns
    with file.writing() as path:
        return write_rows(path, array.dtype, shape, groups)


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
            if rows.size and not rows.flat[0] and not rows.view(np.uint8).any():
                file.seek(rows.nbytes, io.SEEK_CUR)  # A hole takes no time, and no disk.
            else:
                file.write(rows.data)
        file.truncate()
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
