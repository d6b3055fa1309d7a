"""What a training kernel does: "train these steps on these stripes".

tests/kernels/test_contract.py holds every kernel to this, and has the arithmetic in plain NumPy.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, get_args

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints
from glove_spark.kernels.tile_files import TileFiles
from glove_spark.settings import Optimizer

BETA1, BETA2, EPSILON = np.float32(0.5), np.float32(0.999), np.float32(1e-8)
"""Adam's."""


class Step(NamedTuple):
    """One diagonal of tiles. They share no row and no column, so they may train in any order."""

    tiles: Ints
    rate: np.float32
    epoch: int
    sample_starts: Ints
    """For each tile of the partition, a random number: where its search for unseen pairs starts."""


class Rule(NamedTuple):
    """What is the same for every tile."""

    dim: int
    optimizer: int
    """An index into `OPTIMIZERS`."""
    unseen_samples: int
    """Columns that each row of a tile tries, besides those that it has a count with."""
    sample_stride: int
    """Those columns are consecutive, and start this much further on for each row."""
    unseen_log: np.float32
    unseen_weight: np.float32
    """Of one sample."""
    least_log: np.float32
    most_log: np.float32
    least_share: np.float32
    """A cell's share p is f times the larger `visit_scales` of its two rows, from this up to 1."""


OPTIMIZERS = get_args(Optimizer)
ADAM, ADAGRAD, SGD, ROW_ADAM = map(OPTIMIZERS.index, ("adam", "adagrad", "sgd", "row-adam"))

BIAS_RATE = np.float32(3)
"""Under row-adam, a bias steps this many times as far as one number of a vector."""

PHASES, PHASE_STRIDE = 1 << 16, 40503
"""A cell that is visited in a share p of the epochs has the weight f / p, and is visited in epoch e
if ``(k * PHASE_STRIDE + e * P) % PHASES + P >= PHASES``. P is p * PHASES, and k the cell's place in
its tile. So its visits are evenly spaced, and neighbours take turns, by the golden ratio.
"""


class Stripe(NamedTuple):
    """A stripe of words or of contexts, block after block, in the padded rows of `layout`."""

    parameters: Floats
    first_moments: Floats
    """Adam's m."""
    second_moments: Floats
    """Adam's v, or AdaGrad's sum of squares. Row-adam has neither this nor `first_moments`."""
    row_moments: Floats
    """(rows, 2): row-adam's v, as a mean over the vector, and for the bias."""
    visit_scales: Floats
    bias_correction: Floats
    """(rows, 2): 1 - beta1^t and 1 - beta2^t, where t is the row's own count of steps."""
    masks: Floats
    """Four rows: `TRAINED`, `PENALIZED`, `VECTOR` and `BIAS`."""
    block_sizes: Ints
    """Rows in each block, without padding."""
    anchors: Floats
    """The vectors that training started from."""
    pulls: Floats
    """Each row's penalty of one step on its distance from its anchor. Empty if none has one."""


TRAINED, PENALIZED, VECTOR, BIAS = range(4)
"""1 in the vector and the bias; one step's L2 penalty in the vector; and 1 in each alone."""


class Kernel(Protocol):
    def train(
        self, steps: Sequence[Step], files: TileFiles, words: Stripe, contexts: Stripe, rule: Rule
    ) -> Doubles:
        """Change both stripes in place, and return each step's ``sum(f * error^2)``."""
