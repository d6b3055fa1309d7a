import json
import shutil
from contextlib import ExitStack
from datetime import timedelta

import numpy as np
import plain
import pytest
from click.testing import CliRunner
from delta import DeltaTable
from processes import crashes, files_below

from glove_spark import (
    Counts,
    CountSettings,
    ExportSettings,
    GloveError,
    Progress,
    TrainSettings,
    Vectors,
    count,
    export,
    import_vectors,
    info,
    run,
    train,
)
from glove_spark.cli.main import main
from glove_spark.counting import append, batches, frequencies

EXACT = CountSettings(min_count=1, window=3, table_format="delta")


def cells(counts, folder):
    """Read counts through export, which must give each cell once."""
    export(counts, folder, ExportSettings(format="stanford"), overwrite=True)
    return plain.read_stanford(folder)


def call(line):
    return CliRunner().invoke(main, line, catch_exceptions=False)


@pytest.fixture
def add(spark, tmp_path):
    """Append a text, from a file of its own."""

    def add(text, chosen=None, **flags):
        (file := tmp_path / f"{len(list(tmp_path.iterdir()))}.txt").write_text(text)
        return count(spark, file, tmp_path / "out", chosen, append=True, **flags)

    return add


@pytest.mark.parametrize(
    ("seed", "context", "fixed", "compacts"),
    [
        (0, "symmetric", False, False),
        (3, "right", False, True),
        (6, "symmetric", True, True),
        (9, "right", True, False),
    ],
)
def test_appending_equals_a_recount(spark, tmp_path, seed, context, fixed, compacts):
    folder = tmp_path
    parts = [plain.zipf_documents(seed + n, documents=10) for n in range(3)]
    known = {f"w{n}" for n in range(0, 120, 2 if fixed else 1)}
    (folder / "vocab").write_text("\n".join(known))
    vocab = folder / "vocab" if fixed else None
    chosen, ids = CountSettings(min_count=1, window=7, context=context, vocab=vocab), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "_needs_compaction", lambda _: compacts)
        patch.setattr(frequencies, "_MOST_ON_THE_DRIVER", 0 if compacts else 1 << 20)
        for n, part in enumerate(parts):
            corpus = plain.write_corpus(folder / f"{n}.txt", part)
            counts = count(spark, corpus, folder / "out", None if n else chosen, append=True)
            words = counts.vocabulary().words.to_pylist()
            assert words[: len(ids)] == ids
            ids = words
    documents = [document for part in parts for document in part]
    expected = plain.cooccurrences(documents, known, chosen)
    assert cells(counts, folder / "export") == expected
    seen = dict(plain.vocabulary(documents, chosen))
    assert counts.vocabulary().frequencies.tolist() == [seen.get(word, 0) for word in ids]
    facts = info(folder / "out")
    assert (facts["pairs"], facts["drift"]) == (len(expected), 0)
    assert facts["tokens"] == sum(map(len, documents))
    assert facts["total"] == pytest.approx(sum(expected.values()))


def test_a_word_joins_when_it_has_been_seen_enough(add, tmp_path):
    add("a b a b c", CountSettings(min_count=2, window=1, max_vocab=3))
    counts = add("c a c c")
    assert counts.vocabulary().words.to_pylist() == ["a", "b", "c"]
    assert counts.vocabulary().frequencies.tolist() == [3, 2, 4]
    assert ("b", "c") not in cells(counts, tmp_path / "export")
    assert counts.manifest["drift"] == 1 / 9
    assert add("d d d d d d").manifest["drift"] == (1 + 6) / 15
    assert "6 tokens added, 3 words, drift 46.67%" in call(f"info {tmp_path}/out").stdout


def test_the_same_batch_again_changes_nothing(spark, tmp_path, notes):
    (folder := tmp_path / "corpus").mkdir()
    (folder / "a.txt").write_text("a b")
    frame, out = spark.createDataFrame([("e f",), ("g",)]), tmp_path / "out"
    count(spark, folder, out, EXACT)
    (folder / "b.txt").write_text("c d")
    count(spark, folder, out, append=True, progress=notes)
    assert "Left out 1 file(s)" in notes.text
    before = count(spark, frame, out, append=True).manifest
    assert before["tokens"] == 7
    (folder / "a.txt").touch()
    for corpus in (folder, shutil.copy(folder / "b.txt", tmp_path / "copy"), frame.repartition(2)):
        assert count(spark, corpus, out, append=True).manifest == before
    (folder / "a.txt").write_text("a b and more")
    with pytest.raises(GloveError, match="Give only the new text"):
        count(spark, folder, out, append=True)
    (folder / "a.txt").write_text("today's news")
    for corpus in (folder, folder / "a.txt"):
        with pytest.raises(GloveError, match="has changed"):
            count(spark, corpus, out, append=True)
    assert (
        count(spark, folder / "a.txt", out, append=True, allow_overlap=True).manifest["tokens"]
        == 10
    )
    (folder.rename(tmp_path / "moved") / "c.txt").write_text("one")
    assert count(spark, tmp_path / "moved", out, append=True).manifest["tokens"] == 11


def test_an_append_while_a_run_trains_is_kept(spark, topics, tmp_path):
    (tmp_path / "new.txt").write_text("t0w0\nt1w1")

    class Appender(Progress):
        def begin(self, stage, unit):
            if stage == "Training":
                count(spark, tmp_path / "new.txt", tmp_path / "out", append=True)

    chosen = CountSettings(table_format="delta", document="file"), TrainSettings(dim=2, epochs=1)
    run(spark, topics, tmp_path / "out", *chosen, progress=Appender())
    assert Counts.open(tmp_path / "out").manifest["documents"] == 2
    assert len(info(tmp_path / "out")["history"]) == 2


def test_settings_are_inherited_or_refused(spark, topics, finished, tmp_path):
    (tmp_path / "a.txt").write_text("a b c")
    assert (
        call(f"count {topics} --out {tmp_path}/c --append --window 2 --min-count 1").exit_code == 0
    )
    command = f"count {tmp_path}/a.txt --out {tmp_path}/c --append"
    for flag in ("--window 15", "--tokenizer whitespace"):
        assert f"counted with {flag.split()[0]}" in call(f"{command} {flag}").stderr
    assert "12,003 tokens" in call(command).stderr
    assert "--table-format delta" in call(f"count {topics} --out {finished} --append").stderr


@pytest.mark.slow
def test_a_job_killed_between_its_two_commits(spark, add, tmp_path, monkeypatch):
    # The last good version is older than Delta's retention period, as with monthly appends.
    retention = "spark.databricks.delta.properties.defaults.deletedFileRetentionDuration"
    spark.conf.set(retention, "1 millisecond")
    before = add("a b", EXACT).manifest
    spark.conf.unset(retention)

    def kill(*_):
        shutil.copytree(
            tmp_path / "out", tmp_path / "photo", ignore=shutil.ignore_patterns("*lock*")
        )
        raise KeyboardInterrupt

    monkeypatch.setattr(batches, "_needs_compaction", lambda _: False)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(append, "commit_manifest", kill)
        add("x y z")
    for out in (tmp_path / "out", tmp_path / "photo"):
        assert Counts.open(out).manifest == before
        (file := tmp_path / "new.txt").write_text("b c")
        counts = count(spark, file, out, append=True)
        assert set(cells(counts, tmp_path / "e")) == {
            ("a", "b"),
            ("b", "a"),
            ("b", "c"),
            ("c", "b"),
        }
        assert spark.read.format("delta").load((counts.data / "pairs").uri).count() == 2
    assert files_below(tmp_path / "out") == files_below(tmp_path / "photo")


def test_training_on_any_version(spark, tmp_path, monkeypatch):
    documents, training = plain.topic_documents(), TrainSettings(dim=8, epochs=2, partitions=2)
    first = plain.write_corpus(tmp_path / "a.txt", documents[:400])
    flat = CountSettings(weighting="flat", table_format="delta")
    early = train(
        spark, count(spark, first, out := tmp_path / "out", flat), tmp_path / "m0", training
    )
    models = []
    for compacts, text in ((False, documents[400:]), (True, [["t0w0"]])):
        monkeypatch.setattr(batches, "_needs_compaction", lambda _, compacts=compacts: compacts)
        counts = count(spark, plain.write_corpus(tmp_path / f"{compacts}", text), out, append=True)
        assert counts.is_compact == compacts
        models.append(train(spark, out, tmp_path / f"m{compacts}", training))
    np.testing.assert_array_equal(*(model.vectors() for model in models))

    command = f"train {out} --dim 8 --epochs 2 --partitions 2 --out {tmp_path}/again --overwrite"
    assert call(f"{command} --counts-version 0").exit_code == 0
    assert info(tmp_path / "again")["costs"] == early.manifest["costs"]
    assert "versions 0 to 2" in call(f"{command} --counts-version 3").stderr
    assert len(json.loads(call(f"info {out} --json").stdout)["history"]) == 3

    # Someone tidies the table with Delta's own tools.
    expected = plain.stored_cells(counts)
    spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    table = DeltaTable.forPath(spark, (counts.data / "pairs").uri)
    table.optimize().executeCompaction()
    table.vacuum(0)
    assert "no longer has version 0" in call(f"{command} --counts-version 0").stderr
    assert plain.stored_cells(Counts.open(out, spark)) == expected
    assert count(spark, plain.write_corpus(tmp_path / "z", [["z"]]), out, append=True).pairs == 600

    count(spark, first, out, overwrite=True)
    assert len(list(out.glob("data-*"))) == 1


def test_compaction_comes_when_enough_is_repeated(add, monkeypatch):
    monkeypatch.setattr(batches, "_ALWAYS_COMPACTED", 0)
    add("a b c d e f", CountSettings(min_count=1, window=1))
    assert [add(text).is_compact for text in ("a b", "b c d", "e f")] == [False, False, True]


def test_an_append_survives_a_store_without_atomic_replace(spark, add, tmp_path):
    add("a b", EXACT)
    with crashes(tmp_path / "out", tmp_path / "crashes") as folders:
        add("c d")
    tokens = [info(folder)["tokens"] for folder in folders]
    assert tokens == sorted(tokens)
    assert set(tokens) == {2, 4}
    (lost,) = [folder for folder in folders if not (folder / "glove-spark.json").exists()]
    (file := tmp_path / "later.txt").write_text("e f")
    counts = count(spark, file, lost, append=True)
    assert set(map("".join, cells(counts, tmp_path / "export"))) == {"ab", "ba", "ef", "fe"}


def test_stanfords_files_share_one_order_after_an_append(spark, add, tmp_path):
    add("a a b", EXACT)
    counts = add("c c c c c b b b")
    expected = plain.cooccurrences(["aab", "cccccbbb"], "abc", EXACT)
    theirs = tmp_path / "theirs"
    assert cells(counts, theirs) == expected
    assert (theirs / "vocab.txt").read_text() == "c 5\nb 4\na 2\n"
    model = train(spark, counts, tmp_path / "model", TrainSettings(dim=2))
    export(model, file := theirs / "vectors.bin", ExportSettings(format="stanford"))
    back = import_vectors(file, tmp_path / "back", "stanford", vocab=theirs / "vocab.txt")
    np.testing.assert_array_equal(Vectors.load(back)["a"], Vectors.load(model)["a"])
    (theirs / "vocab.txt").write_text("a 2\nb 4\nc 5\n")
    with pytest.raises(GloveError, match="in another order"):
        import_vectors(file, tmp_path / "swapped", "stanford", vocab=theirs / "vocab.txt")


def test_files_that_a_compaction_replaced_go_after_the_retention_period(spark, add, monkeypatch):
    retention = "spark.databricks.delta.properties.defaults.deletedFileRetentionDuration"
    spark.conf.set(retention, "1 millisecond")
    add("a b", EXACT)
    spark.conf.unset(retention)

    def surplus(counts):
        stored = {file.name for file in (counts.data / "pairs").path.glob("part-*")}
        return stored - {file.name for file in counts.pair_files()}

    assert surplus(add("c d"))
    monkeypatch.setattr(append, "_RETENTION", timedelta(0))
    counts = add("e f")
    assert not surplus(counts)
    assert len(plain.stored_cells(counts)) == 6


def test_the_sessions_defaults_for_delta_do_not_reach_our_table(spark, add, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_ALWAYS_COMPACTED", 6)
    theirs = {
        "optimizeWrite.enabled": "true",
        "autoCompact.enabled": "true",
        "autoCompact.minNumFiles": "1",
        "properties.defaults.columnMapping.mode": "name",
        "properties.defaults.appendOnly": "true",
        "properties.defaults.randomizeFilePrefixes": "true",
        "write.txnAppId": "theirs",
        "write.txnVersion": "1",
    }
    theirs = {f"spark.databricks.delta.{name}": value for name, value in theirs.items()}
    with ExitStack() as cleanup:
        for name, value in theirs.items():
            spark.conf.set(name, value)
            cleanup.callback(spark.conf.unset, name)
        counts = [add(text, EXACT) for text in ("a b", "c d e", "a b f")][-1]
        assert {name: spark.conf.get(name) for name in theirs} == theirs
    (tmp_path / "all").write_text("a b\nc d e\na b f")
    whole = count(spark, tmp_path / "all", tmp_path / "whole", EXACT)
    assert cells(counts, tmp_path / "a") == cells(whole, tmp_path / "b")


def test_a_large_file_is_never_fetched_whole(spark, add, tmp_path, monkeypatch, remote, in_tasks):
    """Such as an outside OPTIMIZE makes. Here every file counts as large."""
    settings = TrainSettings(dim=8, epochs=2, partitions=2)
    usual = train(spark, counts := add("a b c d a b", EXACT), tmp_path / "usual", settings)
    monkeypatch.setattr("glove_spark.storage.counts._LARGEST_FETCHED", 0)
    assert {row.path for row in counts.files(spark).collect()} == {""}
    found = train(spark, f"{remote}/out", tmp_path / "large", settings)
    np.testing.assert_array_equal(found.vectors(), usual.vectors())
    assert plain.stored_cells(add("b a"))["a", "b"] == pytest.approx(3 + 1 / 3)  # It compacts.
