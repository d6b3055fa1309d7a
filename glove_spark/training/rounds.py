"""The driver's loop: hand out a round, merge it, and decide whether to go on."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from glove_spark.arrays import Floats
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
    steps = recipe.grid.blocks
    rates = _falling(recipe.learning_rate, recipe.epochs * steps)
    costs: list[float] = []
    step_costs: list[float] = []
    while (done := len(step_costs)) < len(rates):
        until = min(done + recipe.steps_per_round, len(rates))
        # The first change is unlike the later ones, and the last should not be overshot.
        momentum = recipe.momentum if done > 0 and until < len(rates) else 0.0
        with np.errstate(all="ignore"):  # Divergence is reported below.
            for summed in run_round(Round(done, rates[done:until]), model):
                if summed.key == COSTS:
                    step_costs.extend(summed.values.tolist())
                else:
                    model.apply(summed, momentum)
            for epoch in range(len(costs), until // steps):
                costs.append(
                    sum(step_costs[epoch * steps : (epoch + 1) * steps]) / 2 / recipe.pairs
                )
                _require_sound(recipe, model, costs, finished=(epoch + 1) * steps == len(rates))
        if until % steps == 0:
            if until < len(rates) and _has_levelled(costs, recipe.tolerance):
                # Stopping at a high rate would leave the model jittering: cool down for one epoch.
                rates = np.concatenate([rates[:until], _falling(rates[until], steps)])
            progress.advance(len(costs), len(rates) // steps, f"cost {costs[-1]:.5f}")
    return model, costs


def _falling(rate: float, steps: int) -> Floats:
    """Sample a straight line from `rate` to zero, in the middle of each step."""
    return np.array(rate * (1 - (np.arange(steps) + 0.5) / steps), np.float32)


def _has_levelled(costs: list[float], tolerance: float | None) -> bool:
    return tolerance is not None and len(costs) > 1 and costs[-1] > costs[-2] * (1 - tolerance)


def _require_sound(recipe: Recipe, model: Merger, costs: list[float], finished: bool) -> None:
    """Refuse a model that is far worse than none at all."""
    sound = costs[-1] <= 10 * recipe.blind_cost
    if sound and finished:  # The cost does not see the very last step.
        sound = all(math.isfinite(model.parameters(side).sum()) for side in (0, 1))
    if not sound:
        raise GloveError(
            f"Training diverged in epoch {len(costs)}: the cost is {costs[-1]:.3g}, where it "
            f"should be below {recipe.blind_cost:.3g}. Use a --learning-rate lower than "
            f"{recipe.learning_rate:.3g}."
        )
