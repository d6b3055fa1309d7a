"""The commands as users start them: in a new process, with a JVM of its own."""

import ipaddress
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyspark

import glove_spark

COMMAND = [sys.executable, "-m", "glove_spark"]
JOBS = Path(__file__).parents[2] / "jobs"
SUBMIT = Path(pyspark.__file__).parent / "bin/spark-submit"


def execute(*arguments, **environment):
    return subprocess.run(
        arguments, env=os.environ | environment, capture_output=True, text=True, timeout=240
    )


def test_spark_starts_by_itself_quietly_on_loopback(topics, finished, tmp_path):
    environment = {key: value for key, value in os.environ.items() if "SPARK" not in key}
    arguments = [*COMMAND, "run", topics, "--out", "out", "--dim", "8", "--quiet"]
    process = psutil.Popen(
        arguments, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    addresses = set()
    while process.poll() is None:
        with suppress(psutil.Error):
            for member in [process, *process.children(recursive=True)]:
                sockets = member.net_connections("tcp")
                addresses |= {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN}
        time.sleep(0.2)
    assert (process.returncode, process.communicate()[0]) == (0, b"")
    assert addresses
    assert all(ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback for a in addresses)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert (tmp_path / "out/vectors.txt").read_bytes() == (finished / "vectors.txt").read_bytes()


def test_the_job_files_under_spark_submit(topics, finished, tmp_path):
    def submit(job, *arguments):
        result = execute(
            *(SUBMIT, "--master", "local[3]", "--conf", "spark.app.name=theirs", JOBS / job),
            *arguments,
            PYSPARK_PYTHON=sys.executable,
            SPARK_LOCAL_IP="127.0.0.1",
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert "Submitted application: theirs" in result.stdout + result.stderr

    submit("count.py", topics, "--out", tmp_path / "counts")
    submit("train.py", tmp_path / "counts", "--out", tmp_path / "model", "--dim", "8")
    submit("run.py", topics, "--out", tmp_path / "run", "--dim", "8")
    (expected,) = finished.glob("model/*/words.npy")
    assert [file.read_bytes() for file in tmp_path.rglob("words.npy")] == [
        expected.read_bytes()
    ] * 2


def test_executors_in_processes_of_their_own_give_the_same_bits(spark, topics, tmp_path):
    settings = glove_spark.TrainSettings(dim=8, epochs=3, partitions=4)
    glove_spark.run(spark, topics, tmp_path / "local", training=settings)
    result = execute(
        *(*COMMAND, "run", topics, "--out", tmp_path / "cluster", "--dim=8", "--epochs=3"),
        *("--partitions=4", "--master=local-cluster[2,1,1024]", "--conf=spark.ui.enabled=false"),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="127.0.0.1",
        SPARK_SCALA_VERSION="2.13",
        PYSPARK_PYTHON=sys.executable,
    )
    assert result.returncode == 0, result.stderr
    local, cluster = (tmp_path / name / "vectors.txt" for name in ("local", "cluster"))
    assert cluster.read_bytes() == local.read_bytes()


def test_missing_java(topics, tmp_path):
    result = execute(*COMMAND, "run", topics, "--out", tmp_path, "--quiet", PATH="", JAVA_HOME="")
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Spark needs Java 17")
    assert len(result.stderr.splitlines()) == 1


def test_a_senseless_master(topics, tmp_path):
    result = execute(*COMMAND, "run", topics, "--out", tmp_path, "--quiet", "--master", "locl")
    assert result.returncode == 1
    assert "Check --master" in result.stderr
    assert len(result.stderr.splitlines()) == 2


def test_ctrl_c_leaves_nothing_behind(finished, tmp_path):
    arguments = ["train", finished, "--out", tmp_path / "out", "--partitions=2", "--epochs=9999"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "epoch 2/" in line)
        process.send_signal(signal.SIGINT)
        rest = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "Traceback" not in rest
    assert not list(tmp_path.iterdir())
