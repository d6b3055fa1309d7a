import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glove_spark.kernels.layout import Columns
from glove_spark.kernels.packing import add_changes, merge, pack

KINDS = st.sampled_from([np.int8, np.int16, np.float32])


def rows_of(seed, rows, dim):
    """Packed rows of float32, whose lengths differ by many orders of magnitude."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, dim + 4)) * 10.0 ** random.integers(-9, 9, (rows, 1))
    return np.float32(np.c_[values, np.ones(rows)])


def read(packed, dim):
    tails = packed.view(np.float32)
    return np.c_[packed[:, :dim] * tails[:, -1:].astype(float), tails[:, -5:-1]]


def assert_rounded(found, exact, dim, kind):
    largest = 1e6 if kind == np.float32 else np.iinfo(kind).max
    half_a_unit = np.abs(exact[:, :dim]).max(axis=1, keepdims=True) / largest / 2
    assert np.all(np.abs(found - exact)[:, :dim] <= 1.02 * half_a_unit)
    np.testing.assert_allclose(found[:, dim:], exact[:, dim:], rtol=1e-3)


@given(st.integers(0, 99), st.integers(1, 130), KINDS)
def test_a_vector_is_rounded_by_its_own_scale_and_its_tail_is_not(seed, dim, kind):
    rows = rows_of(seed, 9, dim)
    packed = pack(rows, range(1, 9, 3), dim, kind)
    assert packed.nbytes == 3 * Columns(dim).packed_bytes(kind)
    assert_rounded(read(packed, dim), rows[1::3, :-1], dim, kind)


@given(st.integers(0, 99), st.integers(1, 70), KINDS)
def test_a_row_is_averaged_over_the_replicas_that_touched_it(seed, dim, kind):
    touched = np.random.default_rng(seed).random((3, 20)) < 0.5
    sums, expected = Columns(dim).packed_zeros(20), 0
    for number, own in enumerate(touched):
        changes = pack(rows_of(seed + number, 20, dim) * own[:, None], range(20), dim, kind)
        add_changes(changes, dim, sums)
        expected += read(changes, dim)
    mean = read(pack(sums, range(20), dim, kind), dim)
    assert_rounded(mean, expected / touched.sum(axis=0).clip(1)[:, None], dim, kind)


@pytest.mark.parametrize(("kind", "error"), [(np.float32, 1e-5), (np.int8, 0.03)])
def test_momentum_is_nesterovs_and_spares_the_optimizers_state(kind, error):
    random, dim, ids = np.random.default_rng(0), 37, range(1, 6, 2)
    model, velocity = Columns(dim).packed_zeros(6), Columns(dim).packed_zeros(6, kind)
    expected, plain_velocity = np.zeros((6, dim + 4)), 0
    for _ in range(4):
        change = np.float32(np.c_[random.normal(size=(3, dim + 4)), np.ones(3)])
        merge(packed := pack(change, range(3), dim, kind), ids, dim, model, velocity, 0.5)
        plain_velocity = 0.5 * plain_velocity + read(packed, dim)[:, : dim + 1]
        expected[1::2] += read(packed, dim)
        expected[1::2, : dim + 1] += 0.5 * plain_velocity
        np.testing.assert_allclose(model[:, :-1], expected, atol=error)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_rounding_does_not_hide_divergence(bad):
    rows = rows_of(0, 1, 40)
    rows[0, 17] = bad
    sums = Columns(40).packed_zeros(1)
    add_changes(pack(rows, range(1), 40, np.int8), 40, sums)
    assert not np.isfinite(sums[0, :40]).any()
