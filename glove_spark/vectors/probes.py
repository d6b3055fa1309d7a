"""Ratios of co-occurrence probabilities, as in table 1 of the GloVe paper."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from glove_spark.arrays import Doubles, Ints, as_list
from glove_spark.errors import GloveError
from glove_spark.location import PathLike
from glove_spark.storage.counts import Counts
from glove_spark.storage.model import Model
from glove_spark.vectors.lexicon import Lexicon

_PRIOR = 2.0
"""The count that is shared between the two words before a probe's own are seen."""


def ratios(
    counts: Counts | PathLike,
    first: str,
    second: str,
    probes: Sequence[str] = (),
    *,
    model: Model | PathLike | None = None,
    top: int = 10,
    min_count: float = 3,
) -> list[dict[str, Any]]:
    """Return P(probe|first), P(probe|second) and their ratio, and perhaps a model's too.

    With no probes, take the `top` that lean most to each word, among those whose counts with the
    two sum to `min_count`. A ratio is None if it would divide by zero.
    """
    counts = counts if isinstance(counts, Counts) else Counts.open(counts)
    counts.require_word_contexts()
    vocabulary = counts.vocabulary()
    order, words = vocabulary.by_frequency(), vocabulary.words.to_pylist()
    lexicon = Lexicon([words[own] for own in order.tolist()])
    given = [int(order[lexicon.id(word)]) for word in (first, second, *as_list(probes))]
    pair, ids = given[:2], given[2:]
    seen = _rows_of(counts, pair)
    for word, row in zip((first, second), seen, strict=True):
        if not row.any():
            raise GloveError(f"{word!r} has no contexts in these counts. Choose another word.")
    ids = ids or _most_telling(seen, pair, top, min_count).tolist()
    observed = seen / seen.sum(axis=1, keepdims=True)
    found = [{"probe": words[k], **_compare(observed[:, k])} for k in ids]
    if model is not None:
        from glove_spark.vectors.fit import Predictor  # It loads numba.

        predictor = Predictor.of(model if isinstance(model, Model) else Model.open(model), counts)
        predicted = np.array([predictor.probabilities(word) for word in pair])
        for entry, k in zip(found, ids, strict=True):
            entry["model"] = _compare(predicted[:, k])
    return found


def _compare(shares: Doubles) -> dict[str, float | None]:
    first, second = (None if math.isnan(share) else share for share in shares.tolist())
    ratio = first / second if second and first is not None else None
    return {"first": first, "second": second, "ratio": ratio}


def _rows_of(counts: Counts, ids: list[int]) -> Doubles:
    found = np.zeros((len(ids), counts.words))
    for rows in counts.rows():
        for word, sums in zip(ids, found, strict=True):
            for k in np.flatnonzero(rows.words == word):
                own = slice(rows.offsets[k], rows.offsets[k + 1])
                sums[rows.contexts[own]] += rows.counts[own]
            if counts.triangular:  # The rest of the row is stored as a column.
                at = np.flatnonzero(rows.contexts == word)
                owners = rows.words[np.searchsorted(rows.offsets, at, "right") - 1]
                np.add.at(sums, owners, rows.counts[at] * (owners != word))
    return found


def _most_telling(seen: Doubles, pair: list[int], top: int, min_count: float) -> Ints:
    """Rank by the log ratio, shrunk towards 0 so that a small count cannot make it large."""
    totals = seen.sum(axis=1, keepdims=True)
    smoothed = seen / totals + _PRIOR / totals.sum()
    leaning = np.log(smoothed[0] / smoothed[1])
    trusted = np.setdiff1d(np.flatnonzero(seen.sum(axis=0) >= max(min_count, 1e-300)), pair)
    ranked = trusted[np.argsort(-leaning[trusted], kind="stable")]
    return np.concatenate([ranked[leaning[ranked] > 0][:top], ranked[leaning[ranked] < 0][-top:]])
