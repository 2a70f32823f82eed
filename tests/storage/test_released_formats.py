"""Each `format-N` folder is a store as that format's first release wrote it. Never rewrite one."""

import shutil
from pathlib import Path

import pytest
from pytest import approx

import ngramdb
from ngramdb.storage.catalog import FORMAT_VERSION
from tests.reference import SAM, Reference, count_ngrams

LINES = [*SAM, *(f"Sam likes {word}" for word in [*"abcdefghijk", "extraordinarily-long-word"])]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_store_opens_whole_and_grows(tmp_path, version):
    path = shutil.copytree(Path(__file__).with_name(f"format-{version}"), tmp_path / "store")
    with ngramdb.open(path) as store:
        assert store.verify() == []
        counts = count_ngrams(LINES, 3)
        assert store.count_many(list(map(" ".join, counts))).tolist() == list(counts.values())
        texts = [*LINES, "Sam likes green spam"]
        scores = list(map(Reference(LINES, 3).score, texts))
        assert store.model("kept").score_many(texts) == approx(scores)
        assert store.model().score_many(texts) == approx(scores)
        store.ingest_texts(["Sam likes ham"])
        assert store.count("Sam likes") == 13
