"""A standalone cluster and an S3 server on loopback, which share nothing but the network."""

import sys
from importlib.metadata import version

import pytest
from processes import execute, with_tmpfs
from services import HOMELESS, PROJECT, Cluster, fetch_jars, s3_options, s3_server

from benchmarks.standalone import JOBS, SPARK_HOME, standalone
from glove_spark.spark.delta import delta_settings


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as found:
        yield found


@pytest.fixture(scope="session")
def hadoop_version():
    (client,) = SPARK_HOME.glob("jars/hadoop-client-api-*.jar")
    return client.stem.rpartition("-")[2]


@pytest.fixture(scope="session")
def jars(tmp_path_factory, hadoop_version):
    """Those of S3 and of Delta."""
    delta = delta_settings({}, fetch=True)
    return fetch_jars(
        tmp_path_factory.mktemp("jars"),
        *(f"org.apache.hadoop:hadoop-aws:{hadoop_version}", delta["spark.jars.packages"]),
        options=["--exclude-packages", delta["spark.jars.excludes"]],
    )


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """Pack the environment, with this one's libraries, so that the bits can be equal."""
    file = tmp_path_factory.mktemp("packed") / "environment.tar.gz"
    pins = [f"{name}=={version(name)}" for name in ("numba", "llvmlite", "numpy", "pyarrow")]
    result = execute(PROJECT / "deploy/pack-environment.sh", file, *pins, PYTHON=sys.executable)
    assert result.returncode == 0, result.stderr
    return file


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3, jars, archive):
    folder, driver = tmp_path_factory.mktemp("cluster"), tmp_path_factory.mktemp("driver")
    options = [*s3_options(s3[0], jars), "executor.pyspark.memory=2g"]
    # The workers can see neither the checkout's code, nor the archive, nor the driver's files.
    blinkers = with_tmpfs("1m", PROJECT / "glove_spark", JOBS, archive.parent, driver)
    with standalone(folder, blinkers, HOMELESS) as (url, workers):
        yield Cluster(url, workers, options, archive, driver)
