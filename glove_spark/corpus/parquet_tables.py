"""Parquet files as Spark reads them: those that are remote, or whose other columns are needed."""

import re

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import LongType

from glove_spark.corpus.files import File
from glove_spark.corpus.heads import parquet_schema
from glove_spark.spark.stage import tuned

_PARTITION = re.compile(r"(/[^/=]+=[^/]*)+$")


def read_parquet_table(spark: SparkSession, files: list[File], with_partitions: bool) -> DataFrame:
    """`with_partitions` makes a column of folders such as ``lang=en``."""
    reader = spark.read.option("mergeSchema", True)
    roots = {_PARTITION.sub("", file.location.uri.rpartition("/")[0]) for file in files}
    if with_partitions and len(roots) == 1:
        reader = reader.option("basePath", roots.pop())
    with tuned(spark):
        table = reader.parquet(*(file.location.pattern for file in files))
    # pandas writes times in nanoseconds, which Spark reads only as plain numbers.
    for column in parquet_schema(files[0]):
        if pa.types.is_timestamp(column.type) and table.schema[column.name].dataType == LongType():
            micros = "(`{}` div 1000)".format(column.name.replace("`", "``"))
            naive = f"TIMESTAMP_NTZ '1970-01-01' + {micros} * INTERVAL '0.000001' SECOND"
            time = f"timestamp_micros({micros})" if column.type.tz else naive
            table = table.withColumn(column.name, sql.expr(time))
    return table
