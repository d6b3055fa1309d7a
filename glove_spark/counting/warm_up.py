"""Loading libraries and kernels while Spark starts, which leaves a core idle for seconds."""

from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
from pyspark.sql import SparkSession

from glove_spark.kernels.hashes import checksum_of
from glove_spark.spark.resources import economize_addresses, is_local
from glove_spark.spark.stage import SPARK_FAILURES


def warm_up(items: Iterable[object] = ()) -> None:
    """Run the smallest kernel: numba sets itself up for the first, and Arrow imports pandas."""
    checksum_of(pa.array(map(str, items), pa.large_string()))


def warm_up_workers(spark: SparkSession) -> None:
    """Start local mode's Python workers. The first real job will report whatever fails here."""
    if is_local((context := spark.sparkContext).master):
        economize_addresses(spark)
        with suppress(*SPARK_FAILURES):
            context.parallelize(range(context.defaultParallelism)).foreachPartition(warm_up)
