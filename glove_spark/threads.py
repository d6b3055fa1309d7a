"""Working through a stream inside one task: in groups, and on several cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 0
) -> Iterator[Result]:
    """Map in order on a pool. Unlike ``Executor.map``, hold only `threads` items, or `ahead`.

    The kernels, NumPy and Arrow all release the GIL.
    """
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > max(threads, ahead):
                yield running.popleft().result()
        for future in running:
            yield future.result()


def read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """Make each item on another thread, while the one before it is used."""
    source = iter(items)
    for boxed in map_ahead(lambda _: list(islice(source, 1)), count(), threads=1):
        if not boxed:
            return
        yield boxed[0]


def in_groups(
    items: Iterable[Item], size: Callable[[Item], int], least: int
) -> Iterator[list[Item]]:
    """Gather items until their sizes reach `least`."""
    group, total = [], 0
    for item in items:
        group.append(item)
        if (total := total + size(item)) >= least:
            yield group
            group, total = [], 0
    if group:
        yield group
