"""What each stage costs, at the rates of docs/benchmarks.md. Times are seconds of one core."""

import math

from glove_spark.counting.growth import TOKENS_A_SHUFFLE, expected_pairs, visits
from glove_spark.kernels.grid import Grid
from glove_spark.kernels.layout import Columns
from glove_spark.kernels.sizes import is_collected, model_bytes, replica_bytes
from glove_spark.settings import CountSettings
from glove_spark.training.recipe import UNSEEN_SAMPLES

_CORE_CACHE = 1 << 20


def counting(tokens: int, settings: CountSettings) -> float:
    return 150e-9 * tokens + 12e-9 * visits(tokens, settings)


def laying_out(pairs: int, grid: Grid) -> float:
    return pairs * (90e-9 if grid.partitions == 1 else 140e-9)


def epoch(pairs: int, grid: Grid, dim: int) -> float:
    """Time the kernel. An Adam step costs three pairs, and a cache miss doubles both."""
    words, width = grid.words.ids, Columns(dim).padded_width
    steps = words * grid.blocks * sum(axis.stripes for axis in grid)
    cached = grid.contexts.block_size * width * 8 <= _CORE_CACHE
    return (pairs + words * UNSEEN_SAMPLES + 3 * steps) * width * (0.1e-9 if cached else 0.19e-9)


def executors_round(grid: Grid, dim: int, bandwidth: float) -> float:
    """Time starting the tasks, unpacking their stripes, and sending and summing their changes."""
    a_byte = 6e-9 if is_collected(grid, dim) else 14e-9
    return 0.02 * grid.partitions + replica_bytes(grid, dim) * (a_byte + 2 / bandwidth)


def driver_round(grid: Grid, dim: int, bandwidth: float) -> float:
    """Time sending the model and merging the changes, which no other machine can share."""
    moved = model_bytes(grid.words.ids, dim) + driver_inbound(grid, dim)
    return 0.15 + moved * (3e-9 + 1 / bandwidth)


def driver_inbound(grid: Grid, dim: int) -> int:
    return replica_bytes(grid, dim) if is_collected(grid, dim) else model_bytes(grid.words.ids, dim)


def scratch(tokens: int, pairs: int, grid: Grid, dim: int, settings: CountSettings) -> int:
    """Size the scratch files of all executors: counting's shuffle or training's, if larger."""
    words = grid.words.ids
    shuffles = math.ceil(tokens / TOKENS_A_SHUFFLE)
    partial_cells = shuffles * expected_pairs(min(tokens, TOKENS_A_SHUFFLE), words, settings)
    shuffled = partial_cells * 4.5 / (2 if settings.context == "symmetric" else 1)
    tiles = pairs * (11 if grid.partitions == 1 else 18)
    offsets = 8 * words * grid.blocks * grid.contexts.stripes
    return round(max(shuffled, tiles + offsets + 2 * replica_bytes(grid, dim)))
