"""Sending rows to a chosen partition of a DataFrame shuffle."""

from functools import cache

import mmh3
import numpy as np

from glove_spark.arrays import Ints


@cache
def routing_keys(partitions: int) -> Ints:
    """Return, for each partition, an int key that ``repartition(partitions, key)`` sends there.

    Spark hashes keys, so 0, 1, 2... would collide, and leave some tasks idle while others do
    double work. Only speed depends on this: equal keys meet whatever the hash.
    """
    # Spark SQL's ``hash`` is MurmurHash3 with seed 42.
    hashes = (mmh3.hash(key.to_bytes(4, "little"), 42) for key in range(64 * partitions))
    _, first = np.unique(np.fromiter(hashes, int) % partitions, return_index=True)
    return first.astype(np.int32)
