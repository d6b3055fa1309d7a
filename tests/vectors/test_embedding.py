"""Vectors for documents: in this process, and as a job."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import plain
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from glove_spark import EmbedSettings, GloveError, Vectors, embed
from glove_spark.cli.main import main

VECTORS = Vectors(["a", "b", "c"], np.float32([[1, 0, 2], [0, 4, 2], [3, 3, 0]]))
VECTORS.frequencies = np.array([9000, 990, 10])


def mean(tokens, weights=None):
    rows = [VECTORS[x] * (weights[x] if weights else 1) for x in tokens if x in VECTORS]
    return np.mean(rows, axis=0) if rows else np.zeros(3)


@given(st.lists(st.lists(st.sampled_from(["a", "B", "c", "zz"]), max_size=5), max_size=5))
def test_means_and_sif_equal_plain(documents):
    for given_ in (documents, [", ".join(tokens) for tokens in documents]):
        found = VECTORS.embed(given_)
        assert (found.dtype, found.shape) == (np.float32, (len(documents), 3))
        np.testing.assert_allclose(found.ravel(), np.ravel(list(map(mean, documents))), atol=1e-6)
    shares = {"a": 0.9, "B": 0.099, "c": 0.001}
    weights = {word: 1e-3 / (1e-3 + share) for word, share in shares.items()}
    common = sum(shares[x] * weights[x] * VECTORS[x] for x in shares)
    rows = np.reshape([mean(tokens, weights) for tokens in documents], (-1, 3))
    expected = rows - np.outer(rows @ common, common) / (common @ common)
    np.testing.assert_allclose(VECTORS.embed(documents, "sif"), expected, atol=1e-6)


def test_a_file_of_vectors_tokenises_in_the_case_of_its_words():
    assert VECTORS.tokenize("A, 北京大学") == ["a", "北京", "大学"]
    assert Vectors(["Paris", "a"], np.eye(2, dtype=np.float32)).tokenize("Paris!") == ["Paris"]
    np.testing.assert_array_equal(VECTORS.embed([None, "a"]), [[0, 0, 0], [1, 0, 2]])


def rows_of(folder):
    return sorted(pq.read_table(folder).to_pylist(), key=str)


def test_each_table_keeps_its_other_columns_and_every_row(spark, tmp_path, remote):
    (corpus := tmp_path / "in").mkdir()
    (corpus / "a.csv").write_text("id,zip,title,body\n1,007,A,b\n2,008,,\n3,009,a,a\n")
    records = [
        {"id": 4, "title": ["a"], "body": ["c"], "m.x": {"k": [1.5]}},
        {"id": 5, "body": "zz"},
    ]
    (corpus / "b.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    pq.write_table(
        pa.table({"id": [6, 7], "title": ["c", None], "body": ["b", None]}), corpus / "c.parquet"
    )
    embed(
        spark,
        VECTORS,
        f"{remote}/in",
        f"{remote}/out",
        EmbedSettings(text_column=["title", "body"], where="id != 3"),
    )
    found = {row.pop("id"): row for row in rows_of(tmp_path / "out")}
    texts = {1: "ab", 2: "", 4: "ac", 5: "", 6: "cb", 7: ""}
    assert {n: row.pop("vector") for n, row in found.items()} == {
        n: list(mean(x)) for n, x in texts.items()
    }
    assert (found[1], found[4]) == ({"zip": "007", "m.x": None}, {"zip": None, "m.x": {"k": [1.5]}})


def test_plain_text_is_kept_and_only_our_own_folder_is_replaced(spark, tmp_path):
    (text := tmp_path / "in/a.txt").parent.mkdir()
    text.write_text("\ufeffa b\r\n\r\nc\r\n")
    embed(spark, VECTORS, text, out := tmp_path / "out")
    first = [{"text": "a b", "vector": list(mean("ab"))}, {"text": "c", "vector": list(mean("c"))}]
    assert rows_of(out) == first
    with pytest.raises(GloveError, match="add --overwrite"):
        embed(spark, VECTORS, text, out)
    with pytest.raises(GloveError, match="holds other files"):
        embed(spark, VECTORS, text, text.parent, overwrite=True)
    with pytest.raises(GloveError, match="not UTF-8"):
        embed(spark, VECTORS, spark.sql("SELECT string(X'FE') AS text"), out, overwrite=True)
    assert rows_of(out) == first
    assert (out / "_SUCCESS").exists()
    embed(spark, VECTORS, spark.sql("SELECT 1 AS n, array('a', 'b') AS text"), out, overwrite=True)
    assert rows_of(out) == [{"n": 1, "vector": list(mean("ab"))}]


def test_the_page_from_a_crawl_to_a_classifier(spark, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    texts = [" ".join(tokens) for tokens in plain.topic_documents()]
    pages = [plain.wet_record(f"Log in\n{text}", language="eng") for text in texts[:400] * 2]
    Path("crawl").mkdir()
    Path("crawl/a.warc.wet").write_bytes(
        b"".join([*pages, plain.wet_record("nein " * 9, language="deu")])
    )
    rows = (f"{text[:2]},{text[:4]},{text}\n" for text in texts[400:])
    Path("labelled.csv").write_text("label,title,body\n" + "".join(rows))
    page = (Path(__file__).parents[2] / "docs/crawl.md").read_text()
    said = ""
    for kind, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if kind == "python":
            exec(code, {})
        for line in code.replace("\\\n", "").splitlines() if kind == "sh" else []:
            result = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
            assert result.exit_code == 0, result.output
            said += result.output
    assert "Dropped 400 repeated document(s) and 400 recurring line(s)" in said
    assert not {"nein", "log"} & set(Vectors.load("run").words)
    assert float(capsys.readouterr().out.split()[0]) > 0.95


def test_a_row_can_always_be_told_and_the_output_is_no_corpus(spark, tmp_path):
    (corpus := tmp_path / "in").mkdir()
    (corpus / "a.jsonl").write_text('{"text": "a"}\n{"text": ["b", "c"]}\n')
    embed(spark, VECTORS, corpus, corpus / "out")
    assert [row["text"] for row in rows_of(corpus / "out")] == ["a", "b c"]
    (corpus / "a.jsonl").write_text('{"text": "a", "id": 1}\n')
    (corpus / "b.txt").write_text("b\n\n")
    embed(spark, VECTORS, corpus, corpus / "out", overwrite=True)
    assert [(row["id"], row["text"]) for row in rows_of(corpus / "out")] == [(1, None), (None, "b")]


def test_a_mistyped_path_on_the_command_line_is_no_text(spark, finished, tmp_path):
    result = CliRunner().invoke(
        main, ["embed", str(finished), "my corpsu", "--out", str(tmp_path / "x")]
    )
    assert "my corpsu does not exist" in result.output
    assert not (tmp_path / "x").exists()
