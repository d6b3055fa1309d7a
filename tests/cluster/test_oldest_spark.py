"""Every job on Spark 3.5, which the newest Spark must agree with to the bit."""

import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from every_job import do_every_job
from processes import execute

from benchmarks.standalone import spark_environment
from glove_spark import Model


def test_every_job_gives_the_same_bits(spark, topics, tmp_path):
    old = tmp_path / "spark"
    install = sys.executable, "-m", "pip", "install", "--target", old, "pyspark==3.5.*"
    assert (result := execute(*install, PIP_CONSTRAINT="")).returncode == 0, result.stderr
    environment = spark_environment() | {"PYTHONPATH": str(old), "SPARK_SCALA_VERSION": "2.12"}
    environment["SPARK_HOME"] = str(old / "pyspark")
    script = Path(__file__).with_name("every_job.py")
    result = execute(sys.executable, script, topics, tmp_path / "old", **environment)
    assert result.returncode == 0, result.stderr[-5000:]
    assert result.stdout.split()[-1].startswith("3.5.")

    do_every_job(spark, topics, tmp_path / "new")
    for name in ("run", "appended", "imported", "svd", "crawl"):
        found, expected = (Model.open(tmp_path / side / name).vectors() for side in ("old", "new"))
        np.testing.assert_array_equal(found, expected)
    tables = (pq.read_table(tmp_path / side / "embedded").sort_by("n") for side in ("old", "new"))
    assert next(tables).to_pylist() == next(tables).to_pylist()
    np.testing.assert_equal(*(np.load(tmp_path / side / "ml.npy") for side in ("old", "new")))
