"""Every difference between the versions of Spark."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as sql

from glove_spark.arrays import Floats, as_lists
from glove_spark.file_types import compression_of


def _is_at_least(spark: SparkSession, *version: int) -> bool:
    return tuple(map(int, spark.version.split(".")[:2])) >= version


def decompresses(spark: SparkSession, name: str) -> bool:
    """Say whether Spark's text reader undoes the compression that a file's name shows, if any."""
    zstd = (".zst",) if _is_at_least(spark, 4, 1) else ()
    return not compression_of(name) or name.endswith((".gz", ".bz2", *zstd))


def vector_column(
    spark: SparkSession, compute: Callable[[pa.Array], Floats], cells: Column
) -> Column:
    """Make ML vectors of a column of bytes. `compute` gives a row of floats for each cell."""
    import pandas as pd
    from pyspark.ml.functions import array_to_vector
    from pyspark.ml.linalg import VectorUDT

    def as_series(values: pd.Series) -> pd.Series:
        return pd.Series(list(compute(pa.array(values, pa.large_binary()))))

    def as_dense_vectors(values: pa.Array) -> pa.Array:
        rows = as_lists(compute(values.cast(pa.large_binary()))).cast(pa.list_(pa.float64()))
        # The fields of VectorUDT. Type 1 is dense, which has no size and no indices.
        blanks = (pa.nulls(len(rows), kind) for kind in (pa.int32(), pa.list_(pa.int32())))
        fields = [pa.array(np.ones(len(rows), np.int8)), *blanks, rows]
        return pa.StructArray.from_arrays(fields, ["type", "size", "indices", "values"])

    udfs: Any = sql
    if _is_at_least(spark, 4, 2):
        return cast(Column, udfs.arrow_udf(as_dense_vectors, VectorUDT())(cells))
    # pandas costs some microseconds a row.
    return array_to_vector(udfs.pandas_udf(as_series, "array<float>")(cells))
