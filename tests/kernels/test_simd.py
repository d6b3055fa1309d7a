import re

import numba
import numpy as np
import pytest

from glove_spark.kernels.layout import aligned_zeros
from glove_spark.kernels.simd import as_rows, load, sqrt, store, total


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
