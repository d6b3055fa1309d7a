"""Settling everything that the user left open. docs/training.md gives the reasons."""

import math
from dataclasses import dataclass
from typing import Any

from glove_spark.settings import Optimizer, TrainSettings
from glove_spark.training.grid import Grid, make_grid, squarest
from glove_spark.training.tiles import Summary

_LEAST_PAIRS_A_PARTITION = 2_000_000
_MOST_BLOCKS = 1024
_RATES: dict[Optimizer, float] = {"adam": 0.08, "adagrad": 0.3, "sgd": 0.3}


@dataclass(frozen=True)
class Recipe:
    """Every number that decides a training run."""

    grid: Grid
    pairs: int
    dim: int
    epochs: int
    epochs_per_round: int
    tolerance: float | None
    seed: int
    optimizer: Optimizer
    learning_rate: float
    momentum: float
    l2: float
    unseen_weight: float
    unseen_log: float
    """The log count that unseen pairs are drawn towards."""
    start_bias: float
    blind_cost: float
    """A cost that any working model beats: that of predicting zero, and being wrong by 1 more."""

    def describe(self) -> dict[str, Any]:
        """Return the choices, for the model's manifest."""
        names = "epochs_per_round", "learning_rate", "momentum", "l2", "unseen_weight"
        return {
            "partitions": self.grid.partitions,
            "stripes": [axis.stripes for axis in self.grid],
            "blocks": self.grid.blocks,
            **{name: getattr(self, name) for name in names},
            "unseen_count": math.exp(self.unseen_log),
        }


def choose_grid(settings: TrainSettings, words: int, pairs: int, slots: int) -> Grid:
    """Choose the partitions and the tiles, for a cluster that can run `slots` tasks at once."""
    partitions = settings.partitions
    if partitions is None:
        most = max(1, min(slots, pairs // _LEAST_PAIRS_A_PARTITION))
        partitions = next(n for n in range(most, 0, -1) if _is_squarish(n))
    if settings.batch_size:
        blocks = round(math.sqrt(pairs / partitions / settings.batch_size))
    else:
        blocks = max(16, round(64 / partitions ** (1 / 3)))
    longest_stripe = math.ceil(words / squarest(partitions)[1])
    return make_grid(words, partitions, max(1, min(blocks, longest_stripe, _MOST_BLOCKS)))


def _is_squarish(partitions: int) -> bool:
    wide, narrow = squarest(partitions)
    return wide <= 3 * narrow


def choose_recipe(settings: TrainSettings, grid: Grid, pairs: int, summary: Summary) -> Recipe:
    """Choose the rest, once the cells have been seen."""
    unit = summary.weight / pairs
    l2 = _given(settings.l2, 20 * unit)
    replicas = math.sqrt(grid.partitions)
    return Recipe(
        grid=grid,
        pairs=pairs,
        dim=settings.dim,
        epochs=settings.epochs,
        epochs_per_round=_epochs_per_round(settings, grid, pairs),
        tolerance=settings.tolerance,
        seed=settings.seed,
        optimizer=settings.optimizer,
        learning_rate=_given(settings.learning_rate, _RATES[settings.optimizer]),
        momentum=0.7 * (1 - 1 / replicas) if replicas >= 2 else 0.0,
        l2=l2,
        unseen_weight=_given(settings.unseen_weight, 800 * unit if l2 else 0.0),
        unseen_log=summary.smallest + math.log(0.3),
        start_bias=summary.log / summary.weight / 2,
        blind_cost=(summary.square + summary.weight) / (2 * pairs),
    )


def _given(value: float | None, default: float) -> float:
    return default if value is None else value


def _epochs_per_round(settings: TrainSettings, grid: Grid, pairs: int) -> int:
    """A lone partition has nothing to merge with, so it trains long enough to repay the trip."""
    if grid.partitions > 1 or settings.tolerance:
        return 1
    worthwhile = max(200_000_000, 4000 * grid.words.ids)
    return min(settings.epochs, math.ceil(worthwhile / pairs))
