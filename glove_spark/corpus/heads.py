"""What the first bytes of a corpus's files show: our own output, and hard-wrapped prose."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq

from glove_spark.corpus.files import File
from glove_spark.corpus.input_file import InputFile, Tally
from glove_spark.corpus.lines import read_buffers
from glove_spark.file_types import format_of
from glove_spark.progress import Progress
from glove_spark.settings import CountSettings
from glove_spark.threads import map_ahead

_HEAD_BYTES = 16 << 10
_THREADS = 16
_MOST_CHECKED_FOR_WRAPPING = 100

_WORD2VEC_HEADER = re.compile(rb"\A\d+ \d+\n")
_VECTOR = re.compile(rb"[^ ]+(?: -?\d+(?:\.\d+)?(?:e[-+]?\d+)?)+\s*")
_BINARY = re.compile(rb"[\x00-\x08]")
_FRACTION = re.compile(rb"\.\d{4}")


def screen_files(files: list[File], settings: CountSettings, progress: Progress) -> list[File]:
    """Leave out reports and files of vectors, and point out hard-wrapped prose."""
    names = {file.location.uri for file in files}
    checked = set(files[:: len(files) // _MOST_CHECKED_FOR_WRAPPING + 1])

    def look(file: File) -> tuple[bool, bool]:
        kind = settings.input_format or format_of(str(file.location))
        if kind == "parquet":
            return not settings.text_column and _is_table_of_vectors(file), False
        head = read_head(file, settings, _HEAD_BYTES) if kind == "text" else b""
        if _is_ours(file, head, names) and not (file.is_named and settings.input_format):
            return True, False
        by_line = settings.document == "line" and file in checked
        return False, by_line and _is_wrapped(head.decode(settings.encoding, "replace"))

    is_remote = bool(files) and not files[0].location.uri.startswith("file:")
    looks = map_ahead(look, files, _THREADS) if is_remote else map(look, files)
    found = dict(zip(files, looks, strict=True))
    if wrapped := [file for file, (_, is_wrapped) in found.items() if is_wrapped]:
        progress.note(
            f"{wrapped[0].location} looks hard-wrapped. Each line counts as a document, which "
            "loses the pairs across line ends. Add --document paragraph or --document file"
        )
    ours = {file.location.uri for file, (is_ours, _) in found.items() if is_ours}
    word_lists = {f"{uri}.vocab.txt" for uri in ours}
    word_lists |= {f"{uri.rpartition('/')[0]}/vocab.txt" for uri in ours if uri.endswith(".bin")}
    if left_out := ours | word_lists & names:
        progress.note(
            f"Left out {len(left_out):,} report(s) or file(s) of vectors or counts, such as "
            f"{min(ours).removeprefix('file://')}"
        )
    return [file for file in files if file.location.uri not in left_out]


def read_head(file: File, settings: CountSettings, size: int) -> bytes:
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


def _is_table_of_vectors(file: File) -> bool:
    footer = file.location.read(max(0, file.status.size - 4 * _HEAD_BYTES), 4 * _HEAD_BYTES)
    with suppress(OSError, pa.ArrowInvalid):  # Its footer is longer, or its reader will object.
        return bool(pq.read_schema(pa.BufferReader(footer)).names == ["word", "vector"])
    return False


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
