"""Publishing a model, together with the ``vectors.txt`` of the run that it belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from glove_spark.arrays import Floats
from glove_spark.location import Location
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import ExportSettings
from glove_spark.storage.arrays import write_arrays
from glove_spark.storage.draft import Draft
from glove_spark.storage.lock import locked
from glove_spark.storage.model import Model, write_model
from glove_spark.storage.run import TEXT, has_own_text, writing_text
from glove_spark.storage.vocabulary import Vocabulary, likely
from glove_spark.tokenizer import Tokenizer
from glove_spark.vectors.subwords import fit_subwords
from glove_spark.vectors.writing import unwritable, write_vectors


@contextmanager
def replacing_text(run: Location, model: Model, progress: Progress) -> Iterator[None]:
    """Write a model as text, which becomes the run's once the caller has published the model."""
    with progress.stage("Writing vectors"), locked(run), writing_text(run) as file:
        write_vectors(model, ExportSettings(format="glove"), SILENT, file)
        yield


def publish_model(draft: Draft, model: Model, progress: Progress) -> None:
    """Publish a sealed model. If it replaces that of a run, the run's text must not stay stale."""
    run = (root := draft.root.resolved()).parent
    if root.name != "model" or not has_own_text(run):
        draft.publish()
    elif problem := unwritable(model.vocabulary().words, "glove")[1]:
        draft.publish()
        (run / TEXT).remove()
        progress.note(f"Removed {run / TEXT}, since the new model has {problem}")
    else:
        with replacing_text(run, model, progress):
            draft.publish()


def write_own_vectors(
    data: Location,
    vocabulary: Vocabulary,
    vectors: Floats,
    projection: Floats | None,
    subwords: bool,
    progress: Progress,
) -> dict[str, Any]:
    """Write vectors that are not the sum of a model's sides, and return the manifest's facts.

    With `subwords` they are changed in place.
    """
    arrays = {"vectors": vectors} | ({} if projection is None else {"projection": projection})
    if not subwords:
        return {"crc32": write_arrays(data, arrays)}
    with progress.stage("Fitting subwords"):
        fitted = fit_subwords(vocabulary.words, likely(vocabulary.frequencies), vectors)
        return {"crc32": write_arrays(data, arrays | {"ngrams": fitted.table}), **fitted.facts()}


def with_facts(facts: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    return facts | more | {"crc32": facts["crc32"] | more.get("crc32", {})}


def save_vectors(
    draft: Draft,
    vocabulary: Vocabulary,
    tokenizer: Tokenizer | None,
    sides: list[Floats],
    facts: dict[str, Any],
    progress: Progress = SILENT,
) -> Model:
    """Publish vectors that were not trained here. One array, without biases, is their sums."""
    dim = sides[0].shape[1] - (len(sides) == 2)
    if len(sides) == 1:
        sides = [sides[0], np.broadcast_to(np.float32(0), (len(vocabulary), dim + 1))]
    files = write_model(draft.data, vocabulary, tokenizer, dim, sides)
    model = Model(**vars(draft.seal(with_facts({**files, "epochs": 0, "cost": None}, facts))))
    publish_model(draft, model, progress)
    draft.finish()
    return model
