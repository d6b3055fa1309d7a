"""What a file's name says of its content."""

import re

from glove_spark.errors import GloveError

CORPUS_FORMATS = {
    "text": ("text", ""),
    "jsonl": ("jsonl", "json jsonl ndjson"),
    "csv": ("delimited", "csv"),
    "tsv": ("delimited", "tsv tab"),
    "parquet": ("parquet", "parquet pq"),
    "arrow": ("arrow", "arrow feather"),
    "wet": ("wet", "wet warc"),
    "wikiextractor": ("wikiextractor", ""),
}
"""For each --input-format, its module in `corpus.formats`, and the suffixes that choose it."""

COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd", "zstd": "zstd"}
_UNREAD = re.compile("zip|tar|tgz|7z|rar|xz|lz4|xlsx?|docx?|pdf|avro|orc|wat")


def compression_of(name: str) -> str | None:
    """Return the codec, as Arrow names it."""
    return COMPRESSIONS.get(_suffixes(name)[-1])


def suffix_of(name: str) -> str:
    """Return the last suffix before that of any compression."""
    return _suffixes(name)[-2 if compression_of(name) else -1]


def format_of(name: str) -> str:
    """Name the format of a file of a corpus. An unknown suffix means text."""
    if _UNREAD.fullmatch(suffix := suffix_of(name)):
        raise GloveError(
            f"{name} is a .{suffix} file, which is not read. Unpack or convert it to text, JSON "
            "Lines, CSV, TSV or Parquet (plain, gzip, bzip2 or zstd), or take it out."
        )
    named = (key for key, (_, suffixes) in CORPUS_FORMATS.items() if suffix in suffixes.split())
    return next(named, "text")


def _suffixes(name: str) -> list[str]:
    """Leave out numbers, as rotated logs and split files have."""
    parts = name.rpartition("/")[2].lower().split(".")[1:]
    return ["", "", *(part for part in parts if not part.isdecimal())]
