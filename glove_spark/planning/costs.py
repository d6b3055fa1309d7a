"""What each stage costs, at the rates of docs/benchmarks.md. Times are seconds of one core."""

import math

from glove_spark.counting.growth import TOKENS_A_SHUFFLE, expected_pairs, visits
from glove_spark.kernels.grid import Grid
from glove_spark.kernels.layout import Columns
from glove_spark.kernels.sizes import (
    MOST_UNSHUFFLED,
    is_collected,
    model_bytes,
    precision_of,
    replica_bytes,
    replica_rows,
)
from glove_spark.settings import CountSettings, TrainSettings
from glove_spark.training.recipe import UNSEEN_SAMPLES, choose_optimizer, least_share


def starting(local: bool) -> float:
    """Time starting the JVMs, the Python workers and a query, which more cores do not shorten."""
    return 13.0 if local else 35.0


def counting(tokens: int, settings: CountSettings, local: bool) -> float:
    """On a cluster's file systems, Spark writes the rows, which is slower than Arrow."""
    return 180e-9 * tokens + (16e-9 if local else 23e-9) * visits(tokens, settings)


def laying_out(pairs: int, grid: Grid, local: bool) -> float:
    if local:
        return pairs * 110e-9
    return pairs * (
        230e-9 if grid.partitions > MOST_UNSHUFFLED else 75e-9 + 35e-9 * grid.partitions
    )


def epoch(pairs: int, grid: Grid, settings: TrainSettings) -> float:
    """Time the kernel: listing the visits, and then moving a row for each visit and each step."""
    words, width = grid.words.ids, Columns(settings.get_dim()).padded_width
    # Beyond the least share, a row's visits grow as the root of its cells.
    cells = min(pairs, least_share(settings, pairs) * pairs + 8 * math.sqrt(pairs * words))
    steps = replica_rows(grid) * grid.blocks
    steps *= 1 if choose_optimizer(settings, pairs) == "row-adam" else 2
    # A step reads and writes main memory, where a visit mostly finds its rows in a cache.
    return pairs * 8e-9 + width * (0.19e-9 * (cells + words * UNSEEN_SAMPLES) + 1.2e-9 * steps)


def local_round(grid: Grid, dim: int) -> float:
    """Time unpacking the replicas, and packing and merging their changes."""
    return 0.7e-3 * grid.partitions + 2.5e-9 * replica_rows(grid) * Columns(dim).padded_width


def executors_round(grid: Grid, dim: int, bandwidth: float) -> float:
    """Time the same in tasks, to and from which Spark moves the rows."""
    return 0.05 * grid.partitions + _task_traffic(grid, dim) * (6e-9 + 0.5 / bandwidth)


def driver_round(grid: Grid, dim: int, bandwidth: float, executors: int) -> float:
    """Time sending the model and merging the changes, which no other machine can share."""
    moved = traffic(grid, dim, executors)
    handled = model_bytes(grid.words.ids, dim, precision_of(grid).sent) + moved["driver_in"]
    return 0.15 + handled * 3.5e-9 + (moved["driver_out"] + moved["driver_in"]) / bandwidth


def start_and_store(grid: Grid, dim: int) -> float:
    """Time the driver: drawing the random start, and writing the model and its vectors."""
    return 150e-9 * grid.words.ids * dim


def subwords(words: int, dim: int) -> float:
    """Time the driver, on two cores."""
    return 100e-9 * words * dim


def traffic(grid: Grid, dim: int, executors: int) -> dict[str, int]:
    """Size what a round moves on a cluster."""
    words, kind = grid.words.ids, precision_of(grid).sent
    changes = replica_bytes(grid, dim, kind)
    collected = is_collected(grid, Columns(dim).packed_bytes(kind))
    # The k-th executor to want a piece of a broadcast has k sources, of which the driver is one.
    copies = sum(1 / k for axis in grid for k in range(1, min(axis.stripes, executors) + 1)) / 2
    return {
        "driver_out": round(copies * model_bytes(words, dim, kind)),
        "driver_in": changes if collected else model_bytes(words, dim, kind),
        "executors": _task_traffic(grid, dim),
    }


def _task_traffic(grid: Grid, dim: int) -> int:
    return 2 * replica_bytes(grid, dim, precision_of(grid).sent)


def tile_bytes(pairs: int, grid: Grid) -> int:
    """Size all partitions' cells, and where each row of each tile starts."""
    return 10 * pairs + 8 * grid.words.ids * grid.blocks * grid.contexts.stripes


def scratch(
    tokens: int, pairs: int, grid: Grid, dim: int, settings: CountSettings, executors: int | None
) -> int:
    """Size the scratch files of all machines: counting's shuffle or training's, if larger."""
    words, kind = grid.words.ids, precision_of(grid).sent
    shuffles = math.ceil(tokens / TOKENS_A_SHUFFLE)
    partial_cells = shuffles * expected_pairs(min(tokens, TOKENS_A_SHUFFLE), words, settings)
    counting = partial_cells * 4.5 / (2 if settings.context == "symmetric" else 1)
    training = tile_bytes(pairs, grid) + pairs  # The last of the unsorted cells.
    if executors:
        fetched = min(replica_bytes(grid, dim, kind), executors * model_bytes(words, dim, kind))
        training += 2 * fetched + replica_bytes(grid, dim, kind)  # A broadcast is stored twice.
        training += 8 * pairs * (grid.partitions > MOST_UNSHUFFLED)
    return round(max(counting, training))
