"""The arithmetic of training, written once. Each kernel compiles these for its own device.

A gradient, a parameter or a moment may be one number, as on a GPU, or a whole `simd.Row`. No
formula calls another, since each is compiled by itself.
"""

import math
from typing import Any

import numpy as np

from glove_spark.kernels.interface import EPSILON, PHASE_STRIDE, PHASES, Rule

_ONE = np.float32(1)


def visit_share(weight: Any, row_scale: Any, column_scale: Any, rule: Rule) -> Any:
    """Return the share of the epochs in which a cell is visited."""
    return min(max(weight * max(row_scale, column_scale), rule.least_share), _ONE)


def visits_due(place: np.uint64, epoch: np.uint64, share: Any) -> np.uint64:
    """Return 1 if the cell at this place in its tile is visited in this epoch, and otherwise 0."""
    pace = np.uint64(np.int32(share * np.float32(PHASES)))
    phase = (place * np.uint64(PHASE_STRIDE) + epoch * pace) % np.uint64(PHASES)
    return (phase + pace) // np.uint64(PHASES)


def error_of(prediction: Any, log: Any, is_sample: bool, rule: Rule) -> Any:
    """Return ``w . c + b + b' - log X`` (Pennington et al. 2014).

    The gradient of ``f / 2 * error^2`` for one row is ``f * error`` times the other.
    """
    return prediction - (
        rule.unseen_log if is_sample else min(max(log, rule.least_log), rule.most_log)
    )


def penalized(gradient: Any, old: Any, trained: Any, penalty: Any) -> Any:
    """Add the gradient of ``penalty / 2 * |w|^2``, and clear what is not trained."""
    return gradient * trained + old * penalty


def anchored(gradient: Any, old: Any, anchor: Any, in_vector: Any, pull: Any) -> Any:
    """Add the gradient of ``pull / 2 * |w - w0|^2``, after Dingwall and Potts 2018."""
    return gradient + (old - anchor) * in_vector * pull


def decayed(mean: Any, beta: Any, new: Any) -> Any:
    """Move a running mean. That of ones is Adam's bias correction, 1 - beta^t."""
    return beta * mean + (_ONE - beta) * new


def adam_change(m: Any, v: Any, correction1: Any, correction2: Any, rate: Any) -> Any:
    """Kingma and Ba 2015, algorithm 1."""
    return m * (rate / correction1) / (math.sqrt(v * (_ONE / correction2)) + EPSILON)


def row_adam_rate(v: Any, correction2: Any, rate: Any) -> Any:
    """Adam with beta1 = 0, and one v for a whole vector. The change is this times the gradient."""
    return rate / (math.sqrt(v / correction2) + EPSILON)


def adagrad_change(gradient: Any, squares: Any, rate: Any) -> Any:
    """Duchi et al. 2011."""
    return gradient * rate / (math.sqrt(squares) + EPSILON)


def sgd_change(gradient: Any, weight: Any, rate: Any) -> Any:
    """Take the mean over the row's pairs.

    Their sum would be a thousand times larger for "the" than for a rare word, and no single rate
    could serve both.
    """
    return gradient * (rate / (_ONE + weight))
