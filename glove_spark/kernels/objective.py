"""What a count contributes to the objective: its weight, and its target."""

import math
from typing import Any, NamedTuple

import numpy as np

_DISCOUNTED_BELOW = 2.0


class Objective(NamedTuple):
    """By default, the GloVe paper's. Both functions take log X, and keep its precision."""

    x_max: float = 100.0
    alpha: float = 0.75
    discount: float = 0.0

    def weights(self, logs: Any) -> Any:
        """Return f(X) = min(1, (X / x_max)^alpha)."""
        return np.exp(np.minimum(logs - math.log(self.x_max), 0) * self.alpha)

    def targets(self, logs: Any) -> Any:
        """Return log X - discount * log(1 + 2 / X).

        A small count overstates its pair's rate, since the like pairs that drew a zero are absent.
        """
        if not self.discount:
            return logs
        return logs - self.discount * np.log(1 + _DISCOUNTED_BELOW * np.exp(-logs))
