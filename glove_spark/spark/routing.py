"""Sending rows to a chosen partition of a DataFrame shuffle."""

import numpy as np

from glove_spark.arrays import Ints


def routing_keys(partitions: int) -> Ints:
    """Return, for each partition, an int key that ``repartition(partitions, key)`` sends there.

    Spark hashes keys, so 0, 1, 2... would collide, and leave some tasks idle while others do
    double work. Only speed depends on this: equal keys meet whatever the hash.
    """
    candidates = np.arange(64 * partitions, dtype=np.uint32)
    _, first = np.unique(_murmur3(candidates).view(np.int32) % partitions, return_index=True)
    return first.astype(np.int32)


def _murmur3(keys: Ints) -> Ints:
    """MurmurHash3 of 32-bit keys with seed 42, which is Spark SQL's ``hash``."""

    def rotate(x: Ints, bits: int) -> Ints:
        return x << bits | x >> (32 - bits)

    h = rotate(keys * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593)
    h = (rotate(h ^ 42, 13) * 5 + np.uint32(0xE6546B64)) ^ 4
    h = (h ^ h >> 16) * np.uint32(0x85EBCA6B)
    h = (h ^ h >> 13) * np.uint32(0xC2B2AE35)
    return np.asarray(h ^ h >> 16)
