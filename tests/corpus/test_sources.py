"""Every route from files to counts, on real Spark."""

import base64
import bz2
import csv
import gzip
import json
import random
import shutil
import textwrap

import numpy as np
import plain
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as sql

from glove_spark import CountSettings, ExportSettings, GloveError, count, export, report
from glove_spark.corpus import sources, splits

DOCUMENTS = plain.zipf_documents(0, documents=100)
EVERY_WORD = CountSettings(min_count=1)


def check(counts, documents, settings=EVERY_WORD):
    plain.assert_counts(counts, documents, settings)
    assert counts.manifest["tokens"] == sum(map(len, documents))


def write_every_format(folder):
    (folder / "in ner").mkdir(parents=True)
    texts = [[" ".join(tokens) for tokens in DOCUMENTS[n::10]] for n in range(10)]
    lines = ["\n".join(part).encode() for part in texts]
    records = ["".join(json.dumps({"id": 1, "body": x}) + "\n" for x in p).encode() for p in texts]
    (folder / "a[1]{b,c} 100%20é#?.txt").write_bytes(lines[0])
    (folder / "in ner/b.txt.gz").write_bytes(gzip.compress(lines[1]))
    (folder / "c.bz2").write_bytes(bz2.compress(lines[2]))
    (folder / "d.txt.zst").write_bytes(pa.compress(lines[3], "zstd"))
    (folder / "e.jsonl").write_bytes(records[4])
    (folder / "f.json.zstd").write_bytes(pa.compress(records[5], "zstd"))
    for name, part, delimiter in (("g.csv", texts[6], ","), ("h.tsv", texts[7], "\t")):
        with (folder / name).open("w", newline="") as file:
            wrapped = (text.replace(" ", "\n", 1) for text in part)
            csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(wrapped)])
    for name, part in (("i.parquet", texts[8]), ("j.parquet", texts[9])):
        pq.write_table(pa.table({"text": [*part, None]}), folder / name, row_group_size=2)
    (folder / "empty.txt").touch()


@pytest.mark.parametrize("route", ["local", "local, cut up", "remote"])
def test_a_folder_of_every_format(spark, tmp_path, remote, monkeypatch, route):
    write_every_format(tmp_path / "corpus")
    if route == "local, cut up":
        monkeypatch.setattr(splits, "MOST_A_TASK", 4000)
        monkeypatch.setattr(splits, "_LEAST_A_TASK", 400)
        monkeypatch.setattr(sources, "_LARGE_BZIP2", 0)
    root = remote if route == "remote" else tmp_path
    counts = count(spark, f"{root}/corpus", tmp_path / "out", EVERY_WORD)
    check(counts, DOCUMENTS)
    assert counts.manifest["corpus_files"] == 11


@pytest.mark.parametrize(("name", "compress"), [("a.gz", gzip.compress), ("a.bz2", bz2.compress)])
def test_an_archive_that_spark_finds_cut_short_is_named(spark, tmp_path, remote, name, compress):
    content = compress(b"".join(b"%d b c\n" % n for n in range(99_999)), 1)
    (tmp_path / name).write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(GloveError, match=f"Cannot read .*{name}"):
        count(spark, f"{remote}/{name}", tmp_path / "out")


def test_names_that_spark_would_skip(spark, tmp_path, remote):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/_a.txt").write_text("a b")
    with pytest.raises(GloveError, match=r"_a\.txt.*Rename it"):
        count(spark, f"{remote}/corpus", tmp_path / "out")
    (tmp_path / "corpus/12:30.txt").write_text("c d")
    check(count(spark, tmp_path / "corpus", tmp_path / "out", EVERY_WORD), [["a", "b"], ["c", "d"]])


@pytest.mark.parametrize("route", ["local", "remote"])
def test_wrapped_prose_in_utf16(spark, tmp_path, remote, route):
    (tmp_path / "corpus").mkdir()
    for number, tokens in enumerate(DOCUMENTS[:9]):
        (tmp_path / f"corpus/{number}.csv").write_text("\n".join(tokens), encoding="utf-16")
    settings = CountSettings(min_count=1, document="file", encoding="utf-16", input_format="text")
    root = remote if route == "remote" else tmp_path
    check(count(spark, f"{root}/corpus", tmp_path / "out", settings), DOCUMENTS[:9])


@pytest.mark.parametrize("route", ["local", "remote"])
def test_a_crawl(spark, tmp_path, remote, notes, route):
    blob = base64.urlsafe_b64encode(np.random.default_rng(0).bytes(750_000))
    good = b'{"text": "a b %b c"}\n{"text": "<unk> a"}\n' % blob
    (tmp_path / "old one.jsonl").write_bytes(good + b'{"text": "caf\xe9"}\n{"text": "cu')
    corpus = f"{remote if route == 'remote' else tmp_path}/old one.jsonl"
    with pytest.raises(GloveError, match=r"old one\.jsonl is not UTF-8"):
        count(spark, corpus, tmp_path / "out")
    settings = CountSettings(min_count=1, tokenizer="whitespace", skip_bad_records=True)
    counts = count(spark, corpus, tmp_path / "out", settings, progress=notes)
    assert counts.vocabulary().words.to_pylist() == ["a", "<unk>", "b", "c"]
    assert plain.stored_cells(counts)["b", "c"] == 1
    assert (counts.manifest["skipped"], counts.manifest["long_tokens"]) == (2, 1)
    assert "old one.jsonl" in notes.text


@pytest.mark.parametrize("route", ["file", "DataFrame"])
def test_one_long_line_is_exact_and_shared_among_the_cores(spark, tmp_path, route):
    ids = np.random.default_rng(0).integers(40, size=1_500_000)
    text = " ".join(np.array([f"w{n}" for n in range(40)])[ids])
    (tmp_path / "text8").write_text(text)
    corpus = tmp_path / "text8" if route == "file" else spark.createDataFrame([(text,)])
    spark.sparkContext.setJobGroup(route, "")
    counts = count(spark, corpus, tmp_path / "out", CountSettings(window=5, weighting="flat"))
    expected = np.zeros((40, 40))
    for distance in range(1, 6):
        np.add.at(expected, (ids[distance:], ids[:-distance]), 1)
    assert plain.stored_cells(counts) == {
        (f"w{i}", f"w{j}"): x for (i, j), x in np.ndenumerate(expected + expected.T)
    }
    assert counts.manifest["documents"] == 1
    tracker = spark.sparkContext.statusTracker()
    stages = sorted(tracker.getJobInfo(max(tracker.getJobIdsForGroup(route))).stageIds)
    assert [tracker.getStageInfo(stage).numTasks for stage in stages[1:]] == [2, 2]


def test_any_dataframe(spark, tmp_path):
    frame = spark.createDataFrame(
        [(1, "x y", ["A", "b"])], "id int, `ti.tle` string, t array<string>"
    )
    with pytest.raises(GloveError, match=r"'id', 'ti\.tle', 't'.*--text-column"):
        count(spark, frame, tmp_path)
    with pytest.raises(GloveError, match="'id' holds int32"):
        count(spark, frame, tmp_path, CountSettings(text_column="id"))
    check(count(spark, frame.drop("t"), tmp_path / "only", EVERY_WORD), [["x", "y"]])
    check(
        count(spark, frame, tmp_path / "t", CountSettings(min_count=1, text_column="t")),
        [["A", "b"]],
    )


def test_parquet_columns_of_other_types(spark, tmp_path):
    (folder := tmp_path / "corpus").mkdir()
    pq.write_table(
        pa.table({"n": [1], "w": pa.array(["A b"]).dictionary_encode()}), folder / "a.pq"
    )
    pq.write_table(pa.table({"tokens": [["C d", None, "e"], None]}), folder / "b.pq")
    pq.write_table(pa.table({"text": pa.nulls(2)}), folder / "c.pq")
    check(count(spark, folder, tmp_path / "out", EVERY_WORD), [["a", "b"], ["C d", "e"]])


def test_a_remote_table_that_lacks_the_column_is_named(spark, tmp_path, remote, notes):
    pq.write_table(pa.table({"text": ["a b"]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"body": ["c d"]}), tmp_path / "b.parquet")
    count(spark, f"{remote}/*.parquet", tmp_path / "out", EVERY_WORD, progress=notes)
    assert "b.parquet" in notes.text


def test_a_fixed_vocabulary_and_stop_words(spark, tmp_path, notes):
    (corpus := tmp_path / "a.txt").write_text("The cat don't sit on the café mat, the cat")
    (tmp_path / "vocab").write_bytes(
        "\ufeffCat 9\r\n\r\ncafe\u0301\r\nthe\r\nunseen\r\ncat".encode()
    )
    (tmp_path / "stop").write_text("THE\ndon't\n")
    fixed = CountSettings(vocab=tmp_path / "vocab", stop_words=tmp_path / "stop", window=1)
    counts = count(spark, corpus, tmp_path / "fixed", fixed, progress=notes)
    assert counts.vocabulary().words.to_pylist() == ["cat", "café", "unseen"]
    assert plain.stored_cells(counts) == {("cat", "café"): 2, ("café", "cat"): 2}
    assert "'unseen'" in notes.text
    stopped = CountSettings(stop_words=tmp_path / "stop", min_count=1, max_vocab=3)
    words = count(spark, corpus, tmp_path / "stopped", stopped).vocabulary().words
    assert words.to_pylist() == ["cat", "café", "mat"]
    (tmp_path / "stop").write_text("a\nb c d\n")
    with pytest.raises(GloveError, match="line 2"):
        count(spark, corpus, tmp_path / "bad", stopped)


@pytest.mark.parametrize("route", ["local", "remote"])
def test_hard_wrapped_prose(spark, tmp_path, remote, notes, monkeypatch, route):
    monkeypatch.setattr(splits, "_LEAST_A_TASK", 400)
    long = [tokens for tokens in DOCUMENTS if len(tokens) > 50]
    (tmp_path / "a.txt").write_text("\n\n".join(textwrap.fill(" ".join(x), 50) for x in long))
    corpus = f"{remote if route == 'remote' else tmp_path}/a.txt"
    by_paragraph = CountSettings(min_count=1, document="paragraph")
    check(count(spark, corpus, tmp_path / "paragraphs", by_paragraph, progress=notes), long)
    count(spark, plain.write_corpus(tmp_path / "b.txt", DOCUMENTS), tmp_path / "b", progress=notes)
    assert not notes.text
    count(spark, corpus, tmp_path / "lines", progress=notes)
    assert "--document paragraph" in notes.text


def test_our_own_output_is_not_taken_for_text(spark, finished, tmp_path, remote, notes):
    shutil.copytree(finished, (folder := tmp_path / "corpus") / "run")
    plain.write_corpus(folder / "a.txt", DOCUMENTS)
    (folder / "prices.txt").write_text("tea 1.5\ncake 20\n")
    report(finished, folder / "report.html")
    for name in ("v.txt", "v.bin", "v.npy", "v.parquet"):
        export(finished, folder / name)
    for name, format in (("v.vec", "word2vec"), ("s.bin", "stanford"), ("counts", "stanford")):
        export(finished, folder / name, ExportSettings(format=format))
    documents = [*DOCUMENTS, ["tea", "1", "5"], ["cake", "20"]]
    for corpus in (folder, f"{folder}/**/*", f"{remote}/corpus/*", sorted(folder.rglob("*"))):
        counts = count(spark, corpus, tmp_path / "out", EVERY_WORD, overwrite=True, progress=notes)
        check(counts, documents)
    assert "Left out 12 report(s) or file(s)" in notes.text
    with pytest.raises(GloveError, match="--input-format"):
        count(spark, folder / "v.txt", tmp_path / "refused")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            ['{"title": "my dataset"}', '{"title": "one", "text": "real"}'],
            "1.jsonl has the key 'text'",
        ),
        (['{"title": "x"}\n' * 1000 + '{"title": "one", "text": "real"}'], "has the key 'text'"),
        (['{"text": "a b"}', '{"body": "c d"}'], "1.jsonl has no 'text', but 'body'"),
        (['{"text": ["The cat sat.", "The dog ran."]}'], "--arrays sentences"),
    ],
)
def test_json_whose_text_is_in_doubt(spark, tmp_path, files, message):
    for number, content in enumerate(files):
        (tmp_path / f"{number}.jsonl").write_text(content)
    with pytest.raises(GloveError, match=message):
        count(spark, f"{tmp_path}/*.jsonl", tmp_path / "out", EVERY_WORD)


def test_a_json_file_is_judged_whole_although_it_is_cut_up(spark, tmp_path, notes):
    (tmp_path / "a.jsonl").write_text('{"id": 1}\n{"text": "a b"}\n')
    check(
        count(spark, tmp_path / "a.jsonl", tmp_path / "out", EVERY_WORD, progress=notes),
        [["a", "b"]],
    )
    assert "1 JSON record(s) lack" in notes.text


@pytest.mark.parametrize("context", ["symmetric", "document"])
def test_a_dataframe_that_differs_between_the_passes(spark, tmp_path, context):
    word = sql.udf(lambda: f"a w{random.SystemRandom().randrange(99)}").asNondeterministic()
    with pytest.raises(GloveError, match="changed between two passes"):
        count(spark, spark.range(99).select(word()), tmp_path, CountSettings(context=context))


def test_a_key_that_only_later_records_have_can_be_named(spark, tmp_path):
    (file := tmp_path / "a.jsonl").write_text('{"title": "x"}\n' * 1000 + '{"text": "a b"}')
    check(
        count(spark, file, tmp_path / "out", CountSettings(min_count=1, text_column="text")),
        [["a", "b"]],
    )
