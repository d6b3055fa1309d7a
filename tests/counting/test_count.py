import math
import re
from pathlib import Path

import duckdb
import numpy as np
import plain
import pytest

from glove_spark import Counts, CountSettings, GloveError, count
from glove_spark.counting import pairs, vocabulary
from glove_spark.storage.paths import locate
from glove_spark.storage.tables import ParquetPairs


def check(counts, documents, settings):
    words = plain.vocabulary(documents, settings)
    stored = counts.vocabulary()
    assert list(zip(stored.words.to_pylist(), stored.frequencies, strict=True)) == words
    expected = plain.cooccurrences(documents, dict(words), settings)
    assert plain.stored_cells(counts) == expected
    facts = counts.describe()
    assert facts["words"] == len(words)
    assert facts["tokens"] == sum(map(len, documents))
    assert facts["documents"] == sum(map(bool, documents))
    assert facts["pairs"] == len(expected)
    assert facts["total"] == pytest.approx(math.fsum(expected.values()), rel=1e-12)


def frame(spark, documents, partitions):
    rows = [(" ".join(tokens),) for tokens in documents]
    return spark.createDataFrame(rows, "line string").repartition(partitions)


@pytest.mark.parametrize(
    ("settings", "partitions"),
    [
        (CountSettings(), 1),
        (CountSettings(max_vocab=10**9), 7),
        (CountSettings(min_count=1, window=3, context="left", weighting="flat"), 3),
        (CountSettings(min_count=2, max_vocab=41, context="right", tokenizer="whitespace"), 2),
    ],
)
def test_equals_a_plain_counter(spark, tmp_path, monkeypatch, settings, partitions):
    monkeypatch.setattr(pairs, "_VISITS_A_BUCKET", 40_000 // partitions)
    documents = plain.zipf_documents(partitions)
    check(
        count(spark, frame(spark, documents, partitions), tmp_path, settings), documents, settings
    )


@pytest.mark.parametrize("on_the_driver", [0, 1 << 20])
def test_the_words_of_several_tasks_add_up(spark, tmp_path, monkeypatch, on_the_driver):
    monkeypatch.setattr(vocabulary, "_MOST_TEXT_ON_THE_DRIVER", on_the_driver)
    monkeypatch.setattr("glove_spark.corpus.splits._LEAST_A_TASK", 1000)
    documents, settings = plain.zipf_documents(0), CountSettings(min_count=2, max_vocab=41)
    corpus = plain.write_corpus(tmp_path / "a.txt", documents)
    check(count(spark, corpus, tmp_path / "out", settings), documents, settings)


@pytest.mark.parametrize("tokenizer", ["words", "whitespace"])
def test_a_file_as_windows_saves_it(spark, tmp_path, tokenizer):
    (tmp_path / "a.txt").write_bytes("\ufeffone  two\r\n\r\n\ttwo café \r\ncafé last".encode())
    settings = CountSettings(min_count=1, tokenizer=tokenizer)
    documents = [["one", "two"], ["two", "café"], ["café", "last"]]
    check(count(spark, tmp_path / "a.txt", tmp_path / "out [1]", settings), documents, settings)


def test_arrays_are_tokens_as_they_stand(spark, tmp_path):
    rows = [(["New York", None, "", "é!"],), (None,), ([],), (["é!", "É!"],)]
    settings = CountSettings(min_count=1)
    counts = count(spark, spark.createDataFrame(rows, "t array<string>"), tmp_path, settings)
    check(counts, [["New York", "é!"], ["é!", "É!"]], settings)


def test_subsampling_does_not_depend_on_the_partitioning(spark, tmp_path):
    documents, settings = plain.zipf_documents(0), CountSettings(subsample=0.01, seed=3)
    one, many = (
        plain.stored_cells(count(spark, frame(spark, documents, n), tmp_path / str(n), settings))
        for n in (1, 5)
    )
    exact = plain.cooccurrences(documents, dict(plain.vocabulary(documents, settings)), settings)
    assert one == many
    assert 0 < one["w1", "w1"] < exact["w1", "w1"] / 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "corpus is empty"),
        (" \n...\n", "corpus is empty"),
        ("a b c", "vocabulary is empty.*--min-count"),
        ("a\n" * 9, "share a line"),
    ],
)
def test_nothing_to_count(spark, tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(GloveError, match=message):
        count(spark, tmp_path / "a.txt", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_documented_queries(spark, finished):
    page = (Path(__file__).parents[2] / "docs/formats.md").read_text(encoding="utf-8")
    page = page.replace("out/counts", f"{finished}/counts")
    for_duckdb, for_spark = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    expected = sorted((*pair, x) for pair, x in plain.stored_cells(Counts.open(finished)).items())
    assert sorted(duckdb.sql(for_duckdb).fetchall()) == expected
    assert sorted(map(tuple, spark.sql(for_spark).collect())) == expected


def test_a_task_that_failed_leaves_no_file_of_counts(spark, tmp_path):
    """Its worker sees only the end of its input, and may outlive the attempt that succeeds."""

    rows = plain.rows_of(np.ones((2100, 2100)))  # Enough for a file.

    def fail_late(_):
        yield rows
        raise RuntimeError("late")

    with pytest.raises(Exception, match="late"):
        ParquetPairs(locate(tmp_path)).write(spark.range(1, numPartitions=1), fail_late, False)
    assert not list(tmp_path.glob("pairs/part-*"))
