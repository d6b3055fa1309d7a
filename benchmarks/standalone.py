"""A Spark standalone cluster on loopback, for the benchmarks and the tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pyspark

SPARK_HOME = Path(pyspark.__file__).parent
SUBMIT = SPARK_HOME / "bin/spark-submit"
JOBS = Path(__file__).parents[1] / "jobs"

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


def wait_for(condition: Callable[[], object], seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {condition}")
        time.sleep(0.02)


def kill_family(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


@contextmanager
def server(command: Sequence[object], log: Path, env: Mapping[str, str]) -> Iterator[psutil.Popen]:
    """Keep a program running for the length of the block."""
    with log.open("wb") as out:
        process = psutil.Popen(
            list(map(str, command)), env=env, cwd=log.parent, stdout=out, stderr=subprocess.STDOUT
        )
    try:
        yield process
    finally:
        kill_family(process)
        process.wait()


def spark_environment(address: str = LOOPBACK) -> dict[str, str]:
    """Return an environment in which Spark listens on `address`, and inherits no Python path."""
    kept = {k: v for k, v in os.environ.items() if "SPARK" not in k and "PYTHON" not in k}
    return kept | {
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_LOCAL_IP": address,
        "SPARK_LOCAL_HOSTNAME": address,
        "SPARK_SCALA_VERSION": "2.13",
    }


@contextmanager
def standalone(
    folder: Path, wrapper: Sequence[object] = (), env: Mapping[str, str] | None = None
) -> Iterator[tuple[str, list[psutil.Popen]]]:
    """Start a master, and two workers of one core under `wrapper`. Give its URL and the workers."""
    port, start = free_port(), SPARK_HOME / "bin/spark-class"
    url, log = f"spark://{LOOPBACK}:{port}", folder / "master.log"
    with ExitStack() as running:
        master = [start, "org.apache.spark.deploy.master.Master", "--port", port, "--webui-port", 0]
        quiet = {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
        command = [*master, "--host", LOOPBACK]
        running.enter_context(server(command, log, spark_environment() | quiet))
        wait_for(lambda: "ALIVE" in log.read_text())
        workers = []
        for number in (1, 2):
            (home := folder / f"worker-{number}").mkdir()
            # Spark takes each address for a machine. Only Linux has more than one on loopback.
            address = f"127.0.0.{1 + number}" if sys.platform == "linux" else LOOPBACK
            own = {"SPARK_LOCAL_DIRS": str(home / "scratch"), "TMPDIR": str(home), **(env or {})}
            command = [*wrapper, start, "org.apache.spark.deploy.worker.Worker", url]
            command += ["--cores", 1, "--memory", "4g", "--webui-port", 0, "-d", home / "work"]
            environment = spark_environment(address) | own
            workers.append(running.enter_context(server(command, home / "log", environment)))
        wait_for(lambda: log.read_text().count("Registering worker") == 2)
        yield url, workers
