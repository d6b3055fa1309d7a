"""Clusters that change under a job, in a session of the user's own that has none of our tuning."""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from processes import execute

from benchmarks.standalone import loopback_hosts, spark_environment, standalone
from glove_spark import Model, TrainSettings, train

pytestmark = pytest.mark.slow

PARTITIONS, EPOCHS = 6, 14


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("cluster"), hosts=loopback_hosts(3)) as (url, _):
        yield url


@pytest.fixture
def play(spark, master, finished, tmp_path):
    """Train under a scenario of changing.py, check the bits, and return what its tasks did."""

    def play(scenario, partitions=PARTITIONS):
        settings = {"dim": 8, "epochs": EPOCHS, "partitions": partitions}
        script = Path(__file__).with_name("changing.py")
        result = execute(
            *(sys.executable, script, scenario, master, finished, tmp_path, json.dumps(settings)),
            **spark_environment() | {"PYSPARK_PYTHON": sys.executable},
        )
        assert result.returncode == 0, result.stderr[-5000:]
        found = Model.open(tmp_path / "model")
        settings["partitions"] = found.manifest["chosen"]["partitions"]
        calm = train(spark, finished, tmp_path / "calm", TrainSettings(**settings))
        np.testing.assert_array_equal(found.vectors(), calm.vectors())
        return json.loads((tmp_path / "epochs.json").read_text())

    return play


def loads(epoch):
    return sorted(Counter(epoch["homes"].values()).values())


def test_three_executors_give_the_bits_of_local_mode(play):
    assert len(loads(play("calm")[-1])) == 3


def test_partitions_follow_executors_that_come_and_go(play):
    epochs = play("coming_and_going")
    assert (loads(epochs[1]), loads(epochs[3])) == ([6], [2, 2, 2])
    assert loads(epochs[6]) == [3, 3]  # One is killed after the fifth epoch,
    assert loads(epochs[9]) == [2, 2, 2]  # replaced after the eighth,
    assert loads(epochs[12]) == [3, 3]  # and another decommissioned after the eleventh.
    assert sum(epoch["layouts"] for epoch in epochs) == PARTITIONS + 4 + 2 + 2 + 2


def test_large_broadcasts_do_not_evict_the_receipts(play):
    assert sum(epoch["layouts"] for epoch in play("crowded")) == PARTITIONS


@pytest.mark.parametrize("scenario", ["speculated", "stolen"])
def test_a_task_that_strays_costs_no_other_partition_anything(play, scenario):
    epochs = play(scenario)
    assert epochs[2]["strays"]
    assert not any(epoch["layouts"] for epoch in epochs[4:])
    assert sum(epoch["layouts"] for epoch in epochs) <= PARTITIONS + 2


def test_with_dynamic_allocation_the_job_is_sized_for_the_limit_and_grows_to_it(play):
    epochs = play("growing", partitions=None)
    assert loads(epochs[-1]) == [1, 1, 1]
