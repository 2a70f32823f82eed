import gc
import json
import os
import shutil
import signal
import sys
from dataclasses import dataclass
from importlib import import_module
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import ngramdb
from ngramdb.building import blocks
from ngramdb.cli.main import run
from ngramdb.counts import ingest, partitions
from ngramdb.storage import checksums

# These copy a limit as they are imported. Later, they might copy one that a test has made tiny.
for module in ("strings", "wet", "json_arrays", "row_batches"):
    import_module(f"ngramdb.files.{module}")
for module in ("building.estimation", "formats.kenlm.writer"):
    import_module(f"ngramdb.{module}")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FIRST = ("novels", "test_rehearsal", "test_install", "test_dialect", "test_interruptions")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

if sys.platform == "win32":  # so that a test writes and reads the same bytes on every system
    Path.write_text = lambda path, text, encoding="utf-8", newline="": path.write_bytes(
        text.encode(encoding)
    )
    Path.read_text = lambda path, encoding="utf-8", read=Path.read_text: read(path, encoding)


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checksums, "stamp_folder", lambda: tmp_path_factory.getbasetemp() / "stamps")
        yield


@pytest.fixture(scope="session", autouse=True)
def no_needless_waits():
    """No test cuts the power, and to search so many objects for garbage is slow."""
    gc.freeze()
    gc.set_threshold(500_000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        patch.setenv("OPENBLAS_NUM_THREADS", "1")  # its threads slow the start of each child
        yield


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """One process runs a file's tests, in order. One builds the novels' store, for all files.

    The long ones begin, so that none is left running alone at the end.
    """

    def group(item):
        return "novels" if "novels_store" in item.fixturenames else item.location[0]

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
    items.sort(key=lambda item: (*FIRST, name := Path(group(item)).stem).index(name))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the reference corpora are not at ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def small_store(data, tmp_path_factory):
    """The small corpus at order 5. Tests may add models under names of their own."""
    with ngramdb.create(tmp_path_factory.mktemp("small") / "store") as store:
        store.ingest(data / "small" / "train.txt")
        yield store


@pytest.fixture
def make_store(tmp_path):
    """Makes a new store from lines of text."""
    numbers = count()

    def make(lines, order=3, **options):
        store = ngramdb.create(tmp_path / f"store-{next(numbers)}", order, **options)
        store.ingest_texts(lines)
        return store

    return make


@pytest.fixture(scope="module")
def store_copy(tmp_path_factory):
    """A copy of the store that `make()` gave the first time that this file asked for that key."""
    originals = {}

    def copy(key, make):
        if key not in originals:
            with make() as store:
                originals[key] = store.path, store._limits
        path, limits = originals[key]
        return ngramdb.open(
            shutil.copytree(path, tmp_path_factory.mktemp("copy") / "store"), **limits
        )

    return copy


@pytest.fixture
def tiny_partitions(monkeypatch):
    """Cuts a short text into many partitions and blocks, and gives its frequent words several."""
    monkeypatch.setattr(partitions, "SAMPLE_RATE", 1)
    monkeypatch.setattr(partitions, "LEAST_ROWS", 1)
    monkeypatch.setattr(ingest, "ONE_WAVE_TOKENS", 0)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 10_000)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.split("\n") if line]


@pytest.fixture
def cli(capfd):
    """Runs a command in this process."""

    def invoke(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return invoke


@pytest.fixture(scope="session")
def novels_store(data, tmp_path_factory):
    """The 46M-word novels at order 5, with their default model. It is deleted afterwards."""
    path = tmp_path_factory.mktemp("novels") / "store"
    with ngramdb.create(path) as store:
        store.ingest(sorted(data.glob("novels/train-*.txt.zst")))
        store.model()
        yield store
    shutil.rmtree(path)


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


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_works():
    """A shell makes its background jobs ignore it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
