"""The frequency of every word so far, however rare, which lets a word join the vocabulary later."""

import uuid

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from glove_spark.errors import reporting_damage
from glove_spark.location import Location
from glove_spark.spark.versions import collect_arrow

_SCHEMA = "word string, frequency long, earlier long"
_SUMS = ("frequency", "earlier")

_MOST_ON_THE_DRIVER = 16 << 20
"""Bytes of old words and new text. Up to here, Spark's two extra jobs cost more than the work."""


def add_frequencies(
    old: Location | None, new: Location, corpus_bytes: float, fresh: DataFrame
) -> DataFrame | pa.Table:
    """Add tasks' sums to the words in the folder `old`. Store the totals in `new`; return them."""
    fresh = fresh.withColumn("earlier", sql.lit(0).cast("long"))
    if old and corpus_bytes + sum(old.sizes().values()) <= _MOST_ON_THE_DRIVER:
        return _on_the_driver(old, new, collect_arrow(fresh))
    reader = fresh.sparkSession.read.schema(_SCHEMA)
    if old:
        fresh = fresh.union(reader.parquet(old.pattern).withColumn("earlier", sql.col("frequency")))
    fresh.groupBy("word").agg(*(sql.sum(name).alias(name) for name in _SUMS)).write.parquet(new.uri)
    return reader.parquet(new.pattern)


def _on_the_driver(old: Location, new: Location, fresh: pa.Table) -> pa.Table:
    tables = [fresh]
    for file in (old / name for name in old.names() if name.startswith("part-")):
        with file.reading() as path, reporting_damage(file):
            words, before, _ = pq.ParquetFile(path, page_checksum_verification=True).read().columns
        tables.append(pa.table([words, before, before], schema=fresh.schema))
    sums = pa.concat_tables(tables).group_by("word").aggregate([(name, "sum") for name in _SUMS])
    totals = pa.table({"word": sums["word"], **{name: sums[f"{name}_sum"] for name in _SUMS}})
    with (new / f"part-0-{uuid.uuid4()}.parquet").writing() as path:
        pq.write_table(totals, path, use_dictionary=False, write_page_checksum=True)
    return totals
