import os
import random
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import ngramdb
from ngramdb.errors import DamagedStoreError, InputError, StoreError
from ngramdb.storage import catalog, checksums
from tests.reference import SAM, random_lines
from tests.stores import leftovers, write_lines

LINES = random_lines(1)


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 0x55
    path.write_bytes(content)


HARMS = {
    "missing": lambda path: path.unlink(),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "altered": lambda path: flip(path, -6),
}
INDEX_HARMS = HARMS | {
    "emptied": lambda path: path.write_bytes(b""),
    "extended": lambda path: path.write_bytes(path.read_bytes() + bytes(64)),
    "header": lambda path: flip(path, 0),
    "middle": lambda path: flip(path, path.stat().st_size // 2),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with ngramdb.create(tmp_path_factory.mktemp("original") / "store", 3) as store:
        store.ingest_texts(LINES)
        store.ingest_texts(SAM, source="sam")
        store.ingest_texts(SAM, source="sam")
        store.train()
        store.train("named")
    return store.path


@pytest.fixture
def store(original, tmp_path):
    with ngramdb.open(shutil.copytree(original, tmp_path / "store")) as opened:
        yield opened


def table_of(store, source, order):
    return store.path / store._state.segments_of(source)[0].folder / f"ngrams_{order}/00000.parquet"


def index_of(store, name):
    return store._state.model(name).path(store.path)


def assert_one_message(outcome, *parts):
    assert outcome.status == 1
    assert outcome.err.count("Error:") == 1 and "Traceback" not in outcome.err
    assert all(str(part) in outcome.err for part in parts), outcome.err


def test_verify_names_every_damaged_file(store, cli):
    assert cli("verify", store.path, "--json").rows == []
    targets = [table_of(store, "main", 2), table_of(store, "sam", 1), index_of(store, "named")]
    for harm, target in zip(HARMS.values(), targets, strict=True):
        harm(target)
    assert [tuple(vars(damage).values()) for damage in store.verify()] == [
        (targets[0], "missing", "source", "main"),
        (targets[1], "truncated", "source", "sam"),
        (targets[2], "altered", "model", "named"),
    ]
    outcome = cli("verify", store.path)
    assert_one_message(outcome, "3 damaged")
    assert all(str(target) in outcome.out for target in targets)


@pytest.mark.parametrize("harm", INDEX_HARMS)
def test_a_damaged_index_is_rebuilt_or_refused(store, harm, cli):
    expected = store.model().score(LINES[0])
    for name in ("default", "named"):
        INDEX_HARMS[harm](index_of(store, name))
    assert store.model().score(LINES[0]) == expected
    assert_one_message(cli("prob", store.path, "w1", "--model", "named"), index_of(store, "named"))
    store.drop(model="named")
    assert (store.verify(), leftovers(store)) == ([], [])


@contextmanager
def changed_byte(path, generator):
    content = path.read_bytes()
    changed = bytearray(content)
    changed[generator.randrange(len(content))] ^= generator.randrange(1, 256)
    path.write_bytes(changed)
    yield
    path.write_bytes(content)


def test_a_thousand_changed_bytes_in_a_model_are_refused(store, tmp_path):
    generator, loose = random.Random(1), tmp_path / "lm.ngram"
    store.export(loose)
    for _ in range(1000):
        with changed_byte(index_of(store, "named"), generator), pytest.raises(DamagedStoreError):
            store.model("named")
        with changed_byte(loose, generator), pytest.raises(InputError, match=r"lm\.ngram"):
            ngramdb.load(loose)


def test_a_thousand_changed_bytes_in_count_tables_are_refused(store, tmp_path):
    generator, tables = random.Random(2), sorted(store.path.glob("segments/*/*/*"))
    questions = [
        lambda: store.count("w0 w1"),
        lambda: store.count_many(["w0 w1"]),
        lambda: store.sql("FROM ngrams_3").fetchall(),
        lambda: store.search("w0 *"),
        lambda: store.schema(),
        lambda: store.stats(),
        lambda: store.export_counts(tmp_path / "counts"),
    ]
    for _ in range(1000):
        table = generator.choice(tables)
        with changed_byte(table, generator), pytest.raises(DamagedStoreError, match=table.name):
            generator.choice(questions)()


def test_files_are_read_once_and_again_after_any_change(store, tmp_path, monkeypatch):
    monkeypatch.setattr(checksums, "LEAST_REMEMBERED_BYTES", 0)
    read, problem_with = [], checksums.problem_with
    monkeypatch.setattr(checksums, "problem_with", lambda *a: read.append(a) or problem_with(*a))
    store.train("new").export(loose := tmp_path / "lm.ngram")
    assert len(read) == sum(len(segment.files) for segment in store._state.segments)
    ngramdb.load(loose)
    read.clear()
    assert ngramdb.load(loose).score("w1") == store.model("new").score("w1")
    assert ngramdb.open(store.path).count("I am") == 4
    assert read == []
    for path, use in [
        (loose, lambda: ngramdb.load(loose)),
        (index_of(store, "new"), lambda: store.model("new")),
        (table_of(store, "sam", 2), lambda: ngramdb.open(store.path).count("I am")),
    ]:
        before = path.stat()
        flip(path, before.st_size // 2)
        if sys.platform != "win32":  # which has no time of change that a program cannot set
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        with pytest.raises(ngramdb.NgramdbError, match=path.name):
            use()


def test_a_cache_folder_that_cannot_be_written_changes_nothing(store, monkeypatch):
    monkeypatch.setattr(checksums, "LEAST_REMEMBERED_BYTES", 0)
    monkeypatch.setattr(checksums, "stamp_folder", lambda: store.path / "catalog.sqlite" / "cache")
    assert store.count("I am") == 4


def test_a_damaged_copy_of_the_dev_text_is_not_tuned_on(store, tmp_path):
    model = store.train(dev=write_lines(tmp_path / "dev.txt", SAM))
    flip(model.path.with_name("dev.txt"), 5)
    with pytest.raises(DamagedStoreError, match=r"dev\.txt is altered"):
        store.model()


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("order", [1, 3])
def test_a_damaged_table_gives_one_message_and_can_be_dropped(store, harm, order, cli, tmp_path):
    table = table_of(store, "sam", order)
    HARMS[harm](table)
    commands = [
        ["count", "I am Sam"],
        ["sql", "FROM ngrams_3"],
        ["top", "--order", 3],
        ["stats"],
        ["train"],
        ["train", "--source", "sam", "--min-count", 3],
        ["compact"],
        ["export-counts", tmp_path / "counts"],
    ]
    if order == 1:
        commands.append(["ingest", write_lines(tmp_path / "more.txt", SAM)])
    for name, *arguments in commands:
        assert_one_message(cli(name, store.path, *arguments), table, "ngramdb verify")
    assert cli("drop", store.path, "--source", "sam").status == 0
    store.refresh()
    assert store.verify() == []
    assert "Sam" not in store.model()


def test_a_table_whose_error_names_no_file_is_found(store, cli):
    table = table_of(store, "main", 3)
    table.write_bytes(b"PAR1" + b"\xff" * 40 + table.read_bytes()[44:])
    for name, *arguments in (["sql", "FROM ngrams_3"], ["train", "--source", "main"]):
        assert_one_message(cli(name, store.path, *arguments), table, "ngramdb verify")


@pytest.mark.parametrize("harm", ["emptied", "zeroed", "halved", "value"])
def test_a_damaged_catalog_gives_one_message_and_loses_no_file(store, harm, cli, tmp_path):
    path = store.path / "catalog.sqlite"
    if harm in INDEX_HARMS:
        INDEX_HARMS[harm](path)
    elif harm == "halved":
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    else:
        path.write_bytes(path.read_bytes().replace(b"segments/", b"segments0"))
    text, before = write_lines(tmp_path / "more.txt", SAM), sorted(store.path.rglob("*"))
    for name, *arguments in [
        ["info"],
        ["verify"],
        ["compact"],
        ["train"],
        ["count", "I"],
        ["ingest", text],
        ["import-counts", text],
        ["drop", "--source", "sam"],
    ]:
        assert_one_message(cli(name, store.path, *arguments), path, "Restore")
    assert sorted(store.path.rglob("*")) == before


def test_no_altered_byte_of_the_catalog_changes_the_state_silently(store):
    path = store.path / "catalog.sqlite"
    used = [at for at, byte in enumerate(path.read_bytes()) if byte]
    refusals = 0
    for at in random.Random(1).sample(used, 200):
        flip(path, at)
        try:
            assert catalog.read(path) == store._state
        except StoreError:
            refusals += 1
        flip(path, at)
    assert refusals > 50


def test_a_store_without_its_catalog_is_not_overwritten(store, cli, tmp_path):
    (store.path / "catalog.sqlite").unlink()
    before = sorted(store.path.rglob("*"))
    outcome = cli("ingest", store.path, write_lines(tmp_path / "more.txt", SAM))
    assert_one_message(outcome, "not an ngramdb store")
    assert sorted(store.path.rglob("*")) == before


def test_a_newer_format_is_refused(store, cli):
    path = store.path / "catalog.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("UPDATE settings SET format_version = 99; DROP TABLE inputs")
    before = path.read_bytes()
    for name in ("info", "compact", "verify", "train"):
        assert_one_message(cli(name, store.path), "format 99", "Upgrade ngramdb")
    assert path.read_bytes() == before


def test_the_migrations_make_the_declared_tables(store, tmp_path):
    (migrated := tmp_path / "migrated.sqlite").touch()
    catalog._migrate(migrated)
    revisions = set()
    for path in migrated, store.path / "catalog.sqlite":
        with sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool).connect() as connection:
            context = MigrationContext.configure(connection)
            assert compare_metadata(context, catalog.metadata) == []
            revisions.add(context.get_current_revision())
    assert revisions == {f"{catalog.FORMAT_VERSION:04}"}


def test_flushing_keeps_any_last_byte(tmp_path):
    checksums.write_file(tmp_path / "file", b"a\r\n\x1a")
    assert (tmp_path / "file").read_bytes() == b"a\r\n\x1a"
