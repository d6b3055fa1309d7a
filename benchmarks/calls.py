"""The Python and Spark ML forms of using a model, beside gensim and MLlib with the same vectors."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from gensim.models import KeyedVectors
from pyspark.ml.feature import Word2Vec, Word2VecModel
from pyspark.sql import DataFrame, SparkSession

import glove_spark
from benchmarks.measure import EXISTING, median_seconds, print_head, print_row
from glove_spark import ExportSettings, GloVeModel, Vectors

_DOCUMENTS, _LENGTH = 20_000, 100


def _compare(
    title: str, ours: Callable[[], Any], theirs: Callable[[], Any], repeats: int = 1
) -> None:
    print_row(title, *(f"{median_seconds(work, repeats):.3g}" for work in (ours, theirs)))


def _in_python(run: Path, documents: list[list[str]], folder: Path) -> None:
    vectors, (a, b, c) = Vectors.load(run), documents[0][:3]
    (keyed := vectors.to_gensim()).save(native := str(folder / "native"))
    _compare(
        "`Vectors.load`, and one `neighbors`",
        lambda: Vectors.load(run).neighbors(a),
        lambda: KeyedVectors.load(native, mmap="r").most_similar(a),
    )
    _compare("`neighbors`", partial(vectors.neighbors, a), partial(keyed.most_similar, a), 5)
    _compare(
        "`analogy`", partial(vectors.analogy, a, b, c), partial(keyed.most_similar, [b, c], [a]), 5
    )
    _compare(
        "`nearest`, for 100 words",
        partial(vectors.nearest, documents[0]),
        lambda: list(map(keyed.most_similar, documents[0])),
    )
    _compare(
        f"`embed`, {len(documents):,} documents",
        partial(vectors.embed, documents),
        lambda: [keyed.get_mean_vector(one, pre_normalize=False) for one in documents],
    )


def _as_word2vec(spark: SparkSession, run: Path, frame: DataFrame, dim: int, path: Path) -> None:
    """Save a ``Word2VecModel``, and put the run's vectors in the place of its own."""
    tiny = Word2Vec(vectorSize=dim, maxIter=0, minCount=1, inputCol="tokens", outputCol="mean")
    tiny.fit(frame.limit(1)).save(str(path))
    glove_spark.export(run / "model", file := path / "v.parquet", ExportSettings(format="parquet"))
    spark.read.parquet(str(file)).write.mode("overwrite").parquet(str(path / "data"))


def _in_spark(spark: SparkSession, run: Path, documents: list[list[str]], folder: Path) -> None:
    def consume(frame: DataFrame) -> None:
        frame.write.format("noop").mode("append").save()

    frame = spark.createDataFrame([(one,) for one in documents], "tokens array<string>").cache()
    consume(frame)
    made = GloVeModel(Vectors.load(run)).setInputCol("tokens").setOutputCol("mean")
    made.save(str(folder / "ours"))
    _as_word2vec(spark, run, frame, made.vectors.dim, folder / "theirs")
    models: dict[str, Any] = {}

    def load(kind: Any, name: str) -> None:
        models[name] = kind.load(str(folder / name))

    _compare(
        "`GloVeModel.load`",
        partial(load, GloVeModel, "ours"),
        partial(load, Word2VecModel, "theirs"),
    )
    calls: dict[str, tuple[Callable[[Any], Any], int]] = {
        "`findSynonymsArray`": (lambda model: model.findSynonymsArray(documents[0][0], 10), 5),
        "The first `transform`": (lambda model: consume(model.transform(frame)), 1),
        "A later `transform`": (lambda model: consume(model.transform(frame)), 1),
        # These come last, since MLlib's may not end on a large model.
        "`save`": (lambda model: model.save(str(folder / f"saved-{id(model)}")), 1),
        "`getVectors`": (lambda model: consume(model.getVectors()), 1),
    }
    for title, (call, repeats) in calls.items():
        ours, theirs = (partial(call, model) for model in models.values())
        _compare(title, ours, theirs, repeats)


@click.command()
@click.argument("run", type=EXISTING)
@click.option("--heap", default="12g", show_default=True, help="MLlib keeps its model in the JVM.")
def main(run: Path, heap: str) -> None:
    """Time calls on the model in RUN. The documents are its words, drawn by Zipf's law."""
    words = np.array(Vectors.load(run).words, object)
    ranks = len(words) ** np.random.default_rng(0).random((_DOCUMENTS, _LENGTH))
    documents = words[ranks.astype(int) - 1].tolist()
    print_head(f"{len(words):,} words", "Seconds", "The peer's")
    conf = {
        "spark.driver.memory": heap,
        "spark.driver.maxResultSize": "0",
        "spark.rpc.message.maxSize": "2047",
    }
    with tempfile.TemporaryDirectory() as folder:
        _in_python(run, documents, Path(folder))
        with glove_spark.start_spark(conf=conf) as spark:
            _in_spark(spark, run, documents, Path(folder))


if __name__ == "__main__":
    main()
