"""Progress on standard error: bars on a terminal, and plain lines in a log."""

import sys
import time
from typing import NoReturn

from tqdm import tqdm

from glove_spark.cli.tables import printable
from glove_spark.progress import SILENT, Progress

_SECONDS_BETWEEN_LINES = 10


def choose_display(quiet: bool) -> Progress:
    if quiet:
        return SILENT
    return Bars() if sys.stderr.isatty() else Lines()


class Lines(Progress):
    """A line as each stage starts and ends, and a few between."""

    def begin(self, stage: str, unit: str) -> None:
        self._stage, self._unit = stage, unit
        self._began = self._last_line = time.monotonic()
        self._skipped = 0
        self.note(f"{stage}...")

    def skip(self, done: int) -> None:
        self._skipped = done

    def advance(self, done: int, total: int, detail: str = "") -> None:
        now = time.monotonic()
        if not detail and now - self._last_line < _SECONDS_BETWEEN_LINES:
            return
        self._last_line = now
        parts = [f"{self._stage}: {self._unit} {done}/{total}", detail]
        if done > self._skipped:
            pace = (now - self._began) / (done - self._skipped)
            left = tqdm.format_interval(pace * (total - done))
            parts += [f"{pace:.2f} s/{self._unit}", f"{left} left"]
        self.note(", ".join(filter(None, parts)))

    def end(self, succeeded: bool) -> None:
        if succeeded:
            self.note(f"{self._stage} took {time.monotonic() - self._began:.1f} s")

    def note(self, message: str) -> None:
        print(time.strftime("%H:%M:%S"), printable(message), file=sys.stderr, flush=True)


class Bars(Progress):
    """A bar for each stage."""

    _bar: "tqdm[NoReturn]"

    def begin(self, stage: str, unit: str) -> None:
        self._bar = tqdm(desc=f"{stage:<16}", total=1, unit=unit, smoothing=0, dynamic_ncols=True)

    def skip(self, done: int) -> None:
        self._bar.initial = done

    def advance(self, done: int, total: int, detail: str = "") -> None:
        self._bar.n, self._bar.total = done, total
        self._bar.set_postfix_str(detail)

    def end(self, succeeded: bool) -> None:
        if succeeded:
            self._bar.n = self._bar.total or 0
        self._bar.close()

    def note(self, message: str) -> None:
        tqdm.write(printable(message), file=sys.stderr)
