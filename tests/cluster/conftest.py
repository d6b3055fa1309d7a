"""A standalone cluster and an S3 server on loopback, which share nothing but the network."""

import json
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from urllib.request import urlopen

import pytest
from processes import execute, require, with_tmpfs
from pyarrow import fs

from benchmarks.standalone import (
    JOBS,
    LOOPBACK,
    SPARK_HOME,
    SUBMIT,
    free_port,
    server,
    spark_environment,
    standalone,
    wait_for,
)

PROJECT = JOBS.parent
KEY = "dummy-key-for-tests"
HOMELESS = {"HOME": "/proc/nowhere", "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture(scope="package")
def s3(tmp_path_factory):
    """Give the server's address, and a client that is no part of the product."""
    require(shutil.which("minio"), "minio on PATH")
    folder, address = tmp_path_factory.mktemp("s3"), f"{LOOPBACK}:{free_port()}"
    settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": KEY, "BROWSER": "off", "UPDATE": "off"}
    environment = {f"MINIO_{name}": value for name, value in settings.items()}
    command = [shutil.which("minio"), "server", "--address", address, folder / "data"]

    def is_up():
        with suppress(OSError), urlopen(f"http://{address}/minio/health/cluster"):
            return True

    with (
        server(command, folder / "log", environment | {"HOME": str(folder)}),
        pytest.MonkeyPatch.context() as patch,
    ):
        wait_for(is_up)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        client = fs.S3FileSystem(
            access_key=KEY,
            secret_key=KEY,
            region="us-east-1",
            endpoint_override=f"http://{address}",
            allow_bucket_creation=True,
        )
        client.create_dir("bucket")
        yield address, client


@pytest.fixture(scope="package")
def s3_jars(tmp_path_factory):
    """Have Spark fetch hadoop-aws, and return a class path such as an image would have."""
    (client,) = SPARK_HOME.glob("jars/hadoop-client-api-*.jar")
    package = f"org.apache.hadoop:hadoop-aws:{client.stem.rpartition('-')[2]}"
    script = tmp_path_factory.mktemp("jars") / "list.py"
    script.write_text("")
    result = execute(
        *(SUBMIT, "--verbose", "--packages", package, script),
        **spark_environment() | {"PYSPARK_PYTHON": sys.executable},
    )
    assert result.returncode == 0, result.stderr
    line = next(x for x in result.stderr.splitlines() if x.startswith("(spark.jars,"))
    return ":".join(jar.removeprefix("file://") for jar in line.strip("()").split(",")[1:])


@pytest.fixture(scope="package")
def archive(tmp_path_factory):
    """Pack the environment, with this one's libraries, so that the bits can be equal."""
    file = tmp_path_factory.mktemp("packed") / "environment.tar.gz"
    pins = [f"{name}=={version(name)}" for name in ("numba", "llvmlite", "numpy", "pyarrow")]
    result = execute(PROJECT / "deploy/pack-environment.sh", file, *pins, PYTHON=sys.executable)
    assert result.returncode == 0, result.stderr
    return file


@dataclass
class Cluster:
    url: str
    workers: list
    options: list
    archive: Path
    driver: Path

    def start(self, job, *arguments, conf=()):
        """Submit a job with the recipe in deploy/. Its output goes to `log`."""
        shutil.rmtree(events := self.driver / "events", ignore_errors=True)
        events.mkdir()
        options = [f"--conf=spark.{item}" for item in (*self.options, *conf)]
        command = [PROJECT / "deploy/submit.sh", self.url, self.archive, *options, JOBS / job]
        own = {"PYTHON": sys.executable, "PATH": f"{SUBMIT.parent}:{os.environ['PATH']}"}
        environment = spark_environment() | HOMELESS | own | {"TMPDIR": str(self.driver)}
        return server([*command, *arguments], self.driver / "log", environment)

    def submit(self, job, *arguments, conf=()):
        with self.start(job, *arguments, conf=conf) as process:
            assert process.wait(400) == 0, self.log[-5000:]

    @property
    def log(self):
        return (self.driver / "log").read_text()

    def events(self, kind):
        (file,) = (self.driver / "events").glob("[!.]*")
        lines = file.read_text().splitlines()
        return [json.loads(line) for line in lines if f'"SparkListener{kind}"' in line]

    def executors(self):
        family = (child for worker in self.workers for child in worker.children(recursive=True))
        return [child for child in family if child.name() == "java"]


@pytest.fixture(scope="package")
def cluster(tmp_path_factory, s3, s3_jars, archive):
    folder, driver = tmp_path_factory.mktemp("cluster"), tmp_path_factory.mktemp("driver")
    s3a = {
        "endpoint": f"http://{s3[0]}",
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": KEY,
        "secret.key": KEY,
    }
    options = [
        *(f"hadoop.fs.s3a.{key}={value}" for key, value in s3a.items()),
        *(f"{role}.extraClassPath={s3_jars}" for role in ("driver", "executor")),
        *(
            f"{role}.extraJavaOptions=-Duser.home={HOMELESS['HOME']}"
            for role in ("driver", "executor")
        ),
        *("eventLog.enabled=true", "eventLog.compress=false", "eventLog.rolling.enabled=false"),
        *(f"eventLog.dir={driver / 'events'}", f"local.dir={driver}", "ui.enabled=false"),
        "executor.pyspark.memory=2g",
    ]
    # The workers can see neither the checkout's code, nor the archive, nor the driver's files.
    blinkers = with_tmpfs("1m", PROJECT / "glove_spark", JOBS, archive.parent, driver)
    with standalone(folder, blinkers, HOMELESS) as (url, workers):
        yield Cluster(url, workers, options, archive, driver)
