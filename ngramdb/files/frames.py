"""Arrow tables, data frames and other rows that Python holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ngramdb.errors import InputError, OptionError
from ngramdb.files.source import DEFAULT_FIELD
from ngramdb.text import token_lists


def is_table(data: Any) -> bool:
    """Whether it has named columns, as a table, a frame of pandas or Polars, or a dict has."""
    has_columns = hasattr(type(data), "columns") or isinstance(data, pa.RecordBatchReader)
    return has_columns or isinstance(data, Mapping)


def as_table(data: Any) -> pa.Table:
    try:
        if hasattr(data, "iloc"):  # Arrow's notes on a range of labels would not outlast a filter
            is_plain = data.index.name is None and np.array_equal(data.index, np.arange(len(data)))
            return pa.Table.from_pandas(data, preserve_index=not is_plain)
        return pa.table(dict(data) if isinstance(data, Mapping) else data)
    except UnicodeEncodeError:
        raise token_lists.half_pair("A row") from None
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"The rows do not fit in a table ({error}). Give each column values of one type."
        ) from None


def texts_as_table(data: Any) -> pa.Table:
    """Texts become the column `text`, and dicts become rows."""
    if is_table(data):
        return as_table(data)
    if isinstance(data, str | bytes):
        raise OptionError("Expected several texts, but got one. Put it in a list.")
    if not hasattr(data, "__array__"):
        data = list(data)
        if data and all(isinstance(row, Mapping) for row in data):
            names = dict.fromkeys(name for row in data for name in row)
            return as_table({name: [row.get(name) for row in data] for name in names})
    return as_table({DEFAULT_FIELD: data})


def are_token_lists(data: Any, table: pa.Table) -> bool:
    """Whether `texts_as_table` was given lists, and not records that have a list in a field."""
    if is_table(data) or not len(table) or isinstance(next(iter(data)), Mapping):
        return False
    return bool(pa.types.is_list(kind := table.field(0).type) or pa.types.is_large_list(kind))
