"""Moving a round's data to a GPU and back, and keeping a partition's tiles there between rounds."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from numba import config, cuda

from glove_spark.arrays import Doubles, Ints
from glove_spark.kernels.cuda.steps import (
    EPOCH,
    FIRST_VISIT,
    SAMPLE_START,
    SLOT,
    TILE,
    Work,
    launches,
)
from glove_spark.kernels.cuda.tiles import IndexedTiles, index_tiles, indexed_bytes, tile_sizes
from glove_spark.kernels.interface import Rule, Step, Stripe
from glove_spark.kernels.tile_files import TileFiles
from glove_spark.machine import machine_memory
from glove_spark.threads import map_ahead

Arrays = TypeVar("Arrays", Stripe, IndexedTiles, Work)

IS_SIMULATED = bool(config.ENABLE_CUDASIM)
WARP = 32

_CHANGED = ("parameters", "first_moments", "second_moments", "row_moments", "bias_correction")
_MOST_BLOCKS = 1 << 20

_in_use = Lock()
_kept: dict[tuple[int, Path, int, int], IndexedTiles] = {}
"""The tiles on this process's GPUs: by device, and then by `TileFiles.identity`."""


@dataclass(frozen=True)
class CudaKernel:
    """Trains on the GPU numbered `device`. Its `threads` prepare the tiles that are streamed."""

    threads: int
    device: int = 0
    lanes: int = 1 if IS_SIMULATED else WARP  # Each is a Python thread there.

    def train(
        self, steps: Sequence[Step], files: TileFiles, words: Stripe, contexts: Stripe, rule: Rule
    ) -> Doubles:
        blocks = len(words.block_sizes)
        shape = len(words.parameters) // blocks, len(contexts.parameters) // blocks
        sizes = tile_sizes(files, np.arange(blocks**2), shape[0])
        visits = sizes + shape[0] * rule.unseen_samples
        most_visits = max(int(visits[step.tiles].sum()) for step in steps)
        with _in_use, cuda.gpus[self.device], warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*under-utilization")  # Small counts have few rows.
            stripes = [_sent(words), _sent(contexts)]
            shapes = (most_visits, 2), words.parameters.shape, len(words.parameters)
            scratch = [cuda.device_array(own, np.float32) for own in shapes]
            kept = self._keep(
                files, sizes, *shape, working=sum(x.nbytes for x in (*words, *contexts))
            )
            schedule = (
                _turns(steps, visits, is_kept=kept is not None),
                np.array([x.rate for x in steps], np.float32),
            )
            work = Work(*map(cuda.to_device, (*schedule, np.zeros((len(steps), blocks)))), *scratch)
            kernels = launches(words.parameters.shape[1], self.lanes)
            streamed = self._stream(files, steps, *shape)
            for number in range(len(steps)):
                tiles = next(streamed) if kept is None else kept
                for launch, rows in zip(kernels, shape, strict=True):
                    grid = min(rows * blocks, 2 if IS_SIMULATED else _MOST_BLOCKS)
                    launch[grid, self.lanes](number, work, tiles, *stripes, rule)
            for there, here in zip(stripes, (words, contexts), strict=True):
                for name in _CHANGED:
                    if getattr(here, name).size:
                        getattr(there, name).copy_to_host(getattr(here, name))
            costs: Any = work.costs
            return np.asarray(costs.copy_to_host().sum(axis=1))

    def _keep(
        self, files: TileFiles, sizes: Ints, height: int, width: int, working: int
    ) -> IndexedTiles | None:
        """Return all of the tiles on the GPU, if they leave room for another worker's round."""
        if (key := (self.device, *files.identity())) not in _kept:
            _forget_finished()
            free, total = _memory()
            size = indexed_bytes(int(sizes.sum()), len(sizes), height, width)
            if size + 2 * working + min(total / 8, 1 << 32) > free or size > machine_memory() / 4:
                return None
            _kept[key] = _sent(index_tiles(files, np.arange(len(sizes)), height, width))
        return _kept[key]

    def _stream(
        self, files: TileFiles, steps: Sequence[Step], height: int, width: int
    ) -> Iterator[IndexedTiles]:
        for tiles in map_ahead(
            lambda x: index_tiles(files, x.tiles, height, width), steps, self.threads
        ):
            cuda.synchronize()  # Or the host could run ahead, and fill the GPU with tiles.
            yield _sent(tiles)


def _sent(arrays: Arrays) -> Arrays:
    return type(arrays)(*map(cuda.to_device, arrays))


def _turns(steps: Sequence[Step], visits: Ints, is_kept: bool) -> Ints:
    turns = np.empty((len(steps), len(steps[0].tiles), 5), np.int64)
    for own, step in zip(turns, steps, strict=True):
        own[:, TILE], own[:, SLOT] = step.tiles, step.tiles if is_kept else np.arange(len(own))
        own[:, FIRST_VISIT] = np.cumsum(visits[step.tiles]) - visits[step.tiles]
        own[:, SAMPLE_START], own[:, EPOCH] = step.sample_starts[step.tiles], step.epoch
    return turns


def _memory() -> tuple[float, float]:
    """Return the free and the total bytes. numba frees arrays late, unless it is told to."""
    context = cuda.current_context()
    if not IS_SIMULATED:
        context.memory_manager.deallocations.clear()
    free, total = context.get_memory_info()
    return free, total


def _forget_finished() -> None:
    for key in [key for key in _kept if not key[1].exists()]:
        del _kept[key]


def free_memory(device: int) -> float:
    """Let go of the tiles of the jobs that have ended, and return the bytes that are free."""
    with _in_use, cuda.gpus[device]:
        _forget_finished()
        return _memory()[0]
