"""Adding up the rows of counts that hold a cell more than once, as they do after an append."""

import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from glove_spark.counting.windows import Packed, make_window, merge, pack
from glove_spark.settings import CountSettings
from glove_spark.storage.counts import Counts, Rows
from glove_spark.threads import in_groups

_BYTES_BEFORE_FOLDING = 256 << 20
_CELLS_A_BLOCK = 50_000_000


def as_parts(rows: Rows, unit: int, blocks: int) -> Iterator[tuple[int, Packed]]:
    """Turn stored rows back into whole units, by block."""
    packed = pack(rows._replace(counts=np.rint(rows.counts * unit).astype(np.int64)))
    owners, sizes = packed.words % blocks, np.diff(packed.offsets)
    for block in np.unique(owners).tolist():
        own = owners == block
        offsets = np.concatenate([[0], np.cumsum(sizes[own])])
        data = packed.data if own.all() else packed.data[np.repeat(own, sizes)]
        yield block, Packed(packed.words[own], offsets, data)


def merge_parts(parts: Iterable[Packed], words: int, unit: int) -> Iterator[Rows]:
    """Add up a block's parts, folding them together whenever they take much memory."""
    held: list[Packed] = []
    for fresh in in_groups(parts, lambda part: len(part.data), _BYTES_BEFORE_FOLDING):
        held = [pack(rows) for rows in merge(held, words)] if held else []
        held += fresh
        fresh.clear()
    for rows in merge(held, words) if held else ():
        yield rows._replace(counts=rows.counts / unit)


def merged_rows(counts: Counts) -> Iterator[Rows]:
    """Read counts in this process, with each cell once."""
    if counts.is_merged:
        yield from counts.rows()
        return
    settings = CountSettings(**counts.manifest["settings"])
    unit = make_window(settings, int(counts.vocabulary().frequencies.max())).unit
    blocks = math.ceil(counts.stored_pairs / _CELLS_A_BLOCK)
    with tempfile.TemporaryDirectory() as folder:
        for rows in counts.rows():
            for block, part in as_parts(rows, unit, blocks):
                with Path(folder, str(block)).open("ab") as file:
                    pickle.dump(part, file, pickle.HIGHEST_PROTOCOL)
        for spool in sorted(Path(folder).iterdir()):
            yield from merge_parts(_unspooled(spool), counts.words, unit)


def _unspooled(spool: Path) -> Iterator[Packed]:
    with spool.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def distinct_pairs(counts: Counts) -> int:
    return sum(rows.tally(counts.triangular)[0] for rows in merged_rows(counts))
