"""Several processes on one store, and stores that are read-only, moved or copied."""

import gc
import os
import pickle
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import current_process, get_context
from pathlib import Path

import pytest

import ngramdb
from ngramdb.errors import StoreError
from ngramdb.runtime.open_files import ARE_PINNED
from tests.reference import SAM, count_ngrams, random_lines
from tests.stores import (
    Child,
    checksums,
    leftovers,
    make_read_only,
    posix_only,
    stored_counts,
    with_continuations,
)

LINES = random_lines(1)


@pytest.fixture
def path(make_store):
    with make_store(LINES[:100]) as store:
        store.ingest_texts(LINES[100:])
        store.train()
        store.train("bigrams", order=2)
        stored_counts(store)
    return store.path


def answers(store):
    return stored_counts(store), store.model("bigrams").score(LINES[0]), store.model().score("w1")


def rewrite(store):
    """Replaces every file, a step at a time."""
    yield store.ingest_texts(SAM, source="other")
    yield store.train("bigrams", order=1)
    yield store.compact()
    yield store.drop(source="main")
    yield store.model()
    yield store.drop(model="bigrams")


@pytest.mark.parametrize("ending", ["closes", "is killed", "lacks its lease"])
def test_a_reader_keeps_its_files_until_it_ends(path, ending):
    def read(pipe):
        with ngramdb.open(path) as store:
            pipe.send("open")
            while pipe.recv():
                pipe.send(answers(store))

    with ngramdb.open(path) as store:
        expected = answers(store)
    if ending == "lacks its lease":
        shutil.rmtree(path / "leases")
    reader = Child(read)
    reader.receive()
    with ngramdb.open(path) as store:
        for _ in rewrite(store):
            reader.send("ask")
            assert reader.receive() == expected
        assert leftovers(store)
        if ending == "is killed":
            reader.process.kill()
            reader.process.join()
            store.compact()
        else:
            reader.send(None)
            reader.result()
        assert leftovers(store) == []


def test_readers_that_open_during_writes_see_whole_commits(path):
    def write(pipe):
        with ngramdb.open(path) as store:
            for _ in range(6):
                store.ingest_texts(SAM, source="sam")
                store.compact()
                store.drop(source="sam")
        return "done"

    writer, seen = Child(write), set()
    while writer.process.is_alive():
        with ngramdb.open(path) as store:
            seen.add((store.count("I am"), store.info()["sentences"]))
            assert store.verify() == []
    assert writer.result() == "done"
    assert seen and seen <= {(0, 200), (2, 203)}


def test_an_open_model_outlives_its_files(path):
    with ngramdb.open(path) as store:
        model, expected = store.model("bigrams"), answers(store)[1]
        store.drop(model="bigrams")
        assert bool(leftovers(store)) == ARE_PINNED
    assert model.score(LINES[0]) == expected
    del model
    gc.collect()
    with ngramdb.open(path) as store:
        store.ingest_texts(SAM)
        assert leftovers(store) == []


@pytest.mark.parametrize("is_new", [False, True])
def test_a_second_writer_waits_and_loses_nothing(path, is_new, cli, monkeypatch):
    target = path.with_name("new") if is_new else path

    def write(pipe):
        def texts():
            pipe.send("locked")
            pipe.recv()
            yield from SAM

        return ngramdb.open_or_create(target, 3).ingest_texts(texts()).sentences

    first, notices = Child(write), []
    first.receive()

    def release(message, *values):
        notices.append(message)
        first.send()

    monkeypatch.setattr("ngramdb.storage.folder.log.warning", release)
    with ngramdb.open_or_create(target, 3) as store:
        store.ingest_texts(["one more"])
        lines = [*([] if is_new else LINES), *SAM, "one more"]
        assert stored_counts(store) == with_continuations(count_ngrams(lines, 3), 3)
    assert first.result() == 3
    assert "Waiting for another writer" in notices[0]


def test_a_write_inside_a_write_is_refused(path):
    with ngramdb.open(path) as store, pytest.raises(StoreError, match="inside another"):
        store.ingest_texts(str(store.drop(model="bigrams")) for _ in range(1))


@posix_only
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_process_pool_does_not_keep_the_write_lock(path):
    def write(pipe):
        current_process().daemon = False
        with ProcessPoolExecutor(1, get_context("fork")) as pool:
            store = ngramdb.open(path, executor=pool)
            return [store.ingest_texts(SAM).sentences for _ in range(2)]

    assert Child(write).result() == [3, 3]


@pytest.mark.parametrize("copy", [os.link, shutil.move])
def test_a_copied_or_moved_store_stands_alone(path, copy):
    with ngramdb.open(path) as store:
        expected, before = answers(store), checksums(store)
    target = path.with_name("it's a [copy] %20" + "*?" * (sys.platform != "win32"))
    if copy is shutil.move:
        path.rename(target)
    else:
        shutil.copytree(path, target, copy_function=copy)
    with ngramdb.open(target) as store:
        assert answers(store) == expected
        list(rewrite(store))
        assert stored_counts(store) == with_continuations(count_ngrams(SAM, 3), 3)
    if copy is not shutil.move:
        with ngramdb.open(path) as store:
            assert (checksums(store), store.verify()) == (before, [])


def test_a_read_only_store_serves_every_read(path):
    def read(store, output):
        store.export_counts(output)
        with ngramdb.open(store.path, temp_dir=folder) as brief:
            pickled = pickle.dumps(brief.model())
        scores = pickle.loads(pickled).score("I am"), store.sql("SELECT perplexity('I')").fetchall()
        return answers(store), scores, store.verify(), (output / "counts.txt").read_text()

    def read_without_rights(pipe):
        make_read_only(folder / "store")
        with ngramdb.open(folder / "store") as store:
            with pytest.raises(StoreError, match="Cannot write"):
                store.drop(model="bigrams")
            return read(store, folder / "theirs")

    with tempfile.TemporaryDirectory() as name, ngramdb.open(path) as store:
        folder = Path(name)
        folder.chmod(0o777)
        store.ingest_texts(SAM)  # so that the default model is out of date
        shutil.copytree(path, folder / "store")
        expected = read(store, folder / "ours")
        assert Child(read_without_rights).result() == expected
        assert sorted(path.name for path in folder.iterdir()) == ["ours", "store", "theirs"]
