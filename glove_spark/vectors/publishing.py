"""Publishing a model, together with the ``vectors.txt`` of the run that it belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from glove_spark.progress import SILENT, Progress
from glove_spark.settings import ExportSettings
from glove_spark.storage.draft import Draft
from glove_spark.storage.location import Location
from glove_spark.storage.lock import locked
from glove_spark.storage.model import Model
from glove_spark.storage.run import TEXT, has_own_text, writing_text
from glove_spark.vectors.writing import unwritable, write_vectors


@contextmanager
def replacing_text(run: Location, model: Model, progress: Progress) -> Iterator[None]:
    """Write a model as text, which becomes the run's once the block has published the model."""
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


def commit_model(draft: Draft, facts: dict[str, Any], progress: Progress = SILENT) -> Model:
    """Seal, publish and finish a model."""
    model = Model(**vars(draft.seal(facts)))
    publish_model(draft, model, progress)
    draft.finish()
    return model
