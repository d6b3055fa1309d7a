"""Balanced vectors, and the defaults that follow the size of the counts."""

from dataclasses import replace

import numpy as np
import pytest

import glove_spark
from glove_spark import ExportSettings, TrainSettings, Vectors
from glove_spark.kernels.objective import Objective
from glove_spark.training.recipe import choose_flattening, choose_objective
from glove_spark.vectors import combining

BALANCED = TrainSettings(dim=8, combine="balanced", discount=0.4)


def test_the_projection_equals_plain_steps(monkeypatch):
    monkeypatch.setattr(combining, "_ROWS_AT_ONCE", 64)
    random, dim = np.random.default_rng(0), 6
    w, c = np.float32(random.normal(1, np.geomspace(9, 1, dim), (2, 300, dim)))
    frequencies = random.uniform(5, 1000, 300)
    rows = np.c_[w + c, 0.8 * (w - c)]
    rows = rows - np.average(rows, 0, frequencies**0.5)
    _, lengths, directions = np.linalg.svd(rows * frequencies[:, None] ** 0.375)
    expected = rows @ directions[:dim].T * ((lengths[dim // 2] / lengths[:dim]) ** 0.5).clip(0.4, 1)

    def sides(side, span):
        return (w, c)[side][span]

    found = combining.combine(
        sides, 300, dim, combining.fit_projection(sides, dim, frequencies, 0.5)
    )
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=0.01)
    # No rotation would bring it nearer to the sums.
    agreement = (found * frequencies[:, None] ** 0.75).T @ rows[:, :dim]
    np.testing.assert_allclose(agreement, agreement.T, atol=1e-4 * agreement.max())


@pytest.mark.parametrize("partitions", [1, 6])
def test_a_balanced_model_gives_the_same_vectors_everywhere(spark, finished, tmp_path, partitions):
    model = glove_spark.train(
        spark, finished, tmp_path / "m", replace(BALANCED, partitions=partitions)
    )
    w, c = (model.parameters(side)[:, :-1] for side in ("words", "contexts"))
    own = np.c_[w, c, np.ones(len(w))] @ model.optional("projection")
    np.testing.assert_allclose(Vectors.load(model).array, own, atol=1e-5)
    assert all(word[:2] == "t1" for word, _ in Vectors.load(model).neighbors("t1w1", 9))
    for which, expected in ((None, model.vectors()), ("sum", w + c)):
        (file,) = glove_spark.export(
            model, tmp_path / f"{which}.txt", ExportSettings(vectors=which)
        )
        np.testing.assert_array_equal(Vectors.load(file).array, expected)
    fit = glove_spark.evaluate(model, counts=finished)["counts"]
    assert fit["cost"] == pytest.approx(model.manifest["cost"], rel=0.3)


def test_a_warm_start_stays_in_the_earlier_models_space(spark, finished, tmp_path):
    first = glove_spark.train(spark, finished, tmp_path / "first", BALANCED)
    warm = TrainSettings(init=first.root.uri, epochs=1, learning_rate=1e-9)
    np.testing.assert_allclose(
        glove_spark.train(spark, finished, tmp_path / "m", warm).vectors(),
        first.vectors(),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    ("chosen", "total", "pairs", "objective", "flattening"),
    [
        ({}, 1e7, 10**6, Objective(), None),
        ({}, 1e8, 6 * 10**7, Objective(100, 0.75, 0.4), 0.25),
        ({}, 1e12, 10**10, Objective(1000, 0.6, 0.4), 0.55),
        ({"l2": 0}, 1e12, 10**10, Objective(), None),
        (
            {"x_max": 10, "alpha": 0.75, "discount": 0, "combine": "sum"},
            1e12,
            10**10,
            Objective(10),
            None,
        ),
    ],
)
def test_defaults_follow_the_counts_and_flags_give_the_papers(
    chosen, total, pairs, objective, flattening
):
    assert choose_objective(TrainSettings(**chosen), total, pairs) == pytest.approx(objective)
    assert choose_flattening(TrainSettings(**chosen), total, pairs) == pytest.approx(flattening)


def test_the_discount_lowers_small_counts_and_keeps_their_order():
    counts = np.float32([1e-30, 0.1, 2, 1e4, 1e30])
    found = Objective(discount=0.4).targets(np.log(counts))
    np.testing.assert_allclose(found, np.log(counts) - 0.4 * np.log1p(2 / counts), rtol=1e-5)
    assert (np.diff(found) > 0).all()
