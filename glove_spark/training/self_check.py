"""A small fixed problem, which a kernel must solve as the CPU's does before it may train."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from glove_spark.arrays import Doubles
from glove_spark.kernels.cpu import CpuKernel
from glove_spark.kernels.grid import make_grid
from glove_spark.kernels.interface import Kernel
from glove_spark.kernels.objective import Objective
from glove_spark.kernels.rows import Rows
from glove_spark.kernels.tile_files import TileFiles
from glove_spark.kernels.tiles import assemble, deal
from glove_spark.settings import Optimizer, TrainSettings
from glove_spark.training.partition import Round, Training
from glove_spark.training.recipe import choose_recipe

_ROUNDING = 1e-3
"""Of the largest change in a column. The two devices add in different orders."""


def disagreement(
    make_kernel: Callable[[int], Kernel], dim: int, optimizer: Optimizer, words: int
) -> str | None:
    """Train an epoch with every penalty on both kernels, and say how they differ, if they do."""
    random, grid = np.random.default_rng(0), make_grid(words, 1, blocks=2)
    rows, columns = np.nonzero(random.random((words, words)) < 0.5)
    counts = random.lognormal(1, 2, len(rows))
    offsets = np.searchsorted(rows, np.arange(words + 1))
    matrix = Rows(np.arange(words, dtype=np.int32), offsets, columns.astype(np.int32), counts)
    # Moments from earlier steps, without which Adam would follow the sign of a rounding error.
    tails = np.c_[random.uniform(0.01, 0.5, (words, 3)), np.ones(words)]
    stripes, anchors = (
        [
            [np.c_[random.normal(size=(words, size)) / dim**0.25, tail].astype(np.float32)]
            for _ in grid
        ]
        for size, tail in ((dim + 1, tails), (dim, random.random(words) < 0.5))
    )
    settings = TrainSettings(dim=dim, optimizer=optimizer, l2=0.3, init="any", anchor=1)
    with tempfile.TemporaryDirectory() as folder:
        dealt = (cells for _, cells in deal([matrix], grid, triangular=False))
        histogram = assemble(dealt, grid, Objective(), Path(folder), threads=1)
        recipe = replace(choose_recipe(settings, grid, Objective(), histogram), visit_scale=2)

        def train(make: Callable[[int], Kernel]) -> list[Doubles]:
            work = Training(recipe, Round(2, np.full(2, 0.02, np.float32)), make)
            return [x.values for x in work(0, TileFiles(Path(folder), grid), stripes, anchors, 1)]

        results = zip(train(make_kernel), train(CpuKernel), strict=True)
        for n, (found, expected) in enumerate(results):
            gaps = np.abs(found - expected) / (np.abs(expected).max(axis=0) + 1e-6)
            if not gaps.max() <= _ROUNDING:
                return f"{'a change' if n else 'the cost'} differs by {gaps.max():.2%}"
    return None
