from glove_spark.training.recycling import forget, recycling, replica_zeros


def address(side, rows=100):
    zeros = replica_zeros(side, rows, 16)
    assert zeros.shape == (rows, 16)
    assert not zeros.any()
    zeros[:] = float("nan")  # As a round that diverged leaves it.
    return zeros.ctypes.data, zeros


def test_a_task_gets_the_last_ones_memory_cleared():
    with recycling():
        words, contexts = address(0), address(1)
    with recycling():
        assert address(0)[0] == words[0] != contexts[0] == address(1)[0]
    with recycling():
        assert address(0, rows=200)[0] != words[0]
    assert address(1)[0] != contexts[0]  # Outside a task, threads may each have a replica.
    forget()


def test_nothing_is_kept_where_it_would_count(monkeypatch):
    monkeypatch.setenv("CONTAINER_ID", "container_1_0001_01_000002")
    with recycling():
        first = address(0)
    with recycling():
        assert address(0)[0] != first[0]


def test_two_replicas_in_one_task_share_no_memory():
    """A GPU's self-check makes replicas of its own."""
    with recycling():
        first = address(0)
        assert address(0)[0] != first[0]
    forget()
