"""The private parts of Numba that we use. These must pass before its version bound is raised."""

import os
import shutil
import subprocess
import sys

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


def test_a_change_anywhere_in_the_package_replaces_the_cached_kernels(tmp_path):
    package, caches = tmp_path / "package", tmp_path / "caches"
    (package / "runtime").mkdir(parents=True)
    shutil.copy(kernels.__file__, package / "runtime")
    (package / "job.py").write_text(
        "from package.constants import ANSWER\n"
        "from package.runtime.kernels import kernel\n"
        "answer = kernel(lambda: ANSWER)\n"
        "print(answer(), 'cached' if answer.stats.cache_hits else 'compiled')\n"
    )

    def run(answer):
        (package / "constants.py").write_text(f"ANSWER = {answer}")
        command = [sys.executable, "-B", "-m", "package.job"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(caches)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert [run(1), run(1), run(2)] == ["1 compiled", "1 cached", "2 compiled"]
    assert sorted(path.suffix for path in caches.rglob("*.nb?")) == [".nbc", ".nbi"]
