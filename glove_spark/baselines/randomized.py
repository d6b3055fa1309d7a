"""Randomised SVD by subspace iteration (Halko, Martinsson and Tropp 2011, algorithm 4.4)."""

from collections.abc import Callable

import numpy as np

from glove_spark.arrays import Doubles, Floats
from glove_spark.progress import Progress

Multiply = Callable[[int, Floats], Floats]
"""Gives A x M for side 0, and A' x M for side 1."""

MOST_ITERATIONS = 12

_TOLERANCE = 2e-3
_FREE_NUMBERS = 1_000_000
_WIDEST_FOR_FREE = 512
_ROWS_AT_ONCE = 1 << 14


def sketch_width(shape: tuple[int, int], dim: int) -> int:
    """Oversample by half, and further where that is cheap. A small matrix is then exact."""
    return min(*shape, max(dim + dim // 2 + 8, min(_FREE_NUMBERS // max(shape), _WIDEST_FOR_FREE)))


def truncated_svd(
    multiply: Multiply, shape: tuple[int, int], dim: int, seed: int, progress: Progress
) -> tuple[Floats, Doubles, int]:
    """Return the first `dim` left singular vectors and values, and the iterations taken."""
    width = sketch_width(shape, dim)
    right = np.random.default_rng(seed).standard_normal((shape[1], width), np.float32)
    values = np.zeros(dim)
    for iteration in range(1, MOST_ITERATIONS + 1):
        left, _, _ = _decompose(multiply(0, right))
        right, found, rotation = _decompose(multiply(1, left))
        change = np.max(
            abs(found[:dim] - values) / np.maximum(found[:dim], 1e-3 * found[0] + 1e-30)
        )
        values = found[:dim]
        progress.advance(iteration, MOST_ITERATIONS, f"change {change:.4f}")
        if change < _TOLERANCE:
            break
    vectors = left @ rotation[:, :dim]
    # A singular vector's sign is free. Fix it, so that seeds agree.
    signs = np.sign(vectors[abs(vectors).argmax(axis=0), np.arange(dim)])
    return vectors * signs, values, iteration


def _decompose(tall: Floats) -> tuple[Floats, Doubles, Floats]:
    """Return U, S and V of a tall matrix from its Gram matrix. Null directions of U are zero."""
    gram = np.zeros((tall.shape[1],) * 2)
    for start in range(0, len(tall), _ROWS_AT_ONCE):
        rows = tall[start : start + _ROWS_AT_ONCE].astype(float)
        gram += rows.T @ rows
    squares, rotation = np.linalg.eigh(gram)
    values, rotation = np.sqrt(squares[::-1].clip(0)), rotation[:, ::-1]
    scales = np.divide(1, values, out=np.zeros_like(values), where=values > 1e-6 * values[0])
    basis = np.empty_like(tall)
    for start in range(0, len(tall), _ROWS_AT_ONCE):
        span = slice(start, start + _ROWS_AT_ONCE)
        basis[span] = tall[span].astype(float) @ (rotation * scales)
    return basis, values, rotation.astype(np.float32)
