import re

import numba
import numpy as np
import pytest

from glove_spark.kernels.layout import Columns, aligned_zeros
from glove_spark.kernels.simd import (
    LOOK_AHEAD,
    as_rows,
    load,
    load_mask,
    sqrt,
    store,
    total,
    weighted_sum,
)


def arithmetic(rows):
    a, b = load(rows, 0), load(rows, 1)
    store(rows, 2, (a * b - 2) / sqrt(a + b))
    return total(a * b)


@pytest.mark.parametrize("width", [16, 48, 304])
def test_rows_compute_as_numpy_does_in_vector_registers(width):
    array = aligned_zeros(3, width)
    array[:2] = a, b = np.random.default_rng(0).uniform(1, 2, (2, width))
    compiled = numba.njit(arithmetic)
    assert compiled(as_rows(array)) == pytest.approx(a @ b, rel=1e-6)
    np.testing.assert_allclose(array[2], (a * b - 2) / np.sqrt(a + b), atol=1e-6)
    assert array.ctypes.data % 64 == 0

    code = compiled.inspect_asm(compiled.signatures[0])
    assert re.search(r"mulps|fmul(\.4s|\s+v\d+\.4s)", code)
    assert not re.search(r"(mul|div|sqrt)ss|f(mul|div|sqrt)\s+s\d", code)


@pytest.mark.parametrize("width", [16, 128, 304, 1008])
def test_a_weighted_sum_equals_numpys_in_any_number_of_parts(width):
    random, array = np.random.default_rng(0), aligned_zeros(10, width)
    array[:] = random.normal(size=array.shape)
    terms = np.zeros(9 + LOOK_AHEAD, [("factor", "f4"), ("other", "u4")])
    terms["other"], terms["factor"] = random.integers(1, 10, len(terms)), random.random(len(terms))
    add = numba.njit(lambda rows, terms, a, b: store(rows, 0, weighted_sum(rows, terms, a, b)))
    for start, stop in (2, 9), (4, 4):
        add(as_rows(array), terms, start, stop)
        own = terms[start:stop]
        np.testing.assert_allclose(array[0], own["factor"] @ array[own["other"]], atol=1e-5)


@pytest.mark.parametrize("dim", [3, 31, 47, 62])
def test_a_mask_is_read_whole_wherever_the_bias_is(dim):
    array = Columns(dim).zeros(2)
    array[0, :dim], array[0, dim : dim + 2] = 2, (3, 4)
    numba.njit(lambda rows: store(rows, 1, load_mask(rows, 0)))(as_rows(array))
    np.testing.assert_equal(array[1], array[0])
