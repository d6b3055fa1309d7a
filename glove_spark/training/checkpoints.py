"""Keeping all of training's state, so that the same job started again loses little.

A checkpoint is a stored result in ``MODEL/checkpoint-<fingerprint>``. Other counts or settings have
another fingerprint, so they can neither continue from it nor replace it.
"""

import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from time import monotonic
from typing import Any

from numpy.typing import NDArray

from glove_spark.errors import GloveError
from glove_spark.location import Location
from glove_spark.storage.arrays import read_array, write_arrays
from glove_spark.storage.draft import Draft, delete_result, drafting
from glove_spark.storage.manifest import stored_kind
from glove_spark.storage.stored import open_stored
from glove_spark.training.recipe import Recipe
from glove_spark.training.rounds import State

CHECKPOINT_LAYOUT = 4
"""Part of the fingerprint. Raise it when the arrays of a `State` change, or the choice of grid."""

_SHARE_OF_TIME = 0.04
_FOLDER = re.compile(r"checkpoint-[0-9a-f]{32}")


class Checkpoints:
    """The latest checkpoint of the job that is writing a draft of a model."""

    def __init__(self, model: Draft) -> None:
        self._model, self._folder = model, model.root / f"checkpoint-{model.fingerprint}"
        with self._explained():
            found = stored_kind(self._folder)
            self._found = open_stored(self._folder, "checkpoint") if found else None
        self._began = self._spent = 0.0
        self._last_took: float | None = None
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    @property
    def partitions(self) -> int | None:
        """The partitions that the earlier try used, which may have had another cluster."""
        return self._found.manifest["recipe"]["partitions"] if self._found else None

    @property
    def learning_rate(self) -> float | None:
        """The rate that the earlier try used, which it may have lowered."""
        return self._found.manifest["recipe"]["learning_rate"] if self._found else None

    def resume(self, recipe: Recipe) -> State | None:
        """Return the state that an earlier try reached. The clock for the next starts here."""
        self._began = monotonic()
        if not (found := self._found):
            return None
        with self._explained():
            names = (name.removesuffix(".npy") for name in found.manifest["files"])
            return State.of(recipe, {name: read_array(found, name, mapped=False) for name in names})

    def offer(self, recipe: Recipe, state: State) -> None:
        """Start to save the state, unless checkpoints would have more than their share of time.

        It is written while the next round trains. Call `wait` before changing the model.
        """
        self.wait()
        arrays, began = state.arrays(), monotonic()
        guess = 0.05 + sum(array.nbytes for array in arrays.values()) / 200e6
        if self._spent + (self._last_took or guess) > _SHARE_OF_TIME * (began - self._began):
            return
        self._model.require_claim()
        facts = {"epochs": len(state.costs(recipe)), "recipe": recipe.describe()}
        self._writing = self._writer.submit(self._write, arrays, facts)

    def wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _write(self, arrays: dict[str, NDArray[Any]], facts: dict[str, Any]) -> None:
        began = monotonic()
        with drafting(self._folder, "checkpoint", overwrite=True) as draft:
            draft.commit({**facts, "crc32": write_arrays(draft.data, arrays)})
        self._last_took = monotonic() - began
        self._spent += self._last_took

    def __enter__(self) -> None:
        """A checkpoint that is under way is finished, however the block ends."""

    def __exit__(self, *_: object) -> None:
        self._writer.shutdown()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except GloveError as error:
            cause = str(error).partition(" Restore it")[0]
            raise GloveError(
                f"Cannot continue from the checkpoint. {cause} Restore {self._folder}, or delete "
                "it to train from the start."
            ) from error


def find_checkpoints(model: Location) -> list[Location]:
    return [model / name for name in model.names() if _FOLDER.fullmatch(name)]


def delete_checkpoints(model: Location) -> None:
    for folder in find_checkpoints(model):
        delete_result(folder)
