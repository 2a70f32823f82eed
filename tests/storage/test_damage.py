import random
import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import ngramdb
from ngramdb.errors import DamagedStoreError, StoreError
from ngramdb.models.index import TRAILER_BYTES
from ngramdb.storage import catalog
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
    return store.path / store._state.model(name).folder / "index.bin"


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


def test_every_byte_of_the_trailer_is_checked(store):
    for at in range(-TRAILER_BYTES - 8, 0):
        flip(index_of(store, "named"), at)
        with pytest.raises(DamagedStoreError):
            store.model("named")
        flip(index_of(store, "named"), at)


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


def test_the_migrations_make_the_declared_tables(store):
    engine = sa.create_engine(f"sqlite:///{store.path / 'catalog.sqlite'}", poolclass=sa.NullPool)
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), catalog.metadata) == []
