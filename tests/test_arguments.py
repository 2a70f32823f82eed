"""Arguments as NumPy and Arrow give them."""

import numpy as np
import pyarrow as pa
import pytest

import ngramdb
from tests.reference import SAM
from tests.stores import write_lines


def test_numpy_numbers_and_arrow_texts_count_as_plain_ones(tmp_path):
    one, two = np.arange(1, 3)
    text = write_lines(tmp_path / "sam.txt", SAM)
    with ngramdb.create(tmp_path / "store", two, lowercase=np.False_) as store:
        store.ingest_texts(pa.chunked_array([SAM, [None]], pa.string()))
        store.train(order=two, smoothing="add-k", k=np.float32(1), min_count=one)
        assert store.model().prob("am", "I") == pytest.approx(3 / 15)
        for order in (two, np.arange(1, 3)):
            best = store.compare(text, order=order, smoothing="mle").to_pylist()[-1]
            assert (best["order"], best["perplexity"]) == (2, pytest.approx(729 ** (1 / 17)))
        store.export_counts(tmp_path / "counts")
        store.import_counts(tmp_path / "counts", source="cut", min_count=two)
    facts = ngramdb.open(tmp_path / "store").info()
    assert (facts["order"], facts["sources"][1]["cutoff"]) == (2, 2)
    assert ngramdb.split(text, tmp_path, seed=two) == ngramdb.split(text, tmp_path, seed=2)
