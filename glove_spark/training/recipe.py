"""Settling everything that the user left open. docs/training.md gives the reasons."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from glove_spark.errors import GloveError
from glove_spark.kernels.grid import Grid, make_grid, squarest
from glove_spark.kernels.histogram import Histogram
from glove_spark.kernels.objective import Objective
from glove_spark.kernels.row_sums import Targets
from glove_spark.kernels.sizes import Precision, precision_of
from glove_spark.settings import Optimizer, TrainSettings

UNSEEN_SAMPLES = 256
"""Contexts tried for each word in an epoch, in search of unseen pairs."""

_LEAST_PAIRS_A_PARTITION = 2_000_000
_MANY_PAIRS = 16_000_000
_MIDDLING_TOTAL, _LARGE_TOTAL = 150e6, 800e6
"""Sums of all counts: those of about 20 and 120 million tokens, at the default window."""
_VISIT_SCALE = 10.0
_MOST_EPOCHS_BETWEEN_VISITS = 15
_OUTLIER = math.log(100)
"""How far the log of a count may lie beyond those of the others."""
_WARM_RATE = 0.25
"""A warm start has less far to go, and long steps would shake its words out of place."""
_MOST_EPOCHS_A_ROUND = 50
_MOST_EPOCHS_A_SWAP, _FEWEST_SWAPPED_ROUNDS = 3, 5
_LEAST_STEPS_A_ROUND = 4
_LEAST_CELLS_A_STEP = 2.5
_SPARSE_STEPS_A_ROUND, _SPARSE_TILES_A_ROW = 6, 32
"""The least that sparse counts get. Shorter rounds score worse, and fewer tiles idle threads."""
_MOST_BLOCKS = 256  # The indexes of the tiles grow with its square.


@dataclass(frozen=True)
class Recipe:
    """Every number that decides a training run."""

    grid: Grid
    objective: Objective
    pairs: int
    dim: int
    epochs: int
    steps_per_round: int
    swaps_sides: bool
    """Whether words and contexts change places after each round."""
    tolerance: float | None
    seed: int
    optimizer: Optimizer
    learning_rate: float
    momentum: float
    precision: Precision
    l2: float
    anchor: float
    unseen_weight: float
    visit_scale: float
    least_share: float
    """These two set how often a light cell is visited. At a share of 1, each is in every epoch."""
    targets: Targets
    blind_cost: float
    """A cost that any working model beats: that of predicting zero, and being wrong by 1 more."""

    @property
    def cold_bias(self) -> float:
        """Where a bias starts if no earlier model has it. The first round moves it from there."""
        return self.targets.mean_log / 2

    def describe(self) -> dict[str, Any]:
        """Return the choices, for the model's manifest."""
        names = (
            "steps_per_round",
            "optimizer",
            "least_share",
            "learning_rate",
            "momentum",
            "l2",
            "unseen_weight",
        )
        return {
            "partitions": self.grid.partitions,
            "stripes": [axis.stripes for axis in self.grid],
            "blocks": self.grid.blocks,
            **self.objective._asdict(),
            **{name: getattr(self, name) for name in names},
            "unseen_count": math.exp(self.targets.unseen_log),
        }


def choose_grid(settings: TrainSettings, words: int, pairs: int, slots: int) -> Grid:
    """Choose the partitions and the tiles, for a cluster that can run `slots` tasks at once."""
    partitions = settings.partitions
    if partitions is None:
        most = max(1, min(slots, pairs // _LEAST_PAIRS_A_PARTITION))
        partitions = next(n for n in range(most, 0, -1) if _is_squarish(n))
    merges = _merges_per_epoch(settings, partitions)
    if settings.batch_size:
        blocks = round(math.sqrt(pairs / partitions / settings.batch_size))
    else:
        steps = _steps_an_epoch(settings, words, pairs, partitions)
        blocks = merges * max(_LEAST_STEPS_A_ROUND, round(steps / merges))
    longest_stripe = math.ceil(words / squarest(partitions)[1])
    blocks = max(1, min(blocks, longest_stripe, _MOST_BLOCKS))
    whole_rounds = blocks - blocks % merges  # An epoch must end with a round.
    return make_grid(words, partitions, whole_rounds or 1)


def _steps_an_epoch(settings: TrainSettings, words: int, pairs: int, partitions: int) -> float:
    # A row steps in each of its sqrt(partitions) replicas, so each takes fewer steps.
    steps = 64 / math.pow(partitions, 1 / 3)
    if least_share(settings, pairs) == 1:
        return steps
    # A row steps in every tile for its unseen pairs, which teaches it little where it has no cell.
    tiles = max(pairs / words / _LEAST_CELLS_A_STEP, _SPARSE_TILES_A_ROW)
    least = _SPARSE_STEPS_A_ROUND * _merges_per_epoch(settings, partitions)
    return min(steps, max(tiles / squarest(partitions)[0], least))


def choose_optimizer(settings: TrainSettings, pairs: int) -> Optimizer:
    """Row-adam is several times as fast. On small counts time is no matter, and Adam is as good."""
    # A rate that was given is Adam's, and --l2 0 asks for the paper's objective on every cell.
    may_choose = settings.l2 != 0 and not settings.learning_rate
    is_large = pairs >= _MANY_PAIRS
    return settings.optimizer or ("row-adam" if may_choose and is_large else "adam")


def largeness(total: float, pairs: int) -> float:
    """Place counts from 0, for a small or middling corpus, to 1 for a large one."""
    along = math.log(total / _MIDDLING_TOTAL) / math.log(_LARGE_TOTAL / _MIDDLING_TOTAL)
    return round(min(max(along, 0), 1), 2) if pairs >= _MANY_PAIRS else 0


def choose_objective(settings: TrainSettings, total: float, pairs: int) -> Objective:
    """In a large corpus even light cells are reliable, so they get more of the weight."""
    paper, is_own = Objective(), settings.l2 != 0
    large = largeness(total, pairs) * is_own
    return Objective(
        _given(settings.x_max, paper.x_max * 10**large),
        _given(settings.alpha, paper.alpha - 0.15 * large),
        _given(settings.discount, 0.4 if is_own and pairs >= _MANY_PAIRS else 0.0),
    )


def choose_flattening(settings: TrainSettings, total: float, pairs: int) -> float | None:
    """Say how far to flatten the balanced vectors, or return None for plain sums."""
    is_default = settings.l2 != 0 and pairs >= _MANY_PAIRS and not settings.init
    if settings.combine == "balanced" or (is_default and not settings.combine):
        return 0.25 + 0.3 * largeness(total, pairs)
    return None


def least_share(settings: TrainSettings, pairs: int) -> float:
    """Return the least share of the epochs in which a cell is visited."""
    # The cost of a part of the cells is too rough for --tolerance.
    is_exact = settings.l2 == 0 or settings.tolerance or settings.batch_size
    if choose_optimizer(settings, pairs) != "row-adam" or is_exact:
        return 1.0
    return 1 / min(settings.epochs, _MOST_EPOCHS_BETWEEN_VISITS)


def _is_squarish(partitions: int) -> bool:
    wide, narrow = squarest(partitions)
    return wide <= 3 * narrow


def choose_recipe(
    settings: TrainSettings,
    grid: Grid,
    objective: Objective,
    histogram: Histogram,
    is_symmetric: bool = False,
) -> Recipe:
    """Choose the rest, once the cells have been seen."""
    pairs = histogram.cells
    # One cell, or a cell and its mirror image, must not set the scale of all the others.
    ranks = min(max(2, pairs // 100), pairs // 2), max(pairs - 3, pairs // 2)
    low, high = (float(objective.targets(histogram.log_at(rank))) for rank in ranks)
    margin = _OUTLIER if settings.l2 != 0 else math.inf
    logs = objective.targets(histogram.logs).clip(low - margin, high + margin)
    weights = histogram.sizes * objective.weights(histogram.logs)
    if (weight := float(weights.sum())) < 1e-30 * pairs:
        raise GloveError("Every count has a weight of zero. Lower --x-max or --alpha.")
    # Both penalties are measured in cells of average weight, and stay small beside a word's cells.
    cell, cells_a_word = weight / pairs, pairs / grid.words.ids
    large = largeness(float((histogram.sizes * np.exp(histogram.logs)).sum()), pairs)
    l2 = _given(settings.l2, cell * min(10, cells_a_word / 50) * 0.3**large)
    optimizer = choose_optimizer(settings, pairs)
    unseen_cells = min(800 if optimizer == "row-adam" else 600, 2 * cells_a_word) * 2**large
    unseen_weight = _given(settings.unseen_weight, cell * unseen_cells if l2 else 0.0)
    unseen_pair_weight = unseen_weight / max(grid.words.ids, UNSEEN_SAMPLES)
    unseen_total = unseen_pair_weight * (grid.words.ids**2 - pairs)
    unseen_log = low + math.log(0.3)
    if pairs >= _MANY_PAIRS:  # A higher mean lowers the first predictions, which scores better.
        unseen_total = 0.0
    mean_log = float((weights * logs).sum() + unseen_total * unseen_log) / (weight + unseen_total)
    # 0 for a lone partition, and nearer to 1 the more replicas a row's change is averaged over.
    damping = 1 - 1 / math.sqrt(grid.partitions)
    return Recipe(
        grid=grid,
        objective=objective,
        pairs=pairs,
        dim=settings.get_dim(),
        epochs=settings.epochs,
        steps_per_round=steps_per_round(settings, grid, pairs, is_symmetric),
        swaps_sides=_swaps_sides(settings, grid, pairs, is_symmetric),
        tolerance=settings.tolerance,
        seed=settings.seed,
        optimizer=optimizer,
        learning_rate=_given(
            settings.learning_rate, _learning_rate(settings, grid, pairs, damping, large)
        ),
        momentum=0.6 * damping if grid.has_momentum else 0.0,
        precision=precision_of(grid),
        l2=l2,
        anchor=settings.anchor,
        unseen_weight=unseen_weight,
        visit_scale=_VISIT_SCALE,
        least_share=least_share(settings, pairs),
        targets=Targets(mean_log, (low - margin, high + margin), unseen_log, unseen_pair_weight),
        blind_cost=float((weights * logs**2).sum() + weight) / (2 * pairs),
    )


def _given(value: float | None, default: float) -> float:
    return default if value is None else value


def _learning_rate(
    settings: TrainSettings, grid: Grid, pairs: int, damping: float, large: float
) -> float:
    """Rates were tuned at 960 steps. Fewer steps must be longer, and so must averaged ones."""
    if (optimizer := choose_optimizer(settings, pairs)) == "sgd":
        return 0.5  # It diverges near 1, however few the steps.
    root, haste = math.sqrt(settings.get_dim()), (960 / (settings.epochs * grid.blocks)) ** 0.25
    if optimizer == "row-adam":
        # Without momentum long steps oscillate, which averaging damps, and few epochs cannot mend.
        calm = 0.75 / root * min(settings.epochs / 15, 15 / settings.epochs) ** 0.2
        calm *= min(4 / 3, grid.partitions ** (1 / 12))
        rate = min(0.0075 * max(root, 7) * 0.7**large * min(1.5, haste), calm)
    else:  # A longer vector needs less of each number.
        rate = 0.1 * min(2, haste * (50 / root**2) ** 0.25) * (1 + damping / 3)
    # A step must not outgrow the vector, least of all where few cells are there to steady it.
    steadiness = min(1, grid.words.ids / 2000, pairs / grid.words.ids / 250)
    rate = min(rate, 1.3 * math.sqrt(steadiness) / root) * (_WARM_RATE if settings.init else 1)
    return 3.5 * rate if optimizer == "adagrad" else rate


def _merges_per_epoch(settings: TrainSettings, partitions: int) -> int:
    return settings.merges_per_epoch or (1 if partitions <= 9 else 2)


def _swaps_sides(settings: TrainSettings, grid: Grid, pairs: int, is_symmetric: bool) -> bool:
    """Two or three partitions average only the contexts, which holds those back in a long round.

    If the sides take turns at that, rounds can be longer. A warm start keeps them in place.
    """
    is_open = not (settings.merges_per_epoch or settings.init) and least_share(settings, pairs) < 1
    return is_open and is_symmetric and grid.partitions in (2, 3)


def steps_per_round(settings: TrainSettings, grid: Grid, pairs: int, is_symmetric: bool) -> int:
    if _swaps_sides(settings, grid, pairs, is_symmetric):
        most = min(max(1, round(settings.epochs / _FEWEST_SWAPPED_ROUNDS)), _MOST_EPOCHS_A_SWAP)
    elif grid.partitions > 1 or settings.merges_per_epoch or settings.tolerance:
        return max(1, grid.blocks // _merges_per_epoch(settings, grid.partitions))
    else:  # A lone partition has nothing to merge with.
        most = min(settings.epochs, _MOST_EPOCHS_A_ROUND)
    # A round should be long enough to repay the model's trip.
    is_thinned = least_share(settings, pairs) < 1
    worthwhile = max(200_000_000, 4000 * grid.words.ids) * (5 if is_thinned else 1)
    return grid.blocks * min(most, math.ceil(worthwhile / pairs))
