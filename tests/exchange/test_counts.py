import struct

import numpy as np
import plain
import pytest
from click.testing import CliRunner

from glove_spark import (
    Counts,
    CountSettings,
    ExportSettings,
    GloveError,
    Model,
    TrainSettings,
    count,
    export,
    import_counts,
    train,
)
from glove_spark.cli.main import main

STANFORD = ExportSettings(format="stanford")


def write_stanford(folder, records, vocab="a 1\nb 5\nc 3\n"):
    (folder / "vocab.txt").write_text(vocab)
    (folder / "x.bin").write_bytes(b"".join(struct.pack("<iid", *record) for record in records))
    return folder / "x.bin"


def test_counts_that_went_to_stanford_and_back_train_the_same(spark, finished, tmp_path):
    export(finished, tmp_path / "theirs", STANFORD)
    assert plain.read_stanford(tmp_path / "theirs") == plain.stored_cells(Counts.open(finished))
    arguments = f"import {tmp_path}/theirs/cooccurrence.bin --format stanford --out {tmp_path}/back"
    assert "600 pairs" in CliRunner().invoke(main, arguments, catch_exceptions=False).stderr
    assert Counts.open(tmp_path / "back").manifest["tokens"] == 12_000
    model = train(spark, tmp_path / "back", tmp_path / "model", TrainSettings(dim=8))
    np.testing.assert_array_equal(model.vectors(), Model.open(finished).vectors())


@pytest.mark.parametrize("context", ["left", "right"])
def test_the_first_id_is_the_earlier_word(spark, tmp_path, context):
    (tmp_path / "a.txt").write_text("early late")
    settings = CountSettings(min_count=1, context=context)
    export(count(spark, tmp_path / "a.txt", tmp_path / "c", settings), tmp_path / "out", STANFORD)
    assert plain.read_stanford(tmp_path / "out") == {("early", "late"): 1}


def test_shuffled_and_repeated_records(spark, tmp_path):
    file = write_stanford(tmp_path, [(3, 1, 0.5), (1, 2, 2), (1, 1, 4), (3, 1, 0.25)])
    counts = import_counts(spark, file, tmp_path / "out", "stanford")
    assert counts.vocabulary().words.to_pylist() == ["b", "c", "a"]
    assert plain.stored_cells(counts) == {("c", "a"): 0.75, ("a", "b"): 2, ("a", "a"): 4}
    assert (counts.pairs, counts.manifest["total"]) == (3, 6.75)


@pytest.mark.parametrize("bad", [(1, 2, 0), (1, 2, -1), (1, 2, np.nan), (0, 1, 1), (1, 4, 1)])
def test_the_first_bad_record_is_named(spark, tmp_path, bad):
    file = write_stanford(tmp_path, [(1, 1, 1), bad, (9, 9, -9)])
    with pytest.raises(GloveError, match="record 2 has"):
        import_counts(spark, file, tmp_path / "out", "stanford")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("content", "message"), [(b"", "is empty"), (bytes(20), "cut short")])
def test_no_whole_records(spark, tmp_path, content, message):
    (file := write_stanford(tmp_path, [])).write_bytes(content)
    with pytest.raises(GloveError, match=message):
        import_counts(spark, file, tmp_path / "out", "stanford")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "t.csv",
            '\ufeffCount,word,context\r\n2,null,""""\r\n\r\n,,\r\n1.5,007,null\r\n1,null,""""',
        ),
        ("t.csv", 'word;context;count\nnull;"""";3\n007;null;1.5\n'),
        ("t.tsv", 'word\tcontext\tcount\nnull\t""""\t3\n007\tnull\t1.5\n'),
        (
            "t.jsonl",
            '{"word":"null","context":"\\"","count":3}\n{"word":"007","context":"null","count":1.5}',
        ),
    ],
)
def test_tables(spark, tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    result = CliRunner().invoke(main, f"import {tmp_path / name} --out {tmp_path}/out")
    assert result.exit_code == 0, result.output
    counts = Counts.open(tmp_path / "out")
    assert plain.stored_cells(counts) == {("null", '"'): 3, ("007", "null"): 1.5}
    assert counts.vocabulary().words[0].as_py() == "null"


def test_a_dataframe_and_its_parquet(spark, finished, tmp_path):
    cells = plain.stored_cells(Counts.open(finished))
    frame = spark.createDataFrame(
        [(*pair, x) for pair, x in cells.items()], ["word", "context", "count"]
    )
    frame.write.parquet(str(tmp_path / "table"))
    for name, source in (("a", frame), ("b", tmp_path / "table")):
        assert plain.stored_cells(import_counts(spark, source, tmp_path / name)) == cells


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (b"a,b,1\nc,d,0\ne,f,-1", r"\('c', 'd', '0'\)"),
        (b"a,b,x", "first bad record"),
        (b"a,,1", "first bad record"),
        (b"caf\xe9,b,1", "UTF-8"),
        (b"a,b,1,5", r"t\.csv"),
        (b"", "no rows"),
    ],
)
def test_bad_tables(spark, tmp_path, rows, message):
    (tmp_path / "t.csv").write_bytes(b"word,context,count\n" + rows)
    with pytest.raises(GloveError, match=message):
        import_counts(spark, tmp_path / "t.csv", tmp_path / "out")
