"""Finding a corpus's files. Spark's own listing passes over some without a word."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyspark.sql import SparkSession

from glove_spark.errors import GloveError
from glove_spark.progress import Progress
from glove_spark.storage.location import LocalLocation, Location, PathLike, Status, locate
from glove_spark.storage.manifest import MANIFEST
from glove_spark.storage.run import TEXT, has_own_text

# What Spark and Hadoop leave beside data that they write.
_BOOKKEEPING = re.compile(
    r"(.*/)?(_SUCCESS|_(started|committed)_\d+|_(common_)?metadata|\..*\.crc)"
)
# What systems keep for themselves, and the unfinished output of Spark jobs.
_HIDDEN = re.compile(r"/(\.|(_temporary|__MACOSX)/|(Thumbs\.db|desktop\.ini)$)")


class File(NamedTuple):
    location: Location
    status: Status

    @property
    def is_visible(self) -> bool:
        """Whether Spark's readers would read it."""
        return not re.search(r"^[_.]|:|\._COPYING_$", self.location.name)


def require_visible(files: Sequence[File]) -> None:
    for file in files:
        if not file.is_visible:
            raise GloveError(
                f"Spark cannot read {file.location}: its name starts with '_' or '.', or has a "
                "':'. Rename it, or move it away."
            )


def find_files(spark: SparkSession, paths: Sequence[PathLike], progress: Progress) -> list[File]:
    """List files in a fixed order. One that two paths reach counts once."""
    found = {_identity(f.location): f for path in paths for f in _find(spark, path, progress)}
    if not found:
        raise GloveError("The corpus is empty: it has no files. Give files that hold text.")
    return [found[identity] for identity in sorted(found)]


def _identity(file: Location) -> str:
    return str(file.path.resolve()) if isinstance(file, LocalLocation) else file.uri


def _find(spark: SparkSession, path: PathLike, progress: Progress) -> Iterator[File]:
    given = locate(path, spark)
    matches = [given] if given.exists() else given.matches()
    if not matches:
        raise GloveError(f"{given} does not exist, and matches no file. Check the path.")
    for match in matches:
        status = match.status() if match.is_file() else None
        for file in [File(match, status)] if status else _files_below(match, progress):
            name, is_given = file.location.name, file.location is given
            if not is_given and name == TEXT and has_own_text(file.location.parent):
                progress.note(f"Left out {file.location}, which this tool wrote")
            elif is_given or not _BOOKKEEPING.fullmatch(name):
                yield file


def _files_below(folder: Location, progress: Progress) -> Iterator[File]:
    files = {k: status for k, status in folder.files().items() if not _BOOKKEEPING.fullmatch(k)}
    if results := [name for name in files if name.rpartition("/")[2] == MANIFEST]:
        raise GloveError(
            f"The corpus folder holds this tool's own output ({folder / results[0]}), which would "
            "be counted as text. Move it, or name the files with a pattern such as '*.txt'."
        )
    if any("/_delta_log/" in f"/{name}" for name in files):
        raise GloveError(
            f"{folder} holds a Delta table, whose files include deleted rows. Give that table's "
            "folder as the whole corpus."
        )
    if hidden := {name for name in files if _HIDDEN.search(f"/{name}")}:
        progress.note(f"Left out {len(hidden)} hidden file(s), such as {folder / min(hidden)}")
    return (File(folder / name, status) for name, status in files.items() if name not in hidden)
