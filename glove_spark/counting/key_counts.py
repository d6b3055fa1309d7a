"""Counting keys across a cluster: each task sums its own, and a shuffle brings those together."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Records
from glove_spark.counting.buckets import addressed, dealt, received
from glove_spark.kernels.key_counter import KeyCounter

KEYS_A_BUCKET = 5_000_000
"""As many as a table of 200 MB holds."""


def count_and_deal(keys: Iterable[Records], buckets: int) -> Iterator[pa.RecordBatch]:
    """Turn entries into rows of `PARTS_SCHEMA`."""

    def flush() -> Iterator[pa.RecordBatch]:
        found = counter.take_all()
        owners = (found["first"] + np.uint64(3) * found["second"]) >> np.uint64(32)
        return addressed(((n, found.take(own)) for n, own in dealt(owners, buckets)), buckets)

    counter = KeyCounter()
    for more in keys:
        if len(counter) + len(more) > KEYS_A_BUCKET:
            yield from flush()
        counter.add(more)
    yield from flush()


def add_up(record_batches: Iterable[pa.RecordBatch]) -> Records:
    """Sum the entries that a bucket was dealt."""
    counter = KeyCounter()
    for part in received(record_batches):
        counter.add(part)
    return counter.take_all()
