import time
from concurrent.futures import ThreadPoolExecutor

from glove_spark.location import LocalLocation
from glove_spark.storage import lock
from glove_spark.storage.paths import locate


def test_one_at_a_time_even_beyond_the_lease(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "_LEASE_SECONDS", 1.5)
    steps = []

    def work(seconds):
        with lock.locked(locate(tmp_path)):
            steps.append("in")
            time.sleep(seconds)
            steps.append("out")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [2.5, 0.01, 0.01, 0.01]))
    assert steps == ["in", "out"] * 4
    assert not list(tmp_path.iterdir())


def test_a_killed_jobs_flag_is_taken_down(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "_LEASE_SECONDS", 0.2)
    (tmp_path / ".glove-spark-lock-dead").touch()
    with lock.locked(locate(tmp_path)):
        assert len(list(tmp_path.iterdir())) == 1
    assert not list(tmp_path.iterdir())


def test_a_flag_that_was_down_for_a_moment_is_not_taken_for_a_dead_one(tmp_path, monkeypatch):
    (rival := tmp_path / ".glove-spark-lock-rival").touch()
    status = LocalLocation.status
    monkeypatch.setattr(LocalLocation, "status", lambda x: None if x.path == rival else status(x))
    with lock.locked(locate(tmp_path)):
        assert rival.exists()
