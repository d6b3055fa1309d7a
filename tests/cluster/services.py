"""What the cluster tests start beside Spark, and how they submit jobs."""

import json
import os
import shutil
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest
from processes import execute, require
from pyarrow import fs

from benchmarks.standalone import (
    JOBS,
    LOOPBACK,
    SUBMIT,
    Host,
    free_port,
    server,
    spark_environment,
    wait_for,
)

PROJECT = JOBS.parent
KEY = "dummy-key-for-tests"
HOMELESS = {"HOME": "/proc/nowhere", "AWS_EC2_METADATA_DISABLED": "true"}
HERE = Host(LOOPBACK)


def minio(folder, address, prefix=()):
    require(shutil.which("minio"), "minio on PATH")
    settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": KEY, "BROWSER": "off", "UPDATE": "off"}
    environment = {f"MINIO_{name}": value for name, value in settings.items()}
    command = [*prefix, shutil.which("minio"), "server", "--address", address, folder / "data"]
    return server(command, folder / "log", environment | {"HOME": str(folder)})


@contextmanager
def s3_server(folder):
    """Give an address on loopback, and a client of its bucket that is no part of the product."""
    address = f"{LOOPBACK}:{free_port()}"

    def is_up():
        with suppress(OSError), urlopen(f"http://{address}/minio/health/cluster"):
            return True

    with minio(folder, address), pytest.MonkeyPatch.context() as patch:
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
        yield address, fs.SubTreeFileSystem("bucket", client)


def read(bucket, name):
    with bucket.open_input_stream(name) as file:
        return file.read()


def fetch_jars(folder, *packages, options=()):
    """Have Spark fetch some packages, and return a class path such as an image would have."""
    (script := folder / "nothing.py").write_text("")
    result = execute(
        *(SUBMIT, "--verbose", "--packages", ",".join(packages), *options, script),
        **spark_environment() | {"PYSPARK_PYTHON": sys.executable},
    )
    assert result.returncode == 0, result.stderr
    line = next(x for x in result.stderr.splitlines() if x.startswith("(spark.jars,"))
    return ":".join(jar.removeprefix("file://") for jar in line.strip("()").split(",")[1:])


def s3_options(address, jars):
    s3a = {
        "endpoint": f"http://{address}",
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": KEY,
        "secret.key": KEY,
    }
    roles = "driver", "executor"
    return [
        *(f"hadoop.fs.s3a.{key}={value}" for key, value in s3a.items()),
        *(f"{role}.extraClassPath={jars}" for role in roles),
        *(f"{role}.extraJavaOptions=-Duser.home={HOMELESS['HOME']}" for role in roles),
    ]


def submitter_environment(address=LOOPBACK):
    """Return the environment of a user who has Spark and glove-spark on PATH."""
    path = f"{SUBMIT.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    return spark_environment(address) | {"PATH": path}


@dataclass
class Cluster:
    url: str
    workers: list
    options: list
    archive: Path
    driver: Path
    host: Host = HERE

    def start(self, job, *arguments, conf=()):
        """Submit a job with the recipe in deploy/. Its output goes to `log`."""
        shutil.rmtree(events := self.driver / "events", ignore_errors=True)
        events.mkdir()
        own = ["eventLog.enabled=true", "eventLog.compress=false", "eventLog.rolling.enabled=false"]
        own += [f"eventLog.dir={events}", f"local.dir={self.driver}", "ui.enabled=false"]
        options = [f"--conf=spark.{item}" for item in (*own, *self.options, *conf)]
        command = [PROJECT / "deploy/submit.sh", self.url, self.archive, *options, JOBS / job]
        environment = submitter_environment(self.host.address) | HOMELESS
        environment["TMPDIR"] = str(self.driver)
        return server([*self.host.prefix, *command, *arguments], self.driver / "log", environment)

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

    def executor(self, number):
        family = (child for worker in self.workers for child in worker.children(recursive=True))
        for process in family:
            with suppress(psutil.NoSuchProcess):  # Python workers come and go.
                if f"--executor-id {number} " in " ".join(process.cmdline()):
                    return process
        raise AssertionError(f"Executor {number} is not running.")
