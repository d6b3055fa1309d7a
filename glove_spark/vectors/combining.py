"""Combining a word's two vectors into one. docs/training.md gives the reasons.

The sum w + c loses the directions in which w and c are opposed, which tell parts of speech apart,
and a few directions of the rest, such as frequency, outweigh all others in a cosine. The *balanced*
vector is an affine map of w and c that mends both.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce

import numpy as np
from threadpoolctl import threadpool_limits

from glove_spark.arrays import Doubles, Floats
from glove_spark.machine import THREADS
from glove_spark.threads import map_ahead

Sides = Callable[[int, slice], Floats]
"""Gives some rows of a side, with or without their biases."""

_DIFFERENCE = 0.8
"""The weight of w - c beside w + c."""
_MEAN_POWER, _SPREAD_POWER = 0.5, 0.75
"""A word weighs its frequency to these powers, in the mean and in the principal directions."""
_FLATTENED, _LEAST_SCALE = 25, 0.4
_WORDS_FITTED = 100_000
_ROWS_AT_ONCE = 4096


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """Keep BLAS from sharing out a product, or its bits would depend on the cores."""
    with threadpool_limits(1):
        yield


def _spans(words: int) -> list[slice]:
    return [slice(at, min(at + _ROWS_AT_ONCE, words)) for at in range(0, words, _ROWS_AT_ONCE)]


def _side_by_side(sides: Sides, dim: int, span: slice) -> Floats:
    """Return rows of ``w | c | 1``."""
    ones = np.ones((span.stop - span.start, 1), np.float32)
    return np.hstack([sides(0, span)[:, :dim], sides(1, span)[:, :dim], ones])


@_one_thread_each()
def fit_projection(sides: Sides, dim: int, frequencies: Doubles, flattening: float) -> Floats:
    """Return the (2 dim + 1, dim) matrix that takes ``w | c | 1`` to the balanced vector.

    It centres ``w + c | w - c``, keeps its `dim` principal directions, and shrinks the strongest
    few of those: not at all at a `flattening` of 0, and to the level of the next at 1.
    """
    spans = _spans(min(len(frequencies), _WORDS_FITTED))
    roots = np.sqrt(frequencies**_SPREAD_POWER).astype(np.float32)

    def sum_of(span: slice) -> Doubles:
        return np.asarray(frequencies[span] ** _MEAN_POWER @ _side_by_side(sides, dim, span))

    def scatter_of(span: slice) -> Doubles:
        rows = (_side_by_side(sides, dim, span)[:, :-1] - mean) * roots[span, None]
        return np.asarray(rows.T @ rows, float)

    total = reduce(np.add, map_ahead(sum_of, spans, THREADS))
    mean = (total[:-1] / total[-1]).astype(np.float32)
    mixing = np.kron([[1, _DIFFERENCE], [1, -_DIFFERENCE]], np.eye(dim))
    covariance = mixing.T @ reduce(np.add, map_ahead(scatter_of, spans, THREADS)) @ mixing
    variances, directions = (found[..., ::-1][..., :dim] for found in np.linalg.eigh(covariance))
    lengths = np.sqrt(variances.clip(1e-30))
    scales = ((lengths[min(_FLATTENED, dim // 2)] / lengths) ** flattening).clip(_LEAST_SCALE, 1)
    # A rotation changes no cosine. This one keeps the result as near to w + c as can be.
    left, _, right = np.linalg.svd((directions[:dim] * scales * variances).T)
    linear = mixing @ (directions * scales) @ left @ right
    return np.vstack([linear, -mean @ linear]).astype(np.float32)


@_one_thread_each()
def combine(sides: Sides, words: int, dim: int, projection: Floats | None) -> Floats:
    """Return each word's balanced vector or, with no `projection`, its sum."""
    vectors = np.empty((words, dim), np.float32)

    def fill(span: slice) -> None:
        if projection is None:
            np.add(sides(0, span)[:, :dim], sides(1, span)[:, :dim], out=vectors[span])
        else:
            np.matmul(_side_by_side(sides, dim, span), projection, out=vectors[span])

    list(map_ahead(fill, _spans(words), THREADS))
    return vectors


@_one_thread_each()
def flatten(vectors: Floats, frequencies: Doubles, flattening: float) -> None:
    """Centre and flatten finished vectors in place, as if each were both of its word's two."""
    dim = vectors.shape[1]
    projection = fit_projection(lambda _, span: vectors[span], dim, frequencies, flattening)
    linear = projection[:dim] + projection[dim:-1]

    def change(span: slice) -> None:
        vectors[span] = vectors[span] @ linear + projection[-1]

    list(map_ahead(change, _spans(len(vectors)), THREADS))
