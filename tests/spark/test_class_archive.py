import pytest

from glove_spark.spark import class_archive
from glove_spark.spark.class_archive import archive_options


@pytest.fixture(autouse=True)
def stock_jvm(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in class_archive._SOURCES_OF_OPTIONS:
        monkeypatch.delenv(name, raising=False)


def test_a_jvm_that_may_have_an_agent_gets_no_archive(monkeypatch, tmp_path):
    assert str(tmp_path / "glove-spark") in archive_options({})
    assert not archive_options({"spark.driver.extraJavaOptions": "-javaagent:profiler.jar"})
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-javaagent:profiler.jar")
    assert not archive_options({})


@pytest.mark.parametrize("folder", ["a file", "a:b"])
def test_a_folder_that_the_jvm_cannot_use_gets_none(monkeypatch, tmp_path, folder):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / folder))
    assert not archive_options({})
