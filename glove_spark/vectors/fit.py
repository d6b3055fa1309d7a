"""How well a model predicts counts: its cost, and its distribution of contexts against theirs.

For a word i, P(k|i) = X_ik / X_i is observed, and Q(k|i) = softmax_k(w_i . c_k + b'_k) predicted.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from glove_spark.arrays import Doubles, Floats, Ints
from glove_spark.errors import GloveError
from glove_spark.kernels.jit import inline, kernel
from glove_spark.kernels.layout import Columns
from glove_spark.kernels.objective import Objective
from glove_spark.kernels.rows import Rows
from glove_spark.kernels.simd import as_rows, load, total
from glove_spark.storage.counts import Counts
from glove_spark.storage.model import SIDES, Model
from glove_spark.storage.summing import summed_rows

_MOST_SCORES = 5e9
"""A softmax costs words x contexts. Beyond this many, it is taken for every n-th word only."""
_SCORES_AT_ONCE = 1 << 22

_COUNT, _COUNT_LOG, _COUNT_SCORE, _COST, _CELLS = range(5)


class Predictor(NamedTuple):
    """A model's rows for the words of some counts, laid out so that w . c is the log count."""

    words: Floats
    contexts: Floats
    known: Any
    """Which words the model has. The rows of the others are zero."""

    @classmethod
    def of(cls, model: Model, counts: Counts) -> "Predictor":
        counts.require_word_contexts()
        if not model.predicts_counts:
            raise GloveError(
                f"{model.root} has no context vectors, so it does not predict counts. Give a model "
                "that `train` or `run` made."
            )
        found = pc.index_in(counts.vocabulary().words, model.vocabulary().words)
        known, dim = np.asarray(found.is_valid()), model.manifest["dim"]
        if not known.any():
            raise GloveError(f"{model.root} has none of the words of {counts.root}.")
        ids, slots = np.asarray(found.drop_null()), np.flatnonzero(known)
        sides = [
            Columns(dim).pad(len(known), slots, [model.parameters(name)[ids]], side)
            for side, name in enumerate(SIDES)
        ]
        return cls(sides[0], sides[1], known)

    def log_normalizers(self, ids: Ints) -> Doubles:
        """Return ``log sum_k exp(score)`` for each word."""
        contexts, found = self.contexts[self.known], np.empty(len(ids))
        step = max(1, _SCORES_AT_ONCE // len(contexts))
        for at in range(0, len(ids), step):
            scores = self.words[ids[at : at + step]] @ contexts.T
            scores -= (largest := scores.max(axis=1, keepdims=True))
            found[at : at + step] = np.log(np.exp(scores, out=scores).sum(axis=1)) + largest[:, 0]
        return found

    def probabilities(self, word: int) -> Doubles:
        """Return Q(k|word) for every k, with NaN where the model lacks either."""
        scores = (self.contexts @ self.words[word]).astype(float)
        shares = np.exp(scores - self.log_normalizers(np.array([word])))
        return np.where(self.known & self.known[word], shares, np.nan)


def measure_fit(model: Model, counts: Counts) -> dict[str, Any]:
    """Entropies are in nats. They are means over words, plain and weighted by X_i."""
    predictor = Predictor.of(model, counts)
    used = model.manifest.get("settings", {}) | model.manifest.get("chosen", {})
    objective = Objective(**{name: used[name] for name in Objective._fields if name in used})
    sums, sides = (
        np.zeros((counts.words, 5)),
        (as_rows(predictor.words), as_rows(predictor.contexts)),
    )
    for rows in summed_rows(counts):
        logs = np.log(rows.counts)
        terms = logs, objective.targets(logs), objective.weights(logs)
        _add_rows(rows, *terms, counts.triangular, *sides, predictor.known, sums)
    if not len(ids := np.flatnonzero(sums[:, _COUNT])):
        raise GloveError(f"{counts.root} has no pair of words that {model.root} knows.")
    ids = ids[:: math.ceil(len(ids) * counts.words / _MOST_SCORES)]
    mass = sums[ids, _COUNT]
    cross = predictor.log_normalizers(ids) - sums[ids, _COUNT_SCORE] / mass
    divergence = cross - (np.log(mass) - sums[ids, _COUNT_LOG] / mass)
    return {
        "cost": float(sums[:, _COST].sum() / 2 / sums[:, _CELLS].sum()),
        "cross_entropy": float(cross.mean()),
        "kl_divergence": float(divergence.mean()),
        "weighted_cross_entropy": float(np.average(cross, weights=mass)),
        "weighted_kl_divergence": float(np.average(divergence, weights=mass)),
        "coverage": float(predictor.known.mean()),
        "words_scored": len(ids),
    }


@inline
def _add_cell(
    sums: Doubles, score: float, count: float, log: float, target: float, weight: float
) -> None:
    sums[_COUNT] += count
    sums[_COUNT_LOG] += count * log
    sums[_COUNT_SCORE] += count * score
    sums[_COST] += weight * (score - target) ** 2
    sums[_CELLS] += 1


@kernel
def _add_rows(
    rows: Rows,
    logs: Doubles,
    targets: Doubles,
    weights: Doubles,
    mirror: bool,
    words: Any,
    contexts: Any,
    known: Any,
    sums: Doubles,
) -> None:
    for k, i in enumerate(rows.words):
        for at in range(rows.offsets[k], rows.offsets[k + 1]):
            j, count = rows.contexts[at], rows.counts[at]
            if known[i] and known[j]:
                score = total(load(words, i) * load(contexts, j))
                _add_cell(sums[i], score, count, logs[at], targets[at], weights[at])
                if mirror and i != j:
                    score = total(load(words, j) * load(contexts, i))
                    _add_cell(sums[j], score, count, logs[at], targets[at], weights[at])
