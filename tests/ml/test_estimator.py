import sys

import numpy as np
import plain
import pytest
from processes import execute
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import Tokenizer, Word2Vec
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

from benchmarks.standalone import LOOPBACK, spark_environment
from glove_spark import GloVe, GloveError, GloVeModel, Vectors

COLUMNS = {"inputCol": "tokens", "outputCol": "features"}


@pytest.fixture(scope="module")
def texts(spark):
    rows = [(" ".join(tokens), float(tokens[0][1])) for tokens in plain.topic_documents()]
    return spark.createDataFrame(rows, ["text", "label"])


@pytest.fixture(scope="module")
def fitted(texts):
    stages = [Tokenizer(inputCol="text", outputCol="tokens"), GloVe(vectorSize=8, **COLUMNS)]
    return Pipeline(stages=stages).fit(texts)


def test_it_is_the_same_job_as_run(fitted, finished):
    found, expected = dict(fitted.stages[1].getVectors().collect()), Vectors.load(finished)
    np.testing.assert_array_equal(
        [found[word].toArray() for word in expected.words], expected.array
    )


def test_word2vecs_names(spark):
    shared = {param.name for param in Word2Vec().params} - {"maxSentenceLength"}
    assert shared <= {param.name for param in GloVe().params}
    glove = GloVe(minCount=2).setVectorSize(7).setWindowSize(3).setInputCol("x")
    assert (glove.getVectorSize(), glove.getMinCount(), glove.getStepSize()) == (7, 2, None)
    with pytest.raises(GloveError, match="no parameter vectorsize"):
        GloVe(vectorsize=3)
    with pytest.raises(GloveError, match="arrays of strings"):
        glove.fit(spark.range(1))


def test_transform_equals_word2vecs(spark):
    documents = [["a", "é b"], ["a", "unknown", "a", ""], [], ["ab"], ["?", "é b"]]
    frame = spark.createDataFrame([(tokens,) for tokens in documents], "tokens array<string>")
    theirs = Word2Vec(vectorSize=3, minCount=2, **COLUMNS).fit(frame)
    words, rows = zip(*theirs.getVectors().collect(), strict=True)
    ours = GloVeModel(Vectors(list(words), np.float32([row.toArray() for row in rows])))
    ours.setInputCol("tokens").setOutputCol("features")
    found, expected = (
        [row.features.toArray() for row in m.transform(frame).collect()] for m in (ours, theirs)
    )
    np.testing.assert_allclose(found, expected, atol=1e-7)
    nulls = spark.createDataFrame([(None,), ([None, "a"],)], "tokens array<string>")
    found = [row.features.toArray() for row in ours.transform(nulls).collect()]
    np.testing.assert_allclose(found, [np.zeros(3), ours.vectors["a"] / 2])


def test_synonyms(fitted):
    model = fitted.stages[1]
    nearest = model.findSynonymsArray("t1w1", 3)
    assert {word[:2] for word, _ in nearest} == {"t1"}
    assert [tuple(row) for row in model.findSynonyms("t1w1", 3).collect()] == nearest
    vector = dict(model.getVectors().collect())["t1w1"]
    assert model.findSynonymsArray(vector, 1) == [("t1w1", pytest.approx(1))]


def test_saving_and_loading(fitted, texts, tmp_path):
    for _ in range(2):
        fitted.write().overwrite().save(path := str(tmp_path / "pipeline"))
    loaded = PipelineModel.load(path)
    assert loaded.transform(texts).collect() == fitted.transform(texts).collect()
    assert loaded.stages[1].uid == fitted.stages[1].uid
    GloVe(vectorSize=3, stepSize=0.2).save(path := str(tmp_path / "estimator"))
    assert GloVe.load(path).getStepSize() == 0.2


def test_cross_validation(texts, tmp_path):
    glove = GloVe(maxIter=5, seed=-1, workDir=str(tmp_path), **COLUMNS)
    stages = [
        Tokenizer(inputCol="text", outputCol="tokens"),
        glove,
        NaiveBayes(modelType="gaussian"),
    ]
    best = CrossValidator(
        estimator=Pipeline(stages=stages),
        estimatorParamMaps=ParamGridBuilder().addGrid(glove.vectorSize, [1, 8]).build(),
        evaluator=MulticlassClassificationEvaluator(metricName="accuracy"),
        numFolds=2,
        parallelism=2,
        seed=0,
    ).fit(texts)
    assert best.avgMetrics[0] < best.avgMetrics[1] > 0.99
    assert best.bestModel.stages[1].getVectorSize() == 8
    assert not list(tmp_path.iterdir())


CONNECT = """
import sys, glove_spark
from pyspark.sql import SparkSession

binding = {"spark.connect.grpc.binding.address": sys.argv[1], "spark.ui.enabled": "false"}
spark = SparkSession.builder.remote("local[1]").config(map=binding).getOrCreate()
for attempt in (
    lambda: glove_spark.GloVe(inputCol="id").fit(spark.range(1)),
    lambda: glove_spark.count(spark, "a.txt", "out"),
):
    try:
        attempt()
    except glove_spark.GloveError as error:
        print(error)
"""


@pytest.mark.slow
def test_spark_connect_is_refused(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPARK_TESTING", "1")  # Its server then takes a free port.
    result = execute(sys.executable, "-c", CONNECT, LOOPBACK, **spark_environment())
    assert result.stdout.count("Spark Connect lacks") == 2, result.stderr
