"""The commands as users start them: in a new process, with a JVM of its own."""

import ipaddress
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from processes import COMMAND, execute

from benchmarks.standalone import JOBS, SUBMIT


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
