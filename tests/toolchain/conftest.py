import shutil

import pytest

import ngramdb


@pytest.fixture
def empty_store(tmp_path):
    with ngramdb.open_or_create(tmp_path / "imports") as store:
        yield store


@pytest.fixture(scope="session")
def speech_store(data, tmp_path_factory):
    """Models of the small corpus: `default`, `domain` (order 2), `mixed` and `pruned`."""
    path = tmp_path_factory.mktemp("speech") / "store"
    with ngramdb.create(path, 4) as store:
        store.ingest(data / "small" / "train.txt")
        store.ingest(data / "small" / "test.txt", source="domain")
        store.train("default", source="main")
        store.train("domain", order=2, source="domain")
        store.mix(["default", "domain"], "mixed", [0.7, 0.3])
        store.prune("mixed", "pruned", max_ngrams=60_000)
        yield store
    shutil.rmtree(path)
