"""The private parts of Numba that we use. These must pass before its version bound is raised."""

import numpy as np
import pytest

from ngramdb.runtime import kernels
from ngramdb.runtime.kernels import inline, leading_zeros, pointer, prefetch, stack


@pytest.fixture
def kernel():
    """Without the cache, which would not notice a change to how a kernel is compiled."""
    return kernels._njit


@pytest.mark.parametrize(("number", "zeros"), [(0, 64), (1, 63), (2**40 + 5, 23), (-1, 0)])
def test_leading_zeros(kernel, number, zeros):
    assert kernel(lambda number: leading_zeros(number))(number) == zeros


def test_memory_by_address_and_on_the_stack(kernel):
    @inline
    def copy_reversed(source, target):
        for i in range(3):
            target[i] = source[2 - i]

    @kernel
    def reverse(address):
        prefetch(0)  # a hint, so any address will do
        cells, spare = pointer(address, np.uint32), stack(3, np.uint32)
        copy_reversed(cells, spare)
        for i in range(3):
            cells[i] = spare[i]

    cells = np.array([1, 2, 2**32 - 1, 4], np.uint32)
    reverse(cells.ctypes.data)
    assert cells.tolist() == [2**32 - 1, 2, 1, 4]


def test_an_entry_point_skips_the_dispatch(kernel):
    measure = kernel(lambda start, text, twice: start + len(text) * (1 + twice))
    direct = kernels.entry_point(measure, 0, b"", False)
    assert direct(2**40, b"abc", True) == 2**40 + 6
    assert type(direct) is type(len)
    assert len(measure.signatures) == 1
