"""The driver's loop: hand out a round, merge it, and decide whether to go on."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from glove_spark.errors import GloveError
from glove_spark.progress import Progress
from glove_spark.training.merge import COSTS, Merger, Reply
from glove_spark.training.partition import Round
from glove_spark.training.recipe import Recipe

RunRound = Callable[[Round, Merger], Iterable[Reply]]
"""Trains every partition from the merger's model, and gives their replies summed."""


def fit(recipe: Recipe, run_round: RunRound, progress: Progress) -> tuple[Merger, list[float]]:
    """Train a model. Return it, and the cost during each epoch."""
    model = Merger(recipe)
    costs: list[float] = []
    rates = np.linspace(recipe.learning_rate, 0, recipe.epochs + 1).tolist()
    while (done := len(costs)) < (epochs := len(rates) - 1):
        until = min(done + recipe.epochs_per_round, epochs)
        # The first change is unlike the later ones, and the last should not be overshot.
        momentum = recipe.momentum if done > 0 and until < epochs else 0.0
        with np.errstate(all="ignore"):  # Divergence is reported below.
            for summed in run_round(Round(done, tuple(rates[done : until + 1])), model):
                if summed.key == COSTS:
                    costs.extend((summed.values / (2 * recipe.pairs)).tolist())
                else:
                    model.apply(summed, momentum)
        _require_sound(recipe, model, costs, done, finished=until == epochs)
        if until < epochs and _has_levelled(costs, recipe.tolerance):
            # Stopping at a high rate would leave the model jittering: cool down for one epoch.
            rates = [*rates[: until + 1], 0.0]
        progress.advance(until, len(rates) - 1, f"cost {costs[-1]:.5f}")
    return model, costs


def _has_levelled(costs: list[float], tolerance: float | None) -> bool:
    return tolerance is not None and len(costs) > 1 and costs[-1] > costs[-2] * (1 - tolerance)


def _require_sound(
    recipe: Recipe, model: Merger, costs: list[float], start: int, finished: bool
) -> None:
    """Refuse a model that is far worse than none on the way, or no better than none at the end."""
    for epoch in range(start, len(costs)):
        last = finished and epoch == len(costs) - 1
        sound = costs[epoch] <= recipe.blind_cost * (1 if last and epoch > 0 else 10)
        if last and sound:  # The cost does not see the very last step.
            sound = all(math.isfinite(model.parameters(side).sum()) for side in (0, 1))
        if not sound:
            raise GloveError(
                f"Training diverged in epoch {epoch + 1}: the cost is {costs[epoch]:.3g}, where "
                f"it should be below {recipe.blind_cost:.3g}. Use a --learning-rate lower than "
                f"{recipe.learning_rate:g}."
            )
