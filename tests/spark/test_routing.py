import pytest
from pyspark.sql import functions as sql

from glove_spark.spark.routing import routing_keys


@pytest.mark.parametrize("partitions", [1, 2, 13])
def test_each_key_reaches_its_partition(spark, partitions):
    keys = routing_keys(partitions).tolist()
    frame = spark.createDataFrame([(key,) for key in keys], "key int")
    routed = frame.repartition(partitions, "key").select(sql.spark_partition_id(), "key")
    assert sorted(map(tuple, routed.collect())) == list(enumerate(keys))


def test_there_are_keys_for_many_partitions():
    assert len(set(routing_keys(4096))) == 4096
