"""What each stage costs, at the rates of docs/benchmarks.md. Times are seconds of one core."""

import math

from glove_spark.counting.growth import TOKENS_A_SHUFFLE, expected_pairs, visits
from glove_spark.kernels.grid import Grid
from glove_spark.kernels.layout import Columns
from glove_spark.kernels.sizes import model_bytes, replica_bytes
from glove_spark.settings import CountSettings, TrainSettings
from glove_spark.training.recipe import UNSEEN_SAMPLES, choose_optimizer, least_share

_CORE_CACHE = 1 << 20


def counting(tokens: int, settings: CountSettings, local: bool) -> float:
    """On a cluster, Spark writes the rows, which is slower than Arrow."""
    return 100e-9 * tokens + (9e-9 if local else 12e-9) * visits(tokens, settings)


def laying_out(pairs: int, grid: Grid) -> float:
    return pairs * (85e-9 if grid.partitions == 1 else 140e-9)


def epoch(pairs: int, grid: Grid, settings: TrainSettings) -> float:
    """Time the kernel: listing the visits, and then the arithmetic, which cache misses slow."""
    words, width = grid.words.ids, Columns(settings.get_dim()).padded_width
    steps = words * grid.blocks * sum(axis.stripes for axis in grid)
    share = least_share(settings, pairs)
    # Beyond the least share, a row's visits grow as the root of its cells.
    cells = min(pairs, share * pairs + 8 * math.sqrt(pairs * words))
    step = 1 if choose_optimizer(settings, pairs) == "row-adam" else 3  # In visits.
    cached = grid.contexts.block_size * width * 8 <= _CORE_CACHE
    visited = cells + words * UNSEEN_SAMPLES + step * steps
    return pairs * 3e-9 + visited * width * (0.11e-9 if cached else 0.16e-9)


def executors_round(grid: Grid, dim: int, bandwidth: float) -> float:
    """Time starting the tasks, unpacking their stripes, and sending and summing their changes."""
    a_byte = 6e-9
    return 0.02 * grid.partitions + replica_bytes(grid, dim, "i2") * (a_byte + 2 / bandwidth)


def driver_round(grid: Grid, dim: int, bandwidth: float) -> float:
    """Time sending the model and merging the changes, which no other machine can share."""
    moved = model_bytes(grid.words.ids, dim) + driver_inbound(grid, dim)
    return 0.15 + moved * (3e-9 + 1 / bandwidth)


def driver_inbound(grid: Grid, dim: int) -> int:
    return model_bytes(grid.words.ids, dim)


def scratch(tokens: int, pairs: int, grid: Grid, dim: int, settings: CountSettings) -> int:
    """Size the scratch files of all executors: counting's shuffle or training's, if larger."""
    words = grid.words.ids
    shuffles = math.ceil(tokens / TOKENS_A_SHUFFLE)
    partial_cells = shuffles * expected_pairs(min(tokens, TOKENS_A_SHUFFLE), words, settings)
    shuffled = partial_cells * 4.5 / (2 if settings.context == "symmetric" else 1)
    tiles = pairs * (11 if grid.partitions == 1 else 18)
    offsets = 8 * words * grid.blocks * grid.contexts.stripes
    return round(max(shuffled, tiles + offsets + 2 * replica_bytes(grid, dim, "i2")))
