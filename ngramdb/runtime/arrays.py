"""Moving numbers between NumPy and Arrow."""

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike


def to_arrow(values: ArrayLike) -> pa.Array:
    """Without a copy where it can, and without the import of pandas that `pa.array` makes."""
    values = np.ascontiguousarray(values)
    if values.dtype == bool:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    """A read-only view of a numeric column without nulls, copied only to join its chunks."""
    values = np.from_dlpack(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())
    values.flags.writeable = False
    return values


def with_nulls(values: ArrayLike, valid: ArrayLike) -> pa.Array:
    """Numbers, with null where they are not `valid`."""
    array = to_arrow(values)
    validity = pa.py_buffer(np.packbits(np.asarray(valid), bitorder="little"))
    return pa.Array.from_buffers(array.type, len(array), [validity, array.buffers()[1]])
