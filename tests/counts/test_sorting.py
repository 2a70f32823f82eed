import numpy as np
import pytest

from ngramdb.counts.row_order import sort_rows


@pytest.mark.parametrize("rows", [0, 1, 30, 5000])
@pytest.mark.parametrize("limit", [2, 50, 2**31])
def test_agrees_with_numpy(rows, limit):
    generator = np.random.default_rng(rows)
    ids = generator.integers(limit, size=200).astype(np.uint32)
    columns = ids[generator.zipf(1.5, (4, rows)) % len(ids)]
    order, differs = sort_rows(columns)
    assert order.tolist() == np.lexsort(columns[::-1]).tolist()
    assert columns[:, order[differs]].tolist() == np.unique(columns, axis=1).tolist()
