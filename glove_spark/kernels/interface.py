"""What a training kernel does: "train these steps on these stripes".

tests/kernels/test_contract.py holds every kernel to this, and has the arithmetic in plain NumPy.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints
from glove_spark.kernels.tile_files import TileFiles

BETA1, BETA2, EPSILON = np.float32(0.5), np.float32(0.999), np.float32(1e-8)
"""Adam's."""


class Step(NamedTuple):
    """One diagonal of tiles. They share no row and no column, so they may train in any order."""

    tiles: Ints
    rate: np.float32
    sample_starts: Ints
    """For each tile of the partition, a random number: where its search for unseen pairs starts."""


class Rule(NamedTuple):
    """What is the same for every tile."""

    optimizer: int
    """An index into `OPTIMIZERS`."""
    unseen_samples: int
    """Columns that each row of a tile tries, besides those that it has a count with."""
    unseen_log: np.float32
    unseen_weight: np.float32
    """Of one sample."""
    least_log: np.float32
    most_log: np.float32


OPTIMIZERS = ("adam", "adagrad", "sgd")


class Stripe(NamedTuple):
    """A stripe of words or of contexts, block after block, in the padded rows of `layout`."""

    parameters: Floats
    first_moments: Floats
    """Adam's m."""
    second_moments: Floats
    """Adam's v, or AdaGrad's sum of squares."""
    bias_correction: Floats
    """(rows, 2): 1 - beta1^t and 1 - beta2^t, where t is the row's own count of steps."""
    masks: Floats
    """Three rows: `TRAINED`, `PENALIZED` and `VECTOR`."""
    block_sizes: Ints
    """Rows in each block, without padding."""
    anchors: Floats
    """The vectors that training started from."""
    pulls: Floats
    """Each row's penalty of one step on its distance from its anchor. Empty if none has one."""


TRAINED, PENALIZED, VECTOR = range(3)
"""1 in the vector and the bias; one step's L2 penalty in the vector; and 1 in the vector."""


class Kernel(Protocol):
    def train(
        self, steps: Sequence[Step], files: TileFiles, words: Stripe, contexts: Stripe, rule: Rule
    ) -> Doubles:
        """Change both stripes in place, and return each step's ``sum(f * error^2)``."""
