"""What the first bytes of a corpus's files show: their format, our output, and wrapped prose."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from glove_spark.corpus.files import File
from glove_spark.corpus.formats import format_starting
from glove_spark.corpus.input_file import InputFile, Tally
from glove_spark.corpus.lines import read_buffers
from glove_spark.file_types import compression_of, format_of
from glove_spark.progress import Progress
from glove_spark.settings import CorpusSettings
from glove_spark.threads import map_ahead

_HEAD_BYTES = 16 << 10
_BLOCK_BYTES = 1 << 20
_THREADS = 16
_MOST_CHECKED_FOR_WRAPPING = 100

_WORD2VEC_HEADER = re.compile(rb"\A\d+ \d+\n")
_VECTOR = re.compile(rb"[^ ]+(?: -?\d+(?:\.\d+)?(?:e[-+]?\d+)?)+\s*")
_BINARY = re.compile(rb"[\x00-\x08]")
_FRACTION = re.compile(rb"\.\d{4}")


class _Look(NamedTuple):
    format: str
    is_ours: bool = False
    is_wrapped: bool = False


def screen_files(files: list[File], settings: CorpusSettings, progress: Progress) -> list[File]:
    """Tell formats, leave out reports and files of vectors, and point out hard-wrapped prose."""
    names = {file.location.uri for file in files}
    checked = set(files[:: len(files) // _MOST_CHECKED_FOR_WRAPPING + 1])

    # These give nothing before a whole block, which is slow, so one file speaks for its like.
    packed = {
        _kin(file): file for file in files if compression_of(file.location.name) in ("bz2", "zstd")
    }

    @cache
    def packed_format(kin: str) -> str:
        return format_starting(read_head(packed[kin], settings, _BLOCK_BYTES))

    def look(file: File) -> _Look:
        kind = settings.input_format or format_of(str(file.location))
        if kind == "parquet":
            return _Look(kind, is_ours=not settings.text_column and _is_table_of_vectors(file))
        head = read_head(file, settings, _HEAD_BYTES) if kind == "text" else b""
        if _is_ours(file, head, names) and not (file.is_named and settings.input_format):
            return _Look(kind, is_ours=True)
        if kind == "text" and not settings.input_format:
            is_packed = not head and _kin(file) in packed
            kind = packed_format(_kin(file)) if is_packed else format_starting(head)
        by_line = kind == "text" and settings.document == "line" and file in checked
        return _Look(
            kind, is_wrapped=by_line and _is_wrapped(head.decode(settings.encoding, "replace"))
        )

    is_remote = bool(files) and not files[0].location.uri.startswith("file:")
    looks = map_ahead(look, files, _THREADS) if is_remote else map(look, files)
    found = dict(zip(files, looks, strict=True))
    if wrapped := [file for file in files if found[file].is_wrapped]:
        progress.note(
            f"{wrapped[0].location} looks hard-wrapped. Each line counts as a document, which "
            "loses the pairs across line ends. Add --document paragraph or --document file"
        )
    ours = {file.location.uri for file in files if found[file].is_ours}
    word_lists = {f"{uri}.vocab.txt" for uri in ours}
    word_lists |= {f"{uri.rpartition('/')[0]}/vocab.txt" for uri in ours if uri.endswith(".bin")}
    if left_out := ours | word_lists & names:
        progress.note(
            f"Left out {len(left_out):,} report(s) or file(s) of vectors or counts, such as "
            f"{min(ours).removeprefix('file://')}"
        )
    kept = (file for file in files if file.location.uri not in left_out)
    return [file._replace(format=found[file].format) for file in kept]


def _kin(file: File) -> str:
    """Name a file without its numbers, and without its folder if that is WikiExtractor's."""
    return re.sub(r"\d+|/[A-Z]{2}(?=/wiki_)", "", file.location.uri)


def read_head(file: File, settings: CorpusSettings, size: int) -> bytes:
    """Return as much as the first `size` bytes of a file decompress to."""
    lenient = InputFile(str(file.location), replace(settings, skip_bad_records=True), Tally())
    return b"".join(read_buffers(pa.BufferReader(file.location.read(0, size)), lenient, 4 * size))


def _is_ours(file: File, head: bytes, names: set[str]) -> bool:
    if head.startswith(b"<!doctype html>"):
        return b"<title>glove-spark report</title>" in head
    if _BINARY.search(head):
        has_words = f"{file.location.uri}.vocab.txt" in names or _WORD2VEC_HEADER.match(head)
        return bool(has_words or file.location.name == "cooccurrence.bin")
    text = _WORD2VEC_HEADER.sub(b"", head)
    text = text.rpartition(b"\n" if b"\n" in text else b" ")[0]  # The rest may be cut short.
    is_numbers = all(map(_VECTOR.fullmatch, text.split(b"\n")))
    return is_numbers and 2 * len(_FRACTION.findall(text)) > text.count(b" ")


def parquet_schema(file: File) -> pa.Schema:
    """Return an empty one if the footer is very long, or is broken, which its reader will say."""
    footer = file.location.read(max(0, file.status.size - 4 * _HEAD_BYTES), 4 * _HEAD_BYTES)
    with suppress(OSError, pa.ArrowInvalid):
        return pq.read_schema(pa.BufferReader(footer))
    return pa.schema([])


def _is_table_of_vectors(file: File) -> bool:
    return bool(parquet_schema(file).names == ["word", "vector"])


def _is_wrapped(text: str) -> bool:
    """Say whether most lines end because the next word would not have fitted."""
    lines = [line.rstrip() for line in text.splitlines()[:-1]]
    lengths = sorted(len(line) for line in lines if line)
    if len(lengths) < 8 or not 30 <= (width := lengths[len(lengths) * 9 // 10]) <= 160:
        return False
    full = [
        len(line.split())
        for line, following in pairwise(lines)
        if following
        and 0.95 * width < len(line) + 1 + len(following.split()[0])
        and len(line) <= width
    ]
    return 2 * len(full) > len(lengths) and len(set(full)) > 1
