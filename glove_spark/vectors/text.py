"""Vectors as text: a word and its numbers on each line."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from glove_spark.arrays import Floats, as_lists
from glove_spark.errors import GloveError
from glove_spark.location import Location
from glove_spark.progress import Progress
from glove_spark.settings import VectorFormat
from glove_spark.threads import map_ahead

HEADER = re.compile(rb"[\r\n]*(\d{1,12})[ \t]+([1-9]\d{0,5})[ \t]*(?:\r\n?|\n|\Z)")
"""Matches word2vec's first line: the counts of words and of dimensions."""

_NUMBER = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_BUFFER_BYTES = 4 << 20


def write_text(file: Path, groups: Iterable[tuple[pa.Array, Floats]], header: bytes = b"") -> None:
    """Write words and their vectors, with just enough digits to read back the same float32."""

    def render(group: tuple[pa.Array, Floats]) -> pa.Buffer:
        words, vectors = group
        numbers = pc.binary_join(as_lists(vectors).cast(pa.list_(pa.string())), " ")
        lines = pc.binary_join_element_wise(words, " ", numbers, "\n", "")
        return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()

    with file.open("wb") as out:
        out.write(header)
        out.writelines(map_ahead(render, groups, pa.cpu_count()))


def read_text(
    file: Location, stream: io.BufferedReader, format: VectorFormat | None, progress: Progress
) -> tuple[list[bytes], Floats]:
    """Read GloVe's text format, or word2vec's, which starts with a line of two counts."""
    if stream.peek().startswith(BOM_UTF8):
        stream.read(len(BOM_UTF8))
    header = _header(file, stream.peek(), format)
    skipped = stream.read(header.end() if header else 0)
    sample = first_lines(stream.peek()) or [b""]
    has_tabs = all(re.search(rb"\t[-+]?\.?\d", line) for line in sample)
    dim = int(header[2]) if header else _count_numbers(sample[0])
    ends_in_newline = True

    def buffers() -> Iterator[tuple[int, bytes]]:
        nonlocal ends_in_newline
        line = 1 + skipped.count(b"\n")
        while buffer := stream.read(_BUFFER_BYTES) + stream.readline():
            yield line, buffer.replace(b"\t", b" ") if has_tabs else buffer
            line += int(np.count_nonzero(np.frombuffer(buffer, np.uint8) == ord("\n")))
            ends_in_newline = buffer.endswith(b"\n")

    def parse(numbered: tuple[int, bytes]) -> tuple[list[bytes], Floats]:
        try:
            return _parse_regular(numbered[1], dim)
        except pa.ArrowException:
            return _parse_by_line(file, *numbered, dim)

    words, numbers = [], bytearray()  # It grows in place, where joining arrays would copy them.
    for buffer_words, rows in map_ahead(parse, buffers(), pa.cpu_count()):
        words += buffer_words
        numbers += rows.tobytes()
    uncounted = int(words[-1:] == [b"<unk>"])  # Stanford's header leaves that row out.
    if header and (extra := len(words) - int(header[1])) not in (0, uncounted):
        problem = f"{file} has {len(words):,} words, but its first line says {int(header[1]):,}"
        if extra < 0 and not ends_in_newline:
            raise GloveError(
                f"{problem}, and its last line has no end. If it is cut short, fetch it again. "
                "Otherwise correct the first line."
            )
        if format != "word2vec":
            raise GloveError(
                f"{problem}. If the file is whole, correct that line, or use `glove-spark import "
                "--format word2vec`."
            )
        progress.note(problem)
    return words, np.frombuffer(numbers, np.float32).reshape(-1, dim)


def first_lines(head: bytes) -> list[bytes]:
    return [line for line in head.splitlines() if line.strip()][:20]


def _header(file: Location, head: bytes, format: VectorFormat | None) -> re.Match[bytes] | None:
    """Find the line of two counts, which can also be a word such as 1999 with one dimension."""
    header = HEADER.match(head)
    if format == "word2vec" and not header:
        raise GloveError(f"{file} does not start with a line of two counts. Use --format glove.")
    if not header or format == "glove":
        return None
    if format:
        return header
    if int(header[2]) == 1:
        raise GloveError(
            f"The first line of {file} may be two counts, or a word with one dimension. Use "
            "`glove-spark import` with --format word2vec for counts, or --format glove for a word."
        )
    return None if set(map(_count_numbers, first_lines(head[header.end() :]))) == {1} else header


def _count_numbers(line: bytes) -> int:
    """Count the numbers that end a line, or else give 1. Its first field is always the word's."""
    fields = re.split(rb"[ \t]+", line.rstrip())[1:]
    return len(list(takewhile(_NUMBER.fullmatch, reversed(fields)))) or 1


def _parse_regular(buffer: bytes, dim: int) -> tuple[list[bytes], Floats]:
    """Parse lines that all have the same count of single spaces. Arrow raises on any others."""
    padding = [pa.null()] * buffer[-3:].rstrip(b"\r\n").endswith(b" ")  # As word2vec ends lines.
    types = {str(n): kind for n, kind in enumerate([pa.binary(), *[pa.float32()] * dim, *padding])}
    table = csv.read_csv(
        pa.BufferReader(buffer),
        csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(buffer) + 1),
        csv.ParseOptions(delimiter=" ", quote_char=False),
        csv.ConvertOptions(column_types=types, null_values=[""]),
    )
    # Unlike a column's to_numpy, a tensor's does not import pandas.
    rows = [part.to_tensor().to_numpy() for part in table.select(range(1, dim + 1)).to_batches()]
    return table[0].to_pylist(), np.concatenate(rows or [np.empty((0, dim), np.float32)])


def _parse_by_line(
    file: Location, first_line: int, buffer: bytes, dim: int
) -> tuple[list[bytes], Floats]:
    """Take the numbers from the right of each line, so that its word may hold spaces."""
    layout = re.compile(rb"(.*?)((?: +[^ ]+){%d})\s*" % dim)
    words, rows = [], []
    for number, line in enumerate(buffer.splitlines(), first_line):
        if not line.strip():
            continue
        try:
            if not (parts := layout.fullmatch(line)) or _holds_numbers(parts[1].strip(), dim):
                raise ValueError(line)
            with np.errstate(over="ignore"):
                rows.append(np.array(parts[2].split(), np.float32).reshape(dim))
            words.append(parts[1].strip(b" "))
        except ValueError:
            raise GloveError(
                f"{file}, line {number}: expected a word and {dim} number(s), as the first line "
                f"implies, not {line.decode(errors='replace')[:60]!r}. Correct or delete the line. "
                "If a word ends in a space and a number, join them with '_'."
            ) from None
    return words, np.array(rows, np.float32)


def _holds_numbers(word: bytes, dim: int) -> bool:
    """Whether this may be the start of a line with too many numbers, or of two lines joined."""
    _, space, last = word.rpartition(b" ")
    return bool(space and _NUMBER.fullmatch(last)) or len(re.findall(rb" -?\.?\d", word)) >= dim
