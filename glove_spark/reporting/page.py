"""Gathering what the report shows. The page builds itself from one JSON object, as text only."""

import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from glove_spark.arrays import Floats
from glove_spark.errors import GloveError
from glove_spark.location import PathLike, check_file_writable
from glove_spark.progress import SILENT, Progress
from glove_spark.storage.model import Model
from glove_spark.storage.paths import locate
from glove_spark.vectors.evaluation import evaluate
from glove_spark.vectors.vectors import Vectors

_MAPPED_WORDS = 1500
_SEARCHED_WORDS = 20_000
_NEIGHBORS = 10


def report(
    model: Model | PathLike,
    out: PathLike,
    *,
    analogies: Sequence[PathLike] = (),
    similarity: Sequence[PathLike] = (),
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> None:
    """Write the page to the file `out`, with scores on any test sets that are given."""
    try:
        from plotly.offline import get_plotlyjs
        from sklearn.manifold import TSNE
    except ImportError as error:
        raise GloveError(
            "The report needs plotly and scikit-learn. Add the extra: `pip install '.[report]'` "
            "in a clone."
        ) from error
    check_file_writable(target := locate(out), overwrite)
    model = model if isinstance(model, Model) else Model.open(model)
    vectors = Vectors.load(model)
    with progress.stage("Scoring"):
        scores = evaluate(vectors, analogies=analogies, similarity=similarity)
    scores.pop("with_unseen", None)
    for entry in (*scores["analogies"], *scores["similarity"]):
        entry["file"] = Path(entry["file"]).name
    with progress.stage("Drawing the map"):
        searched = Vectors(vectors.words[:_SEARCHED_WORDS], vectors.array[:_SEARCHED_WORDS])
        data = {
            "model": _shareable(model.describe()),
            "scores": scores,
            "words": searched.words,
            "points": _project(searched.directions[:_MAPPED_WORDS], TSNE),
            "neighbors": _neighbors(searched),
        }
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    script = files(__package__).joinpath("page.js").read_text(encoding="utf-8")
    # With no "<" in it, no word can end the element that holds the data.
    payload = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    scripts = f'<script id="data" type="application/json">{payload}</script>\n'
    scripts += f"<script>{get_plotlyjs()}</script>\n<script>{script}</script>"
    with target.writing() as file:
        file.write_text(template.replace("<!-- scripts -->", scripts), encoding="utf-8")


def _shareable(facts: dict[str, Any]) -> dict[str, Any]:
    """Leave out where things are stored, since reports are passed around."""
    shown = {}
    for key, value in facts.items():
        if key in ("init", "vocab", "stop_words", "phrase_list", "tokenizer") and value:
            shown[key] = value.rstrip("/").rpartition("/")[2]
        elif key not in ("data", "batch", "corpus", "where"):
            shown[key] = _shareable(value) if isinstance(value, dict) else value
    return shown


def _project(directions: Floats, tsne: Any) -> list[list[float]]:
    if len(directions) < 4 or not np.ptp(directions, axis=0).any() or directions.shape[1] < 2:
        points = np.pad(directions, [(0, 0), (0, 1)])[:, :2]
    else:
        perplexity = min(25, (len(directions) - 1) / 3)
        points = tsne(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(directions)
    return list(np.round(points.astype(float), 2).tolist())


def _neighbors(vectors: Vectors) -> list[list[int]]:
    """List, for each word, the id of each neighbour followed by its cosine in hundredths."""
    ids = {word: number for number, word in enumerate(vectors.words)}
    return [
        [part for word, cosine in found for part in (ids[word], round(100 * cosine))]
        for found in vectors.nearest(vectors.words, _NEIGHBORS)
    ]
