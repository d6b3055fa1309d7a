"""Opening a file that may be compressed, or inside a zip archive."""

import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from glove_spark.errors import GloveError
from glove_spark.file_types import compression_of
from glove_spark.location import Location

HEAD_BYTES = 1 << 20
"""How much of a file's start `peek` shows."""

_ACCOMPANYING = re.compile(r"(^|/)(__MACOSX/|\.[^/]|(readme|licen[cs]e|vocab)[^/]*$)", re.I)


def find_archive(file: Location) -> tuple[Location, str] | None:
    """Split a path such as ``a.zip/v.txt`` into the archive and the member, which may be ''."""
    if not (split := re.fullmatch(r"(.*\.zip)(?:/(.*))?", str(file), re.IGNORECASE)):
        return None
    for _ in split[2].split("/") if split[2] else ():
        file = file.parent
    return (file, split[2] or "") if file.is_file() else None


@contextmanager
def unpacking(file: Location, is_wanted: Callable[[bytes], bool]) -> Iterator[io.BufferedReader]:
    """Open a file, the member that its path names, or the only member whose start is wanted."""
    archive, member = find_archive(file) or (None, "")
    if archive is None:
        with file.reading() as path, _decompressed(path, file.name) as stream:
            yield stream
        return
    try:
        with archive.reading() as path, ZipFile(path) as zipped:
            if member not in zipped.namelist():
                names = [name for name in zipped.namelist() if not _ACCOMPANYING.search(name)]
                wanted = [n for n in names if is_wanted(_decompressed(zipped.open(n), n).peek())]
                if not wanted:
                    raise GloveError(
                        f"{archive} has no GloVe or word2vec file among {names[:20]}. Unpack it "
                        "to import another format."
                    )
                if member or len(wanted) > 1:
                    raise GloveError(
                        f"{archive} holds {wanted[:20]}. Name one of them, as in "
                        f"{archive / wanted[0]}."
                    )
                (member,) = wanted
            with _decompressed(zipped.open(member), member) as stream:
                yield stream
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # The last is encryption.
        raise GloveError(
            f"Cannot unzip {archive} ({error}). Fetch it again, or unpack it with another tool."
        ) from error


def _decompressed(source: object, name: str) -> io.BufferedReader:
    return io.BufferedReader(pa.input_stream(source, compression_of(name) or "detect"), HEAD_BYTES)
