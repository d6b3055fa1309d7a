"""Delta tables as a corpus and as an output, and getting Delta's JARs."""

import numpy as np
import plain
import pytest
from delta import DeltaTable
from processes import COMMAND, execute

from benchmarks.standalone import LOOPBACK, free_port
from glove_spark import (
    CountSettings,
    ExportSettings,
    GloveError,
    Progress,
    Vectors,
    count,
    export,
    info,
)

EVERY_WORD = CountSettings(min_count=1)


def insert(spark, table, *texts):
    rows = spark.createDataFrame([("x", text) for text in texts], "day string, text string")
    rows.coalesce(1).write.format("delta").mode("append").partitionBy("day").save(str(table))


def words(counts):
    return "".join(sorted(counts.vocabulary().words.to_pylist()))


def test_both_passes_see_one_version_by_path_or_name(spark, tmp_path):
    insert(spark, table := tmp_path / "ta ble", "a b")

    class Writer(Progress):
        def begin(self, stage, unit):
            insert(spark, table, "a b c")

    counts = count(spark, table, tmp_path / "latest", EVERY_WORD, progress=Writer())
    assert plain.stored_cells(counts) == {("a", "b"): 1, ("b", "a"): 1}
    assert counts.manifest["corpus"]["version"] == 0
    spark.sql(f"CREATE TABLE documents USING delta LOCATION '{table}'")
    named = CountSettings(min_count=1, input_format="delta", corpus_version=1)
    assert count(spark, "documents", tmp_path / "named", named).manifest["tokens"] == 5
    with pytest.raises(GloveError, match="latest is 2"):
        count(spark, table, tmp_path / "out", CountSettings(corpus_version=9))
    with pytest.raises(GloveError, match="neither"):
        count(spark, "no_such_table", tmp_path / "out", named)
    with pytest.raises(GloveError, match="holds a Delta table"):
        count(spark, [table, table], tmp_path / "out")


def test_an_append_reads_only_the_new_rows(spark, tmp_path):
    insert(spark, table := tmp_path / "table", "a b")
    count(spark, table, out := tmp_path / "out", EVERY_WORD, append=True)
    delta = DeltaTable.forPath(spark, str(table))
    insert(spark, table, "c d", "regret it")
    delta.delete("text = 'regret it'")
    delta.optimize().executeCompaction()
    insert(spark, table, "e f")
    counts = count(spark, table, out, append=True)
    assert (words(counts), counts.manifest["tokens"]) == ("abcdef", 6)
    assert counts.manifest["corpus"]["version"] == 4
    assert count(spark, table, out, append=True).manifest == counts.manifest
    delta.update("text = 'a b'", {"text": "'y z'"})
    with pytest.raises(GloveError, match="version 5 changed or deleted older rows"):
        count(spark, table, out, append=True)
    assert info(out)["tokens"] == 6


def test_vectors_are_published_in_one_commit(spark, finished, tmp_path):
    out, delta = tmp_path / "vectors", ExportSettings(format="delta")
    for leftover in ("_delta_log", "_glove-spark-killed"):  # As a killed first export leaves them.
        (out / leftover).mkdir(parents=True)
    export(finished, out, delta, spark=spark)
    with pytest.raises(GloveError, match="--overwrite"):
        export(finished, out, delta, spark=spark)
    export(finished, out, ExportSettings(format="delta", unk=True), spark=spark, overwrite=True)
    reader, expected = spark.read.format("delta"), Vectors.load(finished)
    assert reader.load(str(out)).count() == 61
    rows = dict(reader.option("versionAsOf", 0).load(str(out)).collect())
    np.testing.assert_array_equal([rows[word] for word in expected.words], expected.array)
    assert {path.name for path in out.iterdir() if path.is_dir()} == {"_delta_log"}
    insert(spark, tmp_path / "theirs", "a")
    for target in (tmp_path / "theirs", tmp_path):
        with pytest.raises(GloveError, match="Choose another --out"):
            export(finished, target, delta, spark=spark, overwrite=True)


@pytest.mark.slow
def test_the_command_sees_that_it_needs_delta(spark, tmp_path):
    insert(spark, tmp_path / "table", "a b")
    result = execute(
        *COMMAND, "count", tmp_path / "table", "--min-count=1", "--out", tmp_path / "c"
    )
    assert result.returncode == 0, result.stderr
    assert info(tmp_path / "c")["corpus"]["version"] == 0


@pytest.mark.slow
def test_without_maven_only_delta_fails(topics, tmp_path):
    resolver = f'<ibiblio name="none" m2compatible="true" root="http://{LOOPBACK}:{free_port()}/"/>'
    (ivy := tmp_path / "ivy.xml").write_text(
        f'<ivysettings><settings defaultResolver="none"/>'
        f"<resolvers>{resolver}</resolvers></ivysettings>"
    )
    command = [*COMMAND, "count", topics, "--out", tmp_path / "out", "--quiet"]
    command += [f"--conf=spark.jars.ivySettings={ivy}", f"--conf=spark.jars.ivy={tmp_path}/cache"]
    result = execute(*command, "--table-format=delta")
    assert result.stderr.startswith("Error: Spark could not fetch io.delta:delta-spark")
    assert len(result.stderr.splitlines()) == 1
    assert execute(*command).returncode == 0


def forget_the_log(spark, table, before):
    """Clean the log as Delta does after a month: up to a checkpoint at the version `before`."""
    logs = spark._jvm.org.apache.spark.sql.delta.DeltaLog
    assert (table / f"_delta_log/{before:020}.checkpoint.parquet").exists()
    for file in (table / "_delta_log").glob("0*"):
        if int(file.name[:20]) < before:
            file.unlink()
    logs.clearCache()


@pytest.mark.parametrize(
    ("tracked", "meanwhile", "afterwards", "refusal"),
    [
        pytest.param(False, None, None, None, marks=pytest.mark.slow),
        (False, None, "OPTIMIZE {}", None),
        pytest.param(False, "OPTIMIZE {}", None, "log no longer goes back", marks=pytest.mark.slow),
        (False, "DELETE FROM {} WHERE text = 'a b'", None, "log no longer goes back"),
        pytest.param(True, "OPTIMIZE {}", None, None, marks=pytest.mark.slow),
        (True, "UPDATE {} SET text = 'y z' WHERE text = 'a b'", None, "changed or deleted"),
    ],
)
def test_an_append_after_the_log_has_moved_on(
    spark, tmp_path, tracked, meanwhile, afterwards, refusal
):
    table, out = tmp_path / "table", tmp_path / "out"
    spark.sql(
        f"CREATE TABLE {(name := f'delta.`{table}`')} (day string, text string) USING delta "
        f"PARTITIONED BY (day) TBLPROPERTIES (delta.enableRowTracking = {tracked}, "
        f"delta.enableDeletionVectors = true, delta.checkpointInterval = {3 + bool(meanwhile)})"
    )
    insert(spark, table, "a b", "g h")
    count(spark, table, out, EVERY_WORD, append=True)
    insert(spark, table, "c d")
    for statement in filter(None, [meanwhile, "INSERT INTO {} VALUES ('x', 'e f')", afterwards]):
        spark.sql(statement.format(name))
    forget_the_log(spark, table, 3 + bool(meanwhile))
    if refusal:
        with pytest.raises(GloveError, match=refusal):
            count(spark, table, out, append=True)
    else:
        counts = count(spark, table, out, append=True)
        assert (words(counts), counts.manifest["tokens"]) == ("abcdefgh", 8)
