"""Other people's word2vec as programs of their own, so that they are timed whole."""

import os
from pathlib import Path

import click


@click.group()
def main() -> None:
    """Train at each library's defaults, and write a text file of vectors."""


_ARGUMENTS = [
    click.Argument(["corpus"]),
    click.Argument(["dim"], type=int),
    click.Argument(["out"]),
]


@main.command(params=_ARGUMENTS)
def gensim(corpus: str, dim: int, out: str) -> None:
    from gensim.models import Word2Vec

    model = Word2Vec(corpus_file=corpus, vector_size=dim, sg=1, workers=os.cpu_count())
    model.wv.save_word2vec_format(out)


@main.command(params=_ARGUMENTS)
def mllib(corpus: str, dim: int, out: str) -> None:
    from pyspark.ml.feature import Word2Vec
    from pyspark.sql import functions as sql

    from glove_spark import start_spark

    spark = start_spark(conf={"spark.driver.memory": "4g"})
    documents = spark.read.text(corpus).select(sql.split("value", " ").alias("tokens"))
    cores = spark.sparkContext.defaultParallelism
    model = Word2Vec(vectorSize=dim, numPartitions=cores, inputCol="tokens", seed=0).fit(documents)
    with Path(out).open("w", encoding="utf-8") as file:
        for word, vector in model.getVectors().collect():
            print(word, *vector.toArray().round(6), file=file)
    spark.stop()


if __name__ == "__main__":
    main()
