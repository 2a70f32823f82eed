"""Arrow tables, data frames and other rows that Python holds."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from ngramdb.errors import InputError


def is_table(data: Any) -> bool:
    """Whether it has named columns, as a table, a frame of pandas or Polars, or a dict has."""
    has_columns = hasattr(type(data), "columns") or isinstance(data, pa.RecordBatchReader)
    return has_columns or isinstance(data, Mapping)


def as_table(data: Any) -> pa.Table:
    try:
        return pa.table(dict(data) if isinstance(data, Mapping) else data)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"The rows do not fit in a table ({error}). Give each column values of one type."
        ) from None
