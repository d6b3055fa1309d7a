"""The commands as users start them: in a new process, with a JVM of its own."""

import ipaddress
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from processes import COMMAND, QUICK_JVM, execute

from benchmarks.standalone import JOBS, SUBMIT


def test_spark_starts_by_itself_quietly_on_loopback(topics, finished, tmp_path, tmp_path_factory):
    """Its JVM also replaces a class archive that was cut short, without a word."""
    environment = {k: v for k, v in os.environ.items() if "SPARK" not in k and "OPTIONS" not in k}
    environment["XDG_CACHE_HOME"] = cache = tmp_path_factory.mktemp("cache") / "user's cache"
    (archive := cache / "glove-spark/classes.jsa").parent.mkdir(parents=True)
    archive.write_bytes(bytes(1000))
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
    assert archive.stat().st_size > 1e8 or '"17.' in execute("java", "-version").stderr
    assert addresses
    assert all(ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback for a in addresses)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert (tmp_path / "out/vectors.txt").read_bytes() == (finished / "vectors.txt").read_bytes()


def test_under_spark_submit_in_local_mode(topics, finished, tmp_path):
    result = execute(
        *(SUBMIT, "--master", "local[3]", "--conf", "spark.app.name=theirs", JOBS / "run.py"),
        *(topics, "--out", tmp_path, "--dim", "8"),
        PYSPARK_PYTHON=sys.executable,
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_SUBMIT_OPTS=QUICK_JVM,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Submitted application: theirs" in result.stdout + result.stderr
    assert (tmp_path / "vectors.txt").read_bytes() == (finished / "vectors.txt").read_bytes()


@pytest.mark.parametrize("job", sorted(JOBS.glob("*.py")), ids=lambda job: job.stem)
def test_each_job_file_is_its_command(job):
    assert execute(sys.executable, job, "--help").stdout.startswith(
        f"Usage: glove-spark {job.stem} "
    )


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


def test_a_low_limit_on_open_files(topics, tmp_path):
    limited = ["sh", "-c", 'ulimit -n 256; exec "$@"', "sh"]
    result = execute(*limited, *COMMAND, "run", topics, "--out", tmp_path, "--quiet")
    assert result.stderr.startswith("Error: Spark needs at least 512 open files")
