"""Sharing local files evenly among tasks, which then read them without the JVM."""

import heapq
import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from glove_spark.file_types import compression_of

MOST_A_TASK, _LEAST_A_TASK = 128 << 20, 1 << 20
_COST_OF_OPENING = 4 << 10
_COMPRESSION = 3


class Split(NamedTuple):
    """A file, or a part of one."""

    path: str
    format: str
    size: int
    boundary: re.Pattern[bytes] | None
    """What ends a document, if the file can be cut there."""
    part: range | None = None
    """Bytes that are whole documents, or the row groups of a Parquet file."""

    @property
    def work(self) -> int:
        return text_size(self.path, self.format, self.size) + _COST_OF_OPENING


def text_size(name: str, format: str | None, size: int) -> int:
    """Guess the bytes of text in a file."""
    return size * (_COMPRESSION if format == "parquet" or compression_of(name) else 1)


def share_out(files: Sequence[Split], slots: int) -> list[list[Split]]:
    """Return each task's splits. Tasks come in whole waves, and none is empty."""
    work = sum(file.work for file in files)
    tasks = min(math.ceil(work / MOST_A_TASK / slots) * slots, math.ceil(work / _LEAST_A_TASK))
    # Several splits to a task, so that files of any size can be packed evenly.
    cut = (_cut(file, round(file.work * 4 * tasks / work)) or [file] for file in files)
    splits = [part for parts in cut for part in parts]
    shares: list[tuple[int, int, list[Split]]] = [(0, number, []) for number in range(tasks)]
    for split in sorted(splits, key=lambda split: -split.work):
        load, number, own = shares[0]
        own.append(split)
        heapq.heapreplace(shares, (load + split.work, number, own))
    return [own for _, _, own in sorted(shares, reverse=True) if own]


def _cut(file: Split, parts: int) -> list[Split]:
    if parts > 1 and file.format == "parquet":
        try:
            groups = pq.read_metadata(file.path).num_row_groups
        except (OSError, pa.ArrowInvalid):  # The task that reads it will say what is wrong.
            return [file]
        cuts = sorted({groups * k // parts for k in range(parts + 1)})
        return [
            file._replace(size=file.size * (stop - start) // groups, part=range(start, stop))
            for start, stop in pairwise(cuts)
        ]
    if parts > 1 and file.boundary and not compression_of(file.path):
        cuts = sorted({0, *_document_starts(file, parts), file.size})
        return [file._replace(size=b - a, part=range(a, b)) for a, b in pairwise(cuts)]
    return [file]


def _document_starts(file: Split, parts: int) -> Iterator[int]:
    """Find a document's start soon after each cut. A very long document stays whole."""
    assert file.boundary
    with Path(file.path).open("rb") as stream:
        for part in range(1, parts):
            start = stream.seek(file.size * part // parts)
            if found := file.boundary.search(stream.read(_LEAST_A_TASK)):
                yield min(start + found.end(), file.size)
