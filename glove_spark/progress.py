"""How stages tell their caller what they are doing. Stages never print."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Progress:
    """Ignores every event. Subclass it to show or record them."""

    def begin(self, stage: str, unit: str) -> None:
        """A stage starts. Its work is measured in `unit`, such as ``"task"`` or ``"epoch"``."""

    def skip(self, done: int) -> None:
        """An earlier try did this much of the stage, so it says nothing of the pace."""

    def advance(self, done: int, total: int, detail: str = "") -> None:
        """The stage has got this far. May be called from another thread."""

    def end(self, succeeded: bool) -> None:
        """The stage is over."""

    def note(self, message: str) -> None:
        """Something that the user should know."""

    @contextmanager
    def stage(self, name: str, unit: str = "task") -> Iterator[None]:
        """Wrap some work in `begin` and `end`."""
        self.begin(name, unit)
        try:
            yield
        except BaseException:
            self.end(succeeded=False)
            raise
        self.end(succeeded=True)


SILENT = Progress()


class Timed(Progress):
    """Passes every event on, and keeps the seconds of each stage."""

    def __init__(self, shown: Progress = SILENT) -> None:
        self._shown, self.seconds = shown, dict[str, float]()

    def begin(self, stage: str, unit: str) -> None:
        self._stage, self._began = stage, time.monotonic()
        self._shown.begin(stage, unit)

    def skip(self, done: int) -> None:
        self._shown.skip(done)

    def advance(self, done: int, total: int, detail: str = "") -> None:
        self._shown.advance(done, total, detail)

    def end(self, succeeded: bool) -> None:
        self.seconds[self._stage] = round(time.monotonic() - self._began, 3)
        self._shown.end(succeeded)

    def note(self, message: str) -> None:
        self._shown.note(message)
