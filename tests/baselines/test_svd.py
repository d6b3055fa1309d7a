import numpy as np
import plain
import pytest
import scipy.linalg
from click.testing import CliRunner

from glove_spark import (
    CountSettings,
    GloveError,
    Model,
    Progress,
    SvdSettings,
    Vectors,
    count,
    svd,
    train,
)
from glove_spark.baselines.randomized import truncated_svd
from glove_spark.cli.main import main
from glove_spark.kernels import sizes

DOCUMENTS = plain.zipf_documents(0, documents=150)


def transformed(matrix, transform):
    if transform != "ppmi":
        return {"raw": matrix, "sqrt": np.sqrt(matrix), "log": np.log1p(matrix)}[transform]
    contexts = matrix.sum(axis=0) ** 0.75
    expected = np.outer(matrix.sum(axis=1), contexts / contexts.sum())
    return np.log(np.maximum(matrix / expected.clip(1e-300), 1))


def check(model, matrix):
    left, values, _ = scipy.linalg.svd(matrix, full_matrices=False)
    dim = model.manifest["dim"]
    np.testing.assert_allclose(model.manifest["svd"]["singular_values"], values[:dim], rtol=1e-4)
    found, expected = model.vectors(), left[:, :dim] * np.sqrt(values[:dim])
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3 * values[0] ** 0.5)


@pytest.mark.parametrize(
    ("transform", "context", "partitions"),
    [
        ("ppmi", "symmetric", 1),
        ("ppmi", "left", 6),
        ("raw", "symmetric", 1),
        ("sqrt", "left", 1),
        ("log", "symmetric", 2),
    ],
)
def test_equals_scipy(spark, tmp_path, monkeypatch, request, transform, context, partitions):
    if partitions == 2:  # As a large matrix goes: by stripes, and summed on the executors.
        monkeypatch.setattr(sizes, "is_collected", lambda *_: False)
        request.getfixturevalue("in_tasks")
    corpus = plain.write_corpus(tmp_path / "a.txt", DOCUMENTS)
    counts = count(spark, corpus, tmp_path / "counts", CountSettings(window=2, context=context))
    matrix = plain.dense(counts)
    settings = SvdSettings(dim=6, transform=transform, partitions=partitions)
    check(svd(spark, counts, tmp_path / "model", settings), transformed(matrix, transform))


def test_latent_semantic_analysis(spark, tmp_path):
    frame = spark.createDataFrame([(" ".join(tokens),) for tokens in DOCUMENTS]).repartition(3)
    counts = count(spark, frame, tmp_path / "counts", CountSettings(context="document"))
    words = counts.vocabulary().words.to_pylist()
    matrix = np.array(
        [[tokens.count(word) for tokens in DOCUMENTS if tokens] for word in words], float
    )
    assert sorted(map(tuple, plain.dense(counts).T)) == sorted(map(tuple, matrix.T))
    settings = SvdSettings(dim=5, transform="log", partitions=4)
    check(svd(spark, counts, tmp_path / "model", settings), np.log1p(matrix))
    with pytest.raises(GloveError, match="only svd"):
        train(spark, counts, tmp_path / "glove")


def test_a_narrow_sketch_converges():
    random = np.random.default_rng(0)
    left, right = (np.linalg.qr(random.normal(size=(rows, 200)))[0] for rows in (60_000, 300))
    values = 1 / np.sqrt(np.arange(1, 201))
    matrix = np.float32(left * values @ right.T)
    _, found, iterations = truncated_svd(
        lambda side, dense: (matrix.T if side else matrix) @ dense, matrix.shape, 10, 0, Progress()
    )
    assert iterations > 2
    np.testing.assert_allclose(found, values[:10], rtol=2e-3)


def test_every_command_takes_its_model(spark, finished, tmp_path):
    def call(line):
        return CliRunner().invoke(main, line, catch_exceptions=False)

    assert "Use --dim 60" in call(f"svd {finished} --out {tmp_path}/m").stderr
    for line in (
        "svd {} --out {m} --dim 6",
        "info {m}",
        "export {m} --out {m}.txt",
        "train {} --init {m} --epochs 1 --out {m}2",
    ):
        assert call(line.format(finished, m=tmp_path / "m")).exit_code == 0
    assert Vectors.load(Model.open(tmp_path / "m")).neighbors("t2w0")[0][0].startswith("t2")
    assert "no context vectors" in call(f"evaluate {tmp_path}/m --counts {finished}").stderr
