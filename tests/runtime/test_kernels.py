"""The private parts of Numba that we use. These must pass before its version bound is raised."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from ngramdb.counts.runs import run_sums
from ngramdb.runtime import compiler, kernel_cache, kernels
from ngramdb.runtime.kernels import inline, leading_zeros, pointer, prefetch, stack
from tests.stores import Child, make_read_only


@pytest.fixture
def kernel(monkeypatch):
    """Without the cache, which would not notice a change to these tests."""
    monkeypatch.setattr(kernel_cache, "folders", lambda: [])
    monkeypatch.setattr(kernel_cache.KernelCache, "save_overload", lambda *_: None)
    return kernels.kernel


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


def test_the_shortcuts_give_what_python_gives(kernel):
    @kernel
    def each(a, b):
        np.empty((2, 50), np.int16)[:] = 7  # so that the next allocation is not clear by chance
        return min(a, b), max(a, b), max(a, b, 4), int(a), int(a > b), np.zeros((2, 50), np.int16)

    for a, b in (-2.5, 3), (3.5, -2), (1.5, np.nan), (np.uint32(2**32 - 1), np.int8(-1)):
        *numbers, zeros = each(a, b)
        assert numbers == [min(a, b), max(a, b), max(a, b, 4), int(a), int(a > b)]
        assert (zeros.dtype, zeros.tolist()) == (np.int16, [[0] * 50] * 2)


def test_a_helper_is_compiled_once_for_all_constants_and_callers(kernel):
    double = inline(lambda number: 2 * number)
    inner = kernel(lambda number: double(number) + double(1))
    assert kernel(lambda number: inner(number) + inner(10) + double(100))(1000) == 2224
    assert inner(5) == 12
    assert len(double.signatures) == len(inner.helper.signatures) == 1


def test_helpers_free_what_they_make_and_count_no_other_references(kernel):
    first = inline(lambda rows, i: rows[i][0] if i else rows[1:][0, 1])
    row = inline(lambda rows: rows[1])
    chosen = inline(lambda rows: row(rows)[row(rows) > 2][0] + (rows + 1)[0, 0])
    job = kernel(lambda rows: (first(rows, 0), first(rows, 1), chosen(rows), row(rows)))
    rows = np.arange(4).reshape(2, 2)
    before = sys.getrefcount(rows)
    assert [np.array(part).tolist() for part in job(rows)] == [3, 2, 4, [2, 3]]
    assert sys.getrefcount(rows) == before
    for helper, counts in (first, False), (row, True), (chosen, True):
        (result,) = helper.overloads.values()
        assert ("NRT_" in result.library.get_llvm_str()) == counts


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(run_sums)) is run_sums


def test_cached_kernels_follow_the_source_and_the_processor(tmp_path):
    package, caches = tmp_path / "ngramdb", tmp_path / "caches"
    (package / "runtime").mkdir(parents=True)
    for module in compiler, kernel_cache, kernels:
        shutil.copy(module.__file__, package / "runtime")
    (package / "__init__.py").touch()
    (package / "job.py").write_text(
        "from ngramdb.constants import ANSWER\n"
        "from ngramdb.runtime.kernels import kernel\n"
        "answer = kernel(lambda: ANSWER)\n"
        "print(answer(), 'cached' if answer.stats.cache_hits else 'compiled')\n"
    )

    def run(answer, **settings):
        (package / "constants.py").write_text(f"ANSWER = {answer}")
        command = [sys.executable, "-B", "-m", "ngramdb.job"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(caches)} | settings
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert [run(1), run(1), run(2)] == ["1 compiled", "1 cached", "2 compiled"]
    assert len(list(caches.glob("*/*"))) == 1
    assert run(2, NUMBA_CPU_NAME="generic") == "2 compiled"
    assert len(list(caches.glob("*/*"))) == 2


def test_a_damaged_kernel_is_compiled_again(tmp_path, monkeypatch):
    def is_cached():
        answer = kernels.kernel(lambda: 42)
        assert answer() == 42
        return bool(answer.stats.cache_hits)

    (tmp_path / "blocked").touch()
    monkeypatch.setattr(kernel_cache, "folders", lambda: [tmp_path / "blocked/a", tmp_path / "b"])
    assert [is_cached(), is_cached()] == [False, True]
    (file,) = kernel_cache.files()
    for length in 0, 500:
        file.write_bytes(file.read_bytes()[:length])
        assert [is_cached(), is_cached()] == [False, True]


def test_another_user_gets_the_kernels_from_a_read_only_folder(monkeypatch):
    def use():
        answer = kernels.kernel(lambda: 42)
        return answer(), len(answer.stats.cache_hits), os.access(folder, os.W_OK)

    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setattr(kernel_cache, "folders", lambda: [Path(folder)])
        assert use() == (42, 0, True)
        assert Child(lambda pipe: make_read_only(Path(folder)) or use()).result() == (42, 1, False)
