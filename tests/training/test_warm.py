import numpy as np
import plain
import pytest
from click.testing import CliRunner

from glove_spark import GloVe, GloveError, Model, TrainSettings, Vectors, count, train
from glove_spark.cli.main import main


@pytest.fixture(scope="module")
def grown(spark, tmp_path_factory):
    """Counts with one more word in each topic, and so with other ids."""
    folder = tmp_path_factory.mktemp("grown")
    corpus = plain.write_corpus(folder / "a.txt", plain.topic_documents(seed=1, words=11))
    return count(spark, corpus, folder / "counts")


def distances(old, new):
    old, new = Vectors.load(old), Vectors.load(new)
    moved = new.array[[new.words.index(word) for word in old.words]] - old.array
    return np.linalg.norm(moved, axis=1) / np.linalg.norm(old.array, axis=1)


@pytest.mark.parametrize(("source", "partitions"), [("model", 1), ("vectors.txt", 4)])
def test_known_words_stay_and_new_ones_find_their_topic(
    spark, finished, grown, tmp_path, source, partitions
):
    settings = TrainSettings(dim=8, epochs=8, init=finished / source, partitions=partitions, seed=1)
    model = train(spark, grown, tmp_path, settings)
    assert distances(finished, model).mean() < 0.3
    for topic in range(6):
        nearest = Vectors.load(model).neighbors(f"t{topic}w10", 3)
        assert {word[:2] for word, _ in nearest} == {f"t{topic}"}


def test_a_model_starts_exactly_where_it_was(spark, finished, tmp_path):
    settings = TrainSettings(dim=8, epochs=1, init=finished, learning_rate=1e-9)
    model = train(spark, finished, tmp_path, settings)
    for side in ("words", "contexts"):
        np.testing.assert_allclose(
            model.parameters(side), Model.open(finished).parameters(side), atol=1e-6
        )


@pytest.mark.parametrize("partitions", [1, 4])
def test_an_anchor_holds_known_words(spark, finished, grown, tmp_path, partitions):
    moved = []
    for anchor in (0, 1000):
        settings = TrainSettings(
            dim=8, epochs=4, init=finished, anchor=anchor, l2=5, partitions=partitions
        )
        moved.append(
            distances(finished, train(spark, grown, tmp_path / str(anchor), settings)).mean()
        )
    assert moved[1] < moved[0] / 4


def test_the_start_sets_the_dimensions_and_is_matched_in_any_case(spark, finished, tmp_path):
    (tmp_path / "v.txt").write_text("T0W0 1 2 3\nother 3 2 1\n")
    command = f"train {finished} --out {tmp_path}/m --epochs 1 --init {tmp_path}/v.txt"
    assert "Use --dim 3" in CliRunner().invoke(main, f"{command} --dim 100").stderr
    assert "1 of 60 words start from" in CliRunner().invoke(main, command).stderr
    (tmp_path / "v.txt").write_text("other 3 2 1\n")
    with pytest.raises(GloveError, match="none of the words"):
        train(spark, finished, tmp_path / "n", TrainSettings(dim=3, init=tmp_path / "v.txt"))


def test_the_start_sets_the_dimensions_in_python_and_spark_ml(spark, finished, tmp_path):
    assert (
        train(spark, finished, tmp_path, TrainSettings(epochs=1, init=finished)).manifest["dim"]
        == 8
    )
    tokens = spark.createDataFrame([(x,) for x in plain.topic_documents()], ["tokens"])
    model = GloVe(inputCol="tokens", maxIter=1, init=str(finished)).fit(tokens)
    assert model.getVectorSize() == model.vectors.dim == 8
