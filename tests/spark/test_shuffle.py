import os
from pathlib import Path

from glove_spark.spark.placement import one_partition
from glove_spark.spark.shuffle import Shuffle


def test_items_reach_their_partitions_and_the_files_go(spark):
    context = spark.sparkContext
    (scratch,) = context.parallelize([0], 1).map(lambda _: os.environ["SPARK_LOCAL_DIRS"]).collect()
    before = set(Path(scratch).rglob("shuffle_*"))
    numbers = context.parallelize(range(12), 3)
    sources = [one_partition(numbers, n).map(lambda x: (x % 2, [x])) for n in (0, 2)]
    shuffle = Shuffle(sources, 3)
    assert list(map(sorted, shuffle.rdd.glom().collect())) == [
        [[0], [2], [8], [10]],
        [[1], [3], [9], [11]],
        [],
    ]
    assert set(Path(scratch).rglob("shuffle_*")) - before
    shuffle.release()
    assert not set(Path(scratch).rglob("shuffle_*")) - before
