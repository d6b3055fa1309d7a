"""Finding a corpus's files. Spark's own listing passes over some without a word."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyspark.sql import SparkSession

from glove_spark.corpus.datasets import dataset_extras
from glove_spark.errors import GloveError
from glove_spark.location import LocalLocation, Location, PathLike, Status, is_delta_table
from glove_spark.progress import Progress
from glove_spark.storage.draft import CLAIM
from glove_spark.storage.manifest import DATA_FOLDER, MANIFEST
from glove_spark.storage.parquet_folder import MARK
from glove_spark.storage.paths import locate

# What Spark and Hadoop leave beside data that they write.
_BOOKKEEPING = re.compile(
    r"(.*/)?(_SUCCESS|_(started|committed)_\d+|_(common_)?metadata|\..*\.crc)"
)
# What systems keep for themselves, and the unfinished output of Spark jobs.
_HIDDEN = re.compile(r"/(\.|(_temporary|__MACOSX)/|(Thumbs\.db|desktop\.ini)$)")


class File(NamedTuple):
    location: Location
    status: Status
    is_named: bool = False
    """Whether the user gave its own path, and not a folder or a pattern."""
    format: str | None = None
    """What its first bytes show, if they were looked at."""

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
    found = {f.location.resolved().uri: f for path in paths for f in _find(spark, path, progress)}
    if not found:
        raise GloveError("The corpus is empty: it has no files. Give files that hold text.")
    for file, *_ in found.values():
        if isinstance(file, LocalLocation) and not file.is_file():
            raise _not_a_file(file)
    return [found[uri] for uri in sorted(found)]


def _not_a_file(path: Location) -> GloveError:
    return GloveError(
        f"{path} is a pipe, a device or a broken link, and a corpus must be files that can be read "
        "twice. Save its text to a file, or take it out."
    )


def _find(spark: SparkSession, path: PathLike, progress: Progress) -> Iterator[File]:
    given = locate(path, spark)
    matches = [given] if given.exists() else given.matches()
    if not matches:
        raise GloveError(f"{given} does not exist, and matches no file. Check the path.")
    embedded = {str(match.parent) for match in matches if match.name == MARK}
    if ours := {str(m) for m in matches if _is_in_a_result(m) or str(m.parent) in embedded}:
        progress.note(f"Left out this tool's own output, such as {min(ours)}")
    if matches[0] is not given:
        matches = _without_traps([m for m in matches if str(m) not in ours], given, progress)
    elif ours:
        return
    for match in matches:
        if match.is_file() and (status := match.status()):
            if match is given or not _BOOKKEEPING.fullmatch(match.name):
                yield File(match, status, is_named=match is given)
        elif isinstance(match, LocalLocation) and not match.path.is_dir():
            raise _not_a_file(match)
        else:
            yield from _files_below(match, progress)


def _is_in_a_result(match: Location) -> bool:
    if match.name == MANIFEST or match.name.startswith(".glove-spark-"):
        return True
    while DATA_FOLDER.search(match.uri):
        if DATA_FOLDER.fullmatch(match.name):
            return (match / CLAIM).exists()
        match = match.resolved().parent
    return False


def _without_traps(
    matches: list[Location], pattern: Location, progress: Progress
) -> list[Location]:
    """Keep a pattern from reaching what a folder's listing would leave out or refuse."""
    tables = {
        match.uri.rpartition("/")[0]: match for match in matches if match.name.endswith(".parquet")
    }
    for table in (match.parent for match in tables.values()):
        while "=" in table.name:  # The folder of a partition.
            table = table.parent
        if is_delta_table(table):
            raise _inside_delta(table)
    fixed = len(re.split(r"[*?\[{]", str(pattern))[0].rpartition("/")[0])  # The user's own choice.
    asked = _HIDDEN.search(f"/{str(pattern)[fixed:]}")
    kept = [match for match in matches if asked or not _HIDDEN.search(f"/{str(match)[fixed:]}")]
    if len(kept) < len(matches):
        progress.note(
            f"Left out {len(matches) - len(kept)} hidden or unfinished match(es) of {pattern}"
        )
    return kept


def _inside_delta(folder: Location) -> GloveError:
    return GloveError(
        f"{folder} holds a Delta table, whose files include deleted rows. Give that table's "
        "folder as the whole corpus."
    )


def _files_below(folder: Location, progress: Progress) -> Iterator[File]:
    files = {k: status for k, status in folder.files().items() if not _BOOKKEEPING.fullmatch(k)}
    claimed = tuple(name.removesuffix(CLAIM) for name in files if name.endswith(f"/{CLAIM}"))
    claimed += tuple(name.removesuffix(MARK) for name in files if f"/{name}".endswith(f"/{MARK}"))
    if ours := {n for n in files if n.startswith(claimed) or n.rpartition("/")[2] == MANIFEST}:
        progress.note(f"Left out this tool's own output in {folder}")
        files = {name: status for name, status in files.items() if name not in ours}
    if any("/_delta_log/" in f"/{name}" for name in files):
        raise _inside_delta(folder)
    if hidden := {name for name in files if _HIDDEN.search(f"/{name}")}:
        progress.note(f"Left out {len(hidden)} hidden file(s), such as {folder / min(hidden)}")
    if extras := dataset_extras(folder, files.keys()) - hidden:
        progress.note(
            f"Left out {len(extras)} file(s) that only describe a Hugging Face dataset, such as "
            f"{folder / min(extras)}"
        )
    left_out = hidden | extras
    return (File(folder / name, status) for name, status in files.items() if name not in left_out)
