"""Watching jobs from inside the driver: time by stage, memory by process, and Spark's tasks."""

import json
import shutil
import statistics
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from glove_spark.progress import Timed


class Watch(Timed):
    """Keeps when each stage began, and peak bytes by kind of process: in all, and by epoch."""

    def __init__(self, workers: Sequence[psutil.Process], folder: Path) -> None:
        super().__init__()
        self._workers, self._folder = workers, folder
        self._disk_before = shutil.disk_usage(folder).used
        self.began: dict[str, float] = {}
        self.peaks: dict[str, int] = defaultdict(int)
        self.epochs: list[dict[str, int]] = []
        self._epoch: dict[str, int] = defaultdict(int)

    def begin(self, stage: str, unit: str) -> None:
        self.began[stage] = time.time()
        super().begin(stage, unit)

    def advance(self, done: int, total: int, detail: str = "") -> None:
        if detail:
            self.epochs.append(self._epoch)
        if detail or not done:
            self._epoch = defaultdict(int)

    @contextmanager
    def sampling(self) -> Iterator[None]:
        finished = threading.Event()

        def sample() -> None:
            while not finished.wait(0.5):
                with suppress(psutil.Error):
                    for kind, size in self._sizes():
                        for peaks in (self.peaks, self._epoch):
                            peaks[kind] = max(peaks[kind], size)

        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            yield
        finally:
            finished.set()
            sampler.join()

    def _sizes(self) -> Iterator[tuple[str, int]]:
        own = psutil.Process()
        jvms = [child for child in own.children() if child.name() == "java"]
        driver = [own, *(jvm for jvm in jvms if "SparkSubmit" in " ".join(jvm.cmdline()))]
        yield "driver", sum(process.memory_info().rss for process in driver)
        yield "driver's Python", own.memory_info().rss
        # In local mode, the Python workers are the driver JVM's.
        for parent in self._workers or driver[1:]:
            for child in parent.children(recursive=True):
                yield "executor" if child.name() == "java" else "worker", child.memory_info().rss
        yield "disk", shutil.disk_usage(self._folder).used - self._disk_before

    def tasks(self, events: Path, stage: str) -> list[dict[str, Any]]:
        """Read the tasks of one of our stages from the folder of Spark's event log."""
        start = 1000 * self.began[stage]
        stop = start + 1000 * self.seconds[stage]
        lines = (line for log in events.glob("[!.]*") for line in log.read_text().splitlines())
        ended = (json.loads(line) for line in lines if '"SparkListenerTaskEnd"' in line)
        ended = (task for task in ended if "Task Metrics" in task)
        return [task for task in ended if start <= task["Task Info"]["Launch Time"] <= stop]


def skews(tasks: Sequence[dict[str, Any]]) -> list[float]:
    """Return slowest / median, for each Spark stage with several tasks of a second or more."""
    by_stage = defaultdict(list)
    for task in tasks:
        by_stage[task["Stage ID"]].append(task["Task Metrics"]["Executor Run Time"])
    medians = [(times, statistics.median(times)) for times in by_stage.values() if len(times) > 1]
    return [max(times) / median for times, median in medians if median >= 1000]


def result_bytes(tasks: Sequence[dict[str, Any]]) -> int:
    """Sum what the tasks sent to the driver."""
    return sum(task["Task Metrics"]["Result Size"] for task in tasks)
