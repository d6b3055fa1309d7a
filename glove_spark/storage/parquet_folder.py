"""A plain folder of Parquet files that Spark writes, and that any tool can read.

Spark's own overwrite would delete whatever the folder held, before the work has succeeded.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from glove_spark.errors import GloveError
from glove_spark.location import Location

MARK, _SUCCESS = "_glove-spark-embed", "_SUCCESS"
_OURS = re.compile(rf"_temporary/.*|\.?({MARK}|{_SUCCESS}|part-\d+-.*\.parquet)(\.crc)?")


@contextmanager
def replacing_parts(folder: Location, overwrite: bool) -> Iterator[Location]:
    """Let the caller append to a folder, and then delete its earlier files.

    It has ``_SUCCESS`` only when it is whole. If the caller fails, the earlier files stay.
    """
    if folder.is_file():
        raise GloveError(f"{folder} is a file, but the output is a folder. Choose another --out.")
    earlier = set(folder.files())
    if earlier and MARK not in earlier:
        raise GloveError(
            f"{folder} holds other files, which are not replaced. Choose another --out."
        )
    if any(name.startswith("part-") for name in earlier) and not overwrite:
        raise GloveError(f"{folder} already exists. Choose another --out, or add --overwrite.")
    with folder.removed_on_failure():
        _remove(folder, {name for name in earlier if name.startswith("_temporary/")})
        (folder / MARK).touch()
        (folder / _SUCCESS).remove()
        try:
            yield folder
        except BaseException:
            _remove(folder, folder.files().keys() - earlier)
            if _SUCCESS in earlier:
                (folder / _SUCCESS).touch()
            raise
    (folder / _SUCCESS).remove()
    _remove(folder, {name for name in earlier if "part-" in name})
    (folder / _SUCCESS).touch()


def _remove(folder: Location, names: set[str]) -> None:
    for name in filter(_OURS.fullmatch, names):
        (folder / name).remove()
        while name := name.rpartition("/")[0]:
            (folder / name).remove()  # If that has left it empty.
