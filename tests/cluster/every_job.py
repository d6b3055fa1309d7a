"""Run each job that uses Spark, for test_oldest_spark.py."""

import sys
from pathlib import Path

import numpy as np

import glove_spark as gs


def do_every_job(spark, corpus, out):
    training = gs.TrainSettings(dim=8, epochs=2, partitions=4)
    gs.run(spark, corpus, out / "run", training=training)
    gs.svd(spark, out / "run", out / "svd", gs.SvdSettings(dim=8, transform="log"))
    gs.export(out / "run/model", out / "table", gs.ExportSettings(format="delta"), spark=spark)

    text = spark.read.text(str(corpus))
    for rows in (text, text.limit(5)):
        rows.write.format("delta").mode("append").save(str(out / "corpus"))
        gs.count(spark, out / "corpus", out / "lake", append=True)
    gs.train(spark, out / "lake", out / "appended", training)

    rows = out / "rows.jsonl"
    rows.write_text(
        "".join(
            f'{{"n": {n}, "text": "{x}"}}\n' for n, x in enumerate(corpus.read_text().splitlines())
        )
    )
    crawl = gs.CountSettings(where="n > 9", dedupe=True, phrases=True, phrase_threshold=0.1)
    gs.run(spark, rows, out / "crawl", crawl, gs.TrainSettings(dim=8, epochs=2, subwords=True))
    gs.embed(spark, out / "crawl", rows, out / "embedded")

    cells = spark.createDataFrame([("a", "b", "2"), ("b", "a", "3")], ["word", "context", "count"])
    gs.train(spark, gs.import_counts(spark, cells, out / "cells"), out / "imported", training)

    documents = text.selectExpr("split(value, ' ') as tokens")
    model = gs.GloVe(inputCol="tokens", outputCol="mean", vectorSize=8, maxIter=2).fit(documents)
    rows = [row.mean for row in model.transform(documents).collect()]
    np.save(out / "ml.npy", rows + [row.vector for row in model.getVectors().collect()])


if __name__ == "__main__":
    sys.modules["delta"] = None  # As if delta-spark were not installed.
    # With a limit on the workers' memory, training runs in tasks, as on a cluster.
    with gs.start_spark(conf={"spark.executor.pyspark.memory": "8g"}, delta=True) as session:
        print(session.version)
        do_every_job(session, *map(Path, sys.argv[1:]))
