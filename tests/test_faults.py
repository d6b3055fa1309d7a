"""Jobs that are killed, retried, raced and starved of disk."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress

import plain
import psutil
import pytest
from processes import COMMAND, execute, files_below, with_tmpfs

from benchmarks.standalone import wait_for
from glove_spark import Counts, GloveError, Model, Progress, TrainSettings, Vectors, info, run
from glove_spark.location import LocalLocation

SMALL = TrainSettings(dim=8)
OTHER = TrainSettings(dim=3, epochs=2)


def results(out):
    """Open all three results of a run, which checks them."""
    return Counts.open(out).data.name, Model.open(out).data.name, (out / "vectors.txt").read_bytes()


@pytest.fixture
def old(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


def test_a_crash_at_any_write_loses_nothing(spark, topics, old, tmp_path, monkeypatch):
    """Photograph the folder around every change, as a kill would leave it, and go on from each."""
    before, photos = results(old), {}

    def photograph():
        state = tuple(files_below(old)), results(old)
        if state not in photos:
            photos[state] = shutil.copytree(old, tmp_path / str(len(photos)))

    def photographing(function):
        def wrapper(*arguments):
            photograph()
            function(*arguments)
            photograph()

        return wrapper

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", photographing(os.fsync))
        for name in ("touch", "remove"):
            patch.setattr(LocalLocation, name, photographing(getattr(LocalLocation, name)))
        run(spark, topics, old, training=OTHER, overwrite=True)
    after = results(old)
    assert len(photos) > 30
    for (_, found), photo in photos.items():
        assert set(found) <= {*before, *after}
        if found != before:  # Nothing old goes until all that is new is there.
            assert after[2] in [file.read_bytes() for file in photo.iterdir() if file.is_file()]
            assert (photo / "model" / after[1] / "contexts.npy").exists()

    monkeypatch.setattr("glove_spark.storage.lock._LEASE_SECONDS", 0.5)
    for photo in list(photos.values())[1::2]:
        run(spark, topics, photo, training=OTHER, overwrite=True)
        assert results(photo)[2] == after[2]
        assert files_below(photo) == files_below(old)


def test_a_failed_overwrite_keeps_all_of_the_old_run(spark, topics, old):
    before, counted = results(old), []

    class Stages(Progress):
        def begin(self, stage, unit):
            counted.append(stage.startswith("Counting"))

    with pytest.raises(GloveError, match="diverged"):
        run(spark, topics, old, training=TrainSettings(dim=8, learning_rate=500), overwrite=True)
    assert results(old) == before
    run(spark, topics, old, training=OTHER, overwrite=True, progress=Stages())
    assert not any(counted)
    assert info(old)["counts"]["data"] == results(old)[0] != before[0]


def test_counts_of_a_changed_corpus_are_not_reused(spark, tmp_path):
    corpus, out = tmp_path / "a.txt", tmp_path / "out"
    corpus.write_text("a b " * 9)
    with pytest.raises(GloveError, match="diverged"):
        run(spark, corpus, out, training=TrainSettings(dim=8, learning_rate=1e4))
    was = corpus.stat()
    corpus.write_text("c d " * 9)
    os.utime(corpus, ns=(was.st_atime_ns, was.st_mtime_ns))
    with pytest.raises(GloveError, match="--overwrite"):
        run(spark, corpus, out, training=SMALL)
    assert Vectors.load(run(spark, corpus, out, training=SMALL, overwrite=True)).words == ["c", "d"]


@pytest.mark.parametrize("stage", ["Counting pairs", "Training", "Writing vectors"])
def test_an_overtaken_run_is_refused_and_leaves_the_others_result(spark, topics, old, stage):
    class Rival(Progress):
        def begin(self, name, unit):
            if name == stage:
                run(spark, topics, old, training=OTHER, overwrite=True)
                self.saw = results(old), files_below(old)

    with pytest.raises(GloveError, match="Another job"):
        run(
            spark,
            topics,
            old,
            training=TrainSettings(dim=5),
            overwrite=True,
            progress=(rival := Rival()),
        )
    assert (results(old), files_below(old)) == rival.saw
    assert info(old)["dim"] == 3


@pytest.mark.slow
def test_a_driver_killed_while_it_writes(topics, finished, old):
    command = [*COMMAND, "run", topics, "--out", old, "--dim=8", "--overwrite", "--quiet"]
    before = results(old)
    with subprocess.Popen(command) as process:
        wait_for(lambda: list(old.glob("counts/*/pairs/_temporary")) or process.poll())
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    psutil.wait_procs(family, 60)
    assert results(old) == before
    assert execute(*command).returncode == 0
    assert results(old)[2] == before[2]
    assert files_below(old) == files_below(finished)


@pytest.mark.slow
def test_tasks_whose_workers_are_killed_are_retried(spark, topics, tmp_path):
    run(spark, topics, tmp_path / "calm", training=TrainSettings(dim=8, epochs=6, partitions=4))
    command = [*COMMAND, "run", topics, "--out", tmp_path / "out", "--master=local[2,8]"]
    command += ["--dim=8", "--epochs=6", "--partitions=4", "--conf=spark.log.level=WARN"]
    command += ["--conf=spark.executor.pyspark.memory=8g"]  # So that training has tasks too.
    log = tmp_path / "log"

    def kill_workers():
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if "pyspark.daemon" in child.parent().cmdline():
                    child.kill()

    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        for sign in ("Counting pairs...", "Laying out tiles...", "epoch 2/"):
            wait_for(lambda: sign in log.read_text() or process.poll())  # noqa: B023
            lost = log.read_text().count("Lost task")
            wait_for(lambda: kill_workers() or log.read_text().count("Lost task") > lost)  # noqa: B023
    assert process.returncode == 0, log.read_text()[-3000:]
    assert results(tmp_path / "out")[2] == results(tmp_path / "calm")[2]
    assert files_below(tmp_path / "out") == files_below(tmp_path / "calm")


@pytest.mark.parametrize(
    ("full", "flags"),
    [
        ("output", "--dim=8"),
        pytest.param("output", "--dim=400 --window=1", marks=pytest.mark.slow),
        pytest.param("scratch", "--dim=8", marks=pytest.mark.slow),
    ],
    ids=["counts", "model", "scratch"],
)
def test_a_full_disk(old, tmp_path, full, flags):
    documents = plain.zipf_documents(0, documents=2000, longest=200, words=3000)
    corpus = plain.write_corpus(tmp_path / "a.txt", documents)
    (small := tmp_path / "small").mkdir()
    before, names = results(old), files_below(old)
    out, scratch = (small / "out", tmp_path) if full == "output" else (tmp_path / "copy", small)
    # The small disk lasts only as long as this script, so it copies the folder in and out again.
    script = 'mv "$0" "$OUT"; "$@"; status=$?; mv "$OUT" "$0"; exit $status'
    result = execute(
        *(*with_tmpfs("400k", small), "sh", "-c", script, old),
        *(*COMMAND, "run", corpus, "--out", out, "--overwrite", "--quiet", "--epochs=1"),
        *(*flags.split(), f"--conf=spark.local.dir={scratch}"),
        OUT=str(out),
    )
    assert result.returncode == 1
    assert "disk is full" in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert results(old) == before
    # Counts that were finished stay, for the next try.
    kept = [seal.parent for seal in old.glob("counts/*/_sealed.json")]
    for folder in kept:
        shutil.rmtree(folder)
    assert files_below(old) == names


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_stopping_keeps_only_the_checkpoint(finished, tmp_path, stop):
    out, scratch = tmp_path / "out", tmp_path / "scratch"
    command = [*COMMAND, "train", finished, "--out", out, "--partitions=2", "--epochs=99999"]
    command += [f"--conf=spark.local.dir={scratch}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(_ for _ in process.stderr if list(out.glob("checkpoint-*/glove-spark.json")))
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        rest = process.communicate(timeout=60)[1]
    psutil.wait_procs(family, 60)
    assert process.returncode == 1
    assert "Traceback" not in rest
    assert [path.name[:11] for path in out.iterdir()] == ["checkpoint-"]
    assert not files_below(scratch)
