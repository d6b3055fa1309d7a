import json
import subprocess
import sys

import numpy as np
import plain
import pytest
import scipy.special
from click.testing import CliRunner

from glove_spark import (
    Counts,
    CountSettings,
    GloveError,
    GloVeModel,
    Model,
    Vectors,
    count,
    evaluate,
    import_counts,
    ratios,
)
from glove_spark.cli.main import main
from glove_spark.vectors import vectors as module


@pytest.fixture
def vectors(monkeypatch):
    monkeypatch.setattr(module, "_ROWS_AT_ONCE", 7)
    monkeypatch.setattr(module, "_QUERIES_AT_ONCE", 3)
    array = np.random.default_rng(0).normal(size=(50, 5)).astype(np.float32)
    return Vectors([f"w{n}" for n in range(50)], array)


def assert_same(found, expected):
    assert [word for word, _ in found] == [word for word, _ in expected]
    np.testing.assert_allclose([x for _, x in found], [x for _, x in expected], atol=1e-5)


@pytest.mark.parametrize("top", [1, 10, 99])
def test_answers_equal_gensims(gensim, vectors, top):
    theirs = vectors.to_gensim()
    for word, found in zip(vectors, vectors.nearest(vectors.words, top), strict=True):
        assert_same(found, theirs.most_similar(word, topn=top))
    assert_same(
        vectors.nearest(vectors.array[:2], top)[1], theirs.similar_by_vector(vectors["w1"], top)
    )
    assert_same(
        vectors.analogy("w1", "w2", "w3", top), theirs.most_similar(["w2", "w3"], ["w1"], top)
    )
    assert vectors.similarity("w1", "w2") == pytest.approx(theirs.similarity("w1", "w2"), abs=1e-6)


def test_later_searches_equal_the_first(finished, monkeypatch):
    monkeypatch.setattr(module, "_ROWS_AT_ONCE", 2)
    vectors = Vectors.load(finished)
    first = vectors.neighbors(vectors.words[3])
    assert_same(vectors.neighbors(vectors.words[3]), first)


def test_a_search_sees_changes_to_the_callers_array(tmp_path):
    given = Vectors(["a", "b"], array := np.float32([[1, 0], [3, 4]]))
    (tmp_path / "v.txt").write_text("a 1 0\nb 3 4\n")
    copied = Vectors.load(tmp_path / "v.txt").in_memory()
    copied.neighbors("a")  # It keeps the lengths, until it or a copy gives out its array.
    shared = (loaded := Vectors.load(tmp_path / "v.txt")).array
    for vectors, rows in (
        (given, array),
        (copied, copied.in_memory().array),
        (loaded.in_memory(), shared),
    ):
        assert_same(vectors.neighbors("a"), [("b", 0.6)])
        rows[1] *= 10
        assert_same(vectors.neighbors("a"), [("b", 0.6)])


def test_early_finds_scan_the_words_and_agree_with_later_ones():
    vectors = Vectors(np.array(["b", "a", "a"]), np.eye(3, dtype=np.float32))
    found = [[vectors.lexicon.find(word) for word in "aAz"] for _ in range(10)]
    assert found == [[1, 1, None]] * 10


def test_an_unknown_word_gets_close_spellings():
    vectors = Vectors(["paris", "parks", "london"], np.eye(3, dtype=np.float32))
    assert "paris" in vectors
    assert "pari" not in vectors
    for typed in ("Pari", "pariss"):
        with pytest.raises(GloveError, match="Did you mean 'paris'"):
            vectors[typed]
    with pytest.raises(GloveError, match=r"\(queries, 3\)"):
        vectors.nearest([[1, 2]])


def test_a_query_loads_neither_spark_nor_numba(finished):
    code = "import sys; from glove_spark.cli.main import main; "
    code += "main(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", code, "analogy", finished, "T0W0", "t0w1", "t1w0"]
    answer, modules = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert answer.startswith("t1w")
    assert not {"pyspark", "numba", "pandas"} & set(modules.split())


def softmax(model):
    return scipy.special.softmax(
        plain.predictions(*(model.parameters(s).astype(float) for s in ("words", "contexts"))),
        axis=1,
    )


def test_ratios_of_counts_and_of_the_model(finished):
    counts = Counts.open(finished)
    matrix, ids = (
        plain.dense(counts),
        {w: n for n, w in enumerate(counts.vocabulary().words.to_pylist())},
    )
    command = f"ratios {finished} T0W0 t0w1 t0w0 t0w1 t0w2 t1w0"
    *found, apart = json.loads(CliRunner().invoke(main, f"{command} --json").stdout)
    assert (apart["first"], apart["ratio"]) == (0, None)
    for entry in found:
        for got, shares in (
            (entry, matrix / matrix.sum(1, keepdims=True)),
            (entry["model"], softmax(Model.open(finished))),
        ):
            first, second = shares[[ids["t0w0"], ids["t0w1"]], ids[entry["probe"]]]
            assert [got["first"], got["second"], got["ratio"]] == pytest.approx(
                [first, second, first / second], rel=1e-4
            )
    assert "model P(k|t0w1)" in CliRunner().invoke(main, command).stdout


def test_the_words_that_tell_two_apart(spark, tmp_path):
    lines = ["ice solid", "steam gas", "ice water", "steam water"] * 20 + ["ice rare", "ice gas"]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    counts = count(spark, tmp_path / "a.txt", tmp_path / "c", CountSettings(min_count=1))
    assert [entry["probe"] for entry in ratios(counts, "ice", "steam", top=1)] == ["solid", "gas"]
    assert "rare" not in [entry["probe"] for entry in ratios(counts, "ice", "steam")]


def test_cost_and_entropies_equal_plain(finished):
    model, matrix = Model.open(finished), plain.dense(Counts.open(finished))
    sides = [model.parameters(side) for side in ("words", "contexts")]
    observed = matrix / matrix.sum(axis=1, keepdims=True)
    cross = -np.sum(observed * np.log(softmax(model)), axis=1)
    divergence = scipy.special.rel_entr(observed, softmax(model)).sum(axis=1)
    assert evaluate(finished, counts=finished)["counts"] == pytest.approx(
        {
            "cost": plain.objective(*sides, *plain.weights_and_logs(matrix)) / 600,
            "cross_entropy": cross.mean(),
            "kl_divergence": divergence.mean(),
            "weighted_cross_entropy": np.average(cross, weights=matrix.sum(axis=1)),
            "weighted_kl_divergence": np.average(divergence, weights=matrix.sum(axis=1)),
            "coverage": 1,
            "words_scored": 60,
        },
        rel=1e-3,
    )


def test_one_rule_finds_a_word_everywhere(spark, tmp_path):
    rows = [(word, "NASA", 1.0 + n) for n, word in enumerate(["apple", "Apple", "café", "x"])]
    counts = import_counts(
        spark, spark.createDataFrame(rows, ["word", "context", "count"]), tmp_path / "c"
    )
    vectors = Vectors(["Apple", "apple", "NASA", "café"], np.eye(4, dtype=np.float32))
    model = GloVeModel(vectors).setInputCol("t").setOutputCol("v")
    model.save(str(tmp_path / "saved"))
    typed = {"Apple": 0, "apple": 1, "APPLE": 1, "nasa": 2, "CAFE\u0301": 3}
    frame = spark.createDataFrame([([word],) for word in typed], "t array<string>")
    for one in (model, GloVeModel.load(str(tmp_path / "saved"))):
        assert [row.v.toArray().argmax() for row in one.transform(frame).collect()] == [
            *typed.values()
        ]
    for word, own in typed.items():
        assert vectors[word].argmax() == own
        assert ratios(counts, "x", "x", [word])[0]["probe"] == vectors.words[own]
        (tmp_path / "s").write_text(
            "".join(f"{word} {w} {int(n == own)}\n" for n, w in enumerate(vectors.words))
        )
        assert evaluate(vectors, similarity=[tmp_path / "s"])["similarity"][0][
            "pearson"
        ] == pytest.approx(1)


def test_control_characters_are_not_printed(tmp_path):
    (file := tmp_path / "v.txt").write_text("a 1 0\nb 0 1\nb 1 1\n\x1b[31mred\x9b\u202e 1 1\n")
    for line in ("neighbors {} a", "analogy {} a b a"):
        result = CliRunner().invoke(main, line.format(file), color=True)
        assert r"\x1b[31mred\x9b\u202e 0." in result.stdout
        assert "Dropped 1 repeated" in result.stderr
