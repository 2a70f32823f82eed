"""Moving numbers between NumPy and Arrow, and arrays that are larger than memory."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from ngramdb.runtime import forks

_loading = forks.new_lock()


def to_arrow(values: ArrayLike) -> pa.Array:
    """Without a copy where it can, and without the import of pandas that `pa.array` makes."""
    values = np.ascontiguousarray(values)
    if values.dtype == bool:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def constant(value: str | float) -> pa.Scalar:
    """`pa.scalar`, without its import of pandas."""
    if not isinstance(value, str):
        return to_arrow([value])[0]
    letters = pa.py_buffer(value.encode())
    bounds = pa.py_buffer(np.array([0, len(letters)]))
    return pa.LargeStringArray.from_buffers(1, bounds, letters)[0]


def table_of(**columns: Any) -> pa.Table:
    """Each is an array of Arrow's or of NumPy's."""
    arrays = [to_arrow(c) if isinstance(c, np.ndarray) else c for c in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns))


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Copied only to join its chunks."""
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 0:  # for which `combine_chunks` would import pandas
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def list_offsets(lists: pa.Array) -> np.ndarray:
    """Where each row begins in `lists.flatten()`, and the end."""
    return np.append(0, np.from_dlpack(lists.value_lengths().fill_null(constant(0))).cumsum())


def types_within(kind: pa.DataType) -> Iterator[pa.DataType]:
    """It, and those that it holds at any depth."""
    yield kind
    for child in range(kind.num_fields):
        yield from types_within(kind.field(child).type)


def to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    """A read-only view of a numeric column without nulls, copied only to join its chunks."""
    values = np.from_dlpack(whole(column))
    values.flags.writeable = False
    return values


def with_nulls(values: ArrayLike, valid: ArrayLike) -> pa.Array:
    """Numbers, with null where they are not `valid`."""
    array = to_arrow(values)
    validity = pa.py_buffer(np.packbits(np.asarray(valid), bitorder="little"))
    return pa.Array.from_buffers(array.type, len(array), [validity, array.buffers()[1]])


def scratch_array(folder: Path, size: int, dtype: type) -> np.ndarray:
    """Zeros in a mapped file, which need not fit in memory and goes when the array does."""
    if not (length := size * np.dtype(dtype).itemsize):
        return np.zeros(0, dtype)
    with tempfile.TemporaryFile(dir=folder) as file:
        file.truncate(length)
        if hasattr(os, "posix_fallocate"):  # or else a full disk would be a bus error
            os.posix_fallocate(file.fileno(), 0, length)
        return np.asarray(np.memmap(file, dtype))


def load_mapped(path: Path) -> np.ndarray:
    """What `np.save` wrote. Its header is parsed by `ast`, which threads can break in 3.11."""
    with _loading:
        return np.asarray(np.load(path, mmap_mode="r"))
