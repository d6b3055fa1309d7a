"""A hash table that counts keys of two hashes: bigrams, documents, lines and phrases."""

import numpy as np

from glove_spark.arrays import Ints, Records
from glove_spark.kernels.hashes import chained
from glove_spark.kernels.jit import inline, kernel, prefetch

ENTRY = np.dtype([("first", "u8"), ("second", "u8"), ("count", "i8")])
"""In the table, a count of zero marks a free slot."""

LOOK_AHEAD = 16
_FULLEST = 0.7


def entries(firsts: Ints, seconds: Ints | int = 0, counts: Ints | int = 1) -> Records:
    made = np.empty(len(firsts), ENTRY)
    made["first"], made["second"], made["count"] = firsts, seconds, counts
    return made


class KeyCounter:
    """It grows at need. `room` saves that for so many keys."""

    def __init__(self, room: int = 0) -> None:
        self.slots, self._size = _free_slots(room), 0

    def __len__(self) -> int:
        return self._size

    def add(self, more: Records) -> Ints:
        """Add some entries' counts. Flag each entry that brought a new key."""
        if self._size + len(more) > _FULLEST * len(self.slots):
            held = self.take_all()
            self.slots = _free_slots(len(held) + len(more))
            self.add(held)
        _add(self.slots, more, is_new := np.empty(len(more), bool))
        self._size += int(np.count_nonzero(is_new))
        return is_new

    def counts(self, keys: Records) -> Ints:
        _look_up(self.slots, keys, counts := np.empty(len(keys), np.int64))
        return counts

    def take_all(self) -> Records:
        """Empty the table, and return its entries."""
        _drain(self.slots, found := np.empty(self._size + 1, ENTRY))
        self._size = 0
        return found[:-1]


def _free_slots(room: int) -> Records:
    return np.zeros(1 << int(room / _FULLEST + 16).bit_length(), ENTRY)


@inline
def home_of(slots: Records, first: np.uint64, second: np.uint64) -> np.uint64:
    return chained(first, second) & np.uint64(len(slots) - 1)


@inline
def slot_of(slots: Records, first: np.uint64, second: np.uint64) -> np.uint64:
    """Probe linearly, as far as the key or a free slot."""
    at = home_of(slots, first, second)
    while slots[at]["count"] and (slots[at]["first"] != first or slots[at]["second"] != second):
        at = at + np.uint64(1) & np.uint64(len(slots) - 1)
    return at


@inline
def _slot_for(slots: Records, keys: Records, n: int) -> np.uint64:
    soon = keys[min(n + LOOK_AHEAD, len(keys) - 1)]
    prefetch(slots, home_of(slots, soon["first"], soon["second"]))
    return slot_of(slots, keys[n]["first"], keys[n]["second"])


@kernel
def _add(slots: Records, more: Records, is_new: Ints) -> None:
    for n in range(len(more)):
        slot = slots[_slot_for(slots, more, n)]
        is_new[n], slot["first"], slot["second"] = (
            not slot["count"],
            more[n]["first"],
            more[n]["second"],
        )
        slot["count"] += more[n]["count"]


@kernel
def _look_up(slots: Records, keys: Records, counts: Ints) -> None:
    for n in range(len(keys)):
        counts[n] = slots[_slot_for(slots, keys, n)]["count"]


@kernel
def _drain(slots: Records, found: Records) -> None:
    taken = 0
    for at in range(len(slots)):
        found[taken] = slots[at]
        taken += slots[at]["count"] != 0
        slots[at]["count"] = 0
