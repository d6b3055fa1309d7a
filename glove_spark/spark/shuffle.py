"""A shuffle for large arrays, built from the same JVM parts as ``RDD.partitionBy``.

That method counts items, not bytes. It holds up to a thousand in the worker, Java's serialiser
holds a hundred more for each destination, and the files stay until the driver happens to collect
garbage. Here each item passes straight through, and the files go when they are done with.
"""

import pickle
import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, Generic, TypeVar

from pyspark import RDD
from pyspark.serializers import CPickleSerializer

Item = TypeVar("Item")


class Shuffle(Generic[Item]):
    """Sends the item of each (partition, item) in `sources` to that partition of `rdd`."""

    def __init__(self, sources: Sequence[RDD[tuple[int, Item]]], partitions: int) -> None:
        context: Any = sources[0].context
        framed: list[Any] = [source.mapPartitions(_frame) for source in sources]
        for source in framed:
            source._bypass_serializer = True
        frames = framed[0] if len(framed) == 1 else context.union(framed)
        jvm = context._jvm
        pairs = jvm.PairwiseRDD(frames._jrdd.rdd()).asJavaPairRDD()
        self._shuffled = pairs.partitionBy(jvm.PythonPartitioner(partitions, 0))
        self._shuffled.rdd().setSerializer(_serializer(context))
        values = jvm.PythonRDD.valueOfPair(self._shuffled)
        self.rdd: RDD[Item] = RDD(values, context, CPickleSerializer())

    def write(self) -> None:
        """Run the sources now. Otherwise the first job that reads `rdd` does."""
        shuffled = self._shuffled.rdd()
        shuffled.context().submitMapStage(shuffled.dependencies().head()).get()

    def release(self) -> None:
        """Delete this shuffle's files, and no earlier one's."""
        shuffled = self._shuffled.rdd()
        if (cleaner := shuffled.context().cleaner()).isDefined():
            cleaner.get().doCleanupShuffle(shuffled.dependencies().head().shuffleId(), True)


def _serializer(context: Any) -> Any:
    spark = context._jvm.org.apache.spark
    return spark.serializer.KryoSerializer(spark.SparkConf(False))


def _frame(items: Iterable[tuple[int, object]]) -> Iterator[bytes]:
    for partition, item in items:
        yield struct.pack("!q", partition)
        yield pickle.dumps(item, pickle.HIGHEST_PROTOCOL)


def together(shuffles: Sequence[Shuffle[Item]]) -> RDD[Item]:
    """Join shuffles of the same size, partition by partition."""
    context: Any = shuffles[0].rdd.context
    joined = reduce(lambda a, b: a.union(b), (shuffle._shuffled for shuffle in shuffles))
    return RDD(context._jvm.PythonRDD.valueOfPair(joined), context, CPickleSerializer())
