"""Adding up the rows of counts that hold a cell more than once, as they do after an append."""

import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from glove_spark.kernels.rows import Rows
from glove_spark.kernels.windows import Packed, make_window, pack, sum_packed
from glove_spark.settings import CountSettings
from glove_spark.storage.counts import Counts
from glove_spark.threads import in_groups

_BYTES_BEFORE_FOLDING = 256 << 20
_CELLS_A_BUCKET = 50_000_000


def as_parts(rows: Rows, unit: int, buckets: int) -> Iterator[tuple[int, Packed]]:
    """Turn stored rows back into whole units, by bucket."""
    packed = pack(rows._replace(counts=np.rint(rows.counts * unit).astype(np.int64)))
    owners, sizes = packed.words % buckets, np.diff(packed.offsets)
    for bucket in np.unique(owners).tolist():
        own = owners == bucket
        offsets = np.concatenate([[0], np.cumsum(sizes[own])])
        data = packed.data if own.all() else packed.data[np.repeat(own, sizes)]
        yield bucket, Packed(packed.words[own], offsets, data)


def sum_parts(parts: Iterable[Packed], words: int, unit: int) -> Iterator[Rows]:
    """Add up a bucket's parts, folding them together whenever they take much memory."""
    held: list[Packed] = []
    for fresh in in_groups(parts, lambda part: len(part.data), _BYTES_BEFORE_FOLDING):
        held = [pack(rows) for rows in sum_packed(held, words)] if held else []
        held += fresh
        fresh.clear()
    for rows in sum_packed(held, words) if held else ():
        yield rows._replace(counts=rows.counts / unit)


def summed_rows(counts: Counts) -> Iterator[Rows]:
    """Read counts in this process, with each cell once."""
    if counts.is_compact:
        yield from counts.rows()
        return
    settings = CountSettings(**counts.manifest["settings"])
    unit = make_window(settings, int(counts.vocabulary().frequencies.max())).unit
    buckets = math.ceil(counts.stored_pairs / _CELLS_A_BUCKET)
    with tempfile.TemporaryDirectory() as folder:
        for rows in counts.rows():
            for bucket, part in as_parts(rows, unit, buckets):
                with Path(folder, str(bucket)).open("ab") as file:
                    pickle.dump(part, file, pickle.HIGHEST_PROTOCOL)
        for spool in sorted(Path(folder).iterdir()):
            yield from sum_parts(_unspooled(spool), counts.words, unit)


def _unspooled(spool: Path) -> Iterator[Packed]:
    with spool.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def distinct_pairs(counts: Counts) -> int:
    return sum(rows.tally(counts.triangular)[0] for rows in summed_rows(counts))
