"""A Spark standalone cluster on loopback, for the benchmarks and the tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pyspark

SPARK_HOME = Path(pyspark.__file__).parent
SUBMIT = SPARK_HOME / "bin/spark-submit"
JOBS = Path(__file__).parents[1] / "jobs"

LOOPBACK = "127.0.0.1"


class Host(NamedTuple):
    address: str
    prefix: Sequence[object] = ()
    """Runs a command there."""


def loopback_hosts(workers: int) -> tuple[Host, ...]:
    """Spark takes each address for a machine. Only Linux has more than one on loopback."""
    last = range(1, workers + 2) if sys.platform == "linux" else [1] * (workers + 1)
    return tuple(Host(f"127.0.0.{number}") for number in last)


_TWO_WORKERS = loopback_hosts(2)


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
    folder: Path,
    wrapper: Sequence[object] = (),
    env: Mapping[str, str] | None = None,
    hosts: Sequence[Host] = _TWO_WORKERS,
) -> Iterator[tuple[str, list[psutil.Popen]]]:
    """Start a master on the first host, and a worker of one core under `wrapper` on each other.

    Give the master's URL, and the workers.
    """
    port, start = free_port(), SPARK_HOME / "bin/spark-class"
    url, log = f"spark://{hosts[0].address}:{port}", folder / "master.log"
    with ExitStack() as running:
        master = [start, "org.apache.spark.deploy.master.Master", "--port", port, "--webui-port", 0]
        quiet = {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
        command = [*hosts[0].prefix, *master, "--host", hosts[0].address]
        running.enter_context(server(command, log, spark_environment(hosts[0].address) | quiet))
        wait_for(lambda: "ALIVE" in log.read_text())
        workers = []
        for number, (address, prefix) in enumerate(hosts[1:], 1):
            (home := folder / f"worker-{number}").mkdir(exist_ok=True)
            own = {"SPARK_LOCAL_DIRS": str(home / "scratch"), "TMPDIR": str(home), **(env or {})}
            command = [*prefix, *wrapper, start, "org.apache.spark.deploy.worker.Worker", url]
            command += ["--cores", 1, "--memory", "4g", "--webui-port", 0, "-d", home / "work"]
            environment = spark_environment(address) | own
            workers.append(running.enter_context(server(command, home / "log", environment)))
        wait_for(lambda: log.read_text().count("Registering worker") == len(workers))
        yield url, workers
