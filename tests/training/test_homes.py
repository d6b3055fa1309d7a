from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from glove_spark.training.homes import Willing, moves

NAMES = st.sampled_from("abcdef")


@given(st.lists(NAMES, min_size=1, max_size=20), st.sets(NAMES, min_size=1).map(sorted))
def test_the_fewest_moves_leave_the_executors_within_one(homes, executors):
    moved = moves([[home] for home in homes], executors)
    after = [moved.get(partition, home) for partition, home in enumerate(homes)]
    loads = [after.count(executor) for executor in executors]
    assert sum(loads) == len(homes)
    assert max(loads) - min(loads) <= 1
    before = sorted((homes.count(executor) for executor in executors), reverse=True)
    assert len(moved) == len(homes) - sum(map(min, before, sorted(loads, reverse=True)))
    assert not moves([[home] for home in after], executors)


def test_partitions_without_a_home_are_spread_out():
    assert Counter(moves([[]] * 5, ["a", "b"]).values()) == {"a": 3, "b": 2}


def test_an_executor_that_takes_no_task_is_asked_ever_more_rarely():
    willing, asked = Willing(), []
    for round_ in range(30):
        willing.asked = set(willing.among(["good", "excluded"], holders={"good"}))
        asked += [round_] * ("excluded" in willing.asked)
    assert asked == [0, 2, 7, 24]
    assert willing.among(["good", "excluded"], {"good", "excluded"}) == ["good", "excluded"]
