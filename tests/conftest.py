import fcntl
import os
import sys
import zlib

import hypothesis
import plain
import processes
import pytest

import glove_spark

if not os.environ.get("GLOVE_SPARK_TEST_GPU"):
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"  # numba reads it once, and Spark's workers inherit it.

hypothesis.settings.register_profile("quick", max_examples=80, deadline=None, derandomize=True)
hypothesis.settings.load_profile("quick")


def pytest_itemcollected(item):
    if "gensim" in item.fixturenames:
        item.add_marker("gensim")


@pytest.fixture(scope="session")
def gensim():
    pytest.importorskip("gensim.test.utils", reason="gensim has no build after Python 3.13")
    return sys.modules["gensim"]


@pytest.fixture(scope="session")
def datapath(gensim):
    """Finds a published file that comes with gensim."""
    return gensim.test.utils.datapath


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    warehouse = str(tmp_path_factory.mktemp("warehouse"))
    conf = {"spark.sql.shuffle.partitions": "2", "spark.sql.warehouse.dir": warehouse}
    conf["spark.driver.extraJavaOptions"] = processes.QUICK_JVM
    with (tmp_path_factory.getbasetemp().parent / "ivy.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two processes that fetch the same JARs at once fail.
        session = glove_spark.start_spark("local[2]", conf, delta=True)
    yield session
    session.stop()


@pytest.fixture
def remote(spark, tmp_path):
    """The URI at which a real Hadoop file system, and not the local one, shows `tmp_path`."""
    host = f"host{zlib.crc32(bytes(tmp_path))}"
    spark.conf.set(f"fs.viewfs.mounttable.{host}.link./mount", tmp_path.as_uri())
    return f"viewfs://{host}/mount"


@pytest.fixture
def notes():
    class Notes(glove_spark.Progress):
        text = ""

        def note(self, message):
            self.text += message + "\n"

    return Notes()


@pytest.fixture(scope="session")
def topics(tmp_path_factory):
    return plain.write_corpus(tmp_path_factory.mktemp("corpus") / "t.txt", plain.topic_documents())


@pytest.fixture(scope="session")
def finished(spark, topics, tmp_path_factory):
    """The folder of a finished run. Tests must not change it."""
    out = tmp_path_factory.mktemp("run")
    glove_spark.run(spark, topics, out, training=glove_spark.TrainSettings(dim=8))
    return out


@pytest.fixture
def in_tasks(monkeypatch):
    """Train in Spark's tasks, as on a cluster, though the session is local."""
    monkeypatch.setattr("glove_spark.training.runner.trains_in_driver", lambda _: False)
