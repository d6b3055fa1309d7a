"""What a file's name says of its content, and which column of a table holds the text."""

import re
from collections.abc import Collection, Sequence

from glove_spark.errors import GloveError
from glove_spark.settings import InputFormat

_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd", "zstd": "zstd"}
_FORMATS: dict[str, InputFormat] = {
    "json": "jsonl",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "csv": "csv",
    "tsv": "tsv",
    "tab": "tsv",
    "parquet": "parquet",
    "pq": "parquet",
}
_UNREAD = re.compile("zip|tar|tgz|7z|rar|xz|lz4|xlsx?|docx?|pdf|avro|orc|arrow|feather")
_MOST_LISTED = 30


def compression_of(name: str) -> str | None:
    """Return the codec, as Arrow names it."""
    return _COMPRESSIONS.get(_suffixes(name)[-1])


def format_of(name: str) -> InputFormat:
    """Go by the last suffix before that of any compression. An unknown one means text."""
    suffix = _suffixes(name)[-2 if compression_of(name) else -1]
    if _UNREAD.fullmatch(suffix):
        raise GloveError(
            f"{name} is a .{suffix} file, which is not read. Unpack or convert it to text, JSON "
            "Lines, CSV, TSV or Parquet (plain, gzip, bzip2 or zstd), or take it out."
        )
    return _FORMATS.get(suffix, "text")


def _suffixes(name: str) -> list[str]:
    """Leave out numbers, as rotated logs and split files have."""
    parts = name.rpartition("/")[2].lower().split(".")[1:]
    return ["", "", *(part for part in parts if not part.isdecimal())]


def choose_column(
    columns: Sequence[str], textual: Collection[str], given: str | None, source: str
) -> str:
    """Take the column that was given, or else the one named ``text``, or the only one of text."""
    wanted = given or "text"
    named = [name for name in columns if name == wanted] or [
        name for name in columns if name.strip().casefold() == wanted.strip().casefold()
    ]
    if len(chosen := named or ([] if given else list(textual))) == 1:
        return chosen[0]
    listed = ", ".join(repr(name[:40]) for name in columns[:_MOST_LISTED]) or "none"
    problem = f"no single column {given!r}" if given else "no obvious column of text"
    raise GloveError(
        f"{source} has {problem}. Its columns are {listed}. Pick one with --text-column."
    )
