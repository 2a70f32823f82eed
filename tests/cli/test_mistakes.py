"""Awkward paths and options, which must give the right result or one message."""

import io
import json
import sys
import tarfile
from pathlib import Path

import pytest

from tests.reference import SAM


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("sam.txt").write_text("\n".join(SAM))


@pytest.mark.parametrize("files", [".", "**", "**/*.txt"])
def test_a_store_inside_its_corpus_is_not_counted(cli, files):
    assert cli("ingest", "store", files, "--order", 2, "--json").rows[0]["words"] == 14
    cli("train", "store", "--dev", "sam.txt")  # which keeps a copy
    (again,) = cli("ingest", "store", files, "--skip-bad-records", "--json").rows
    assert (again["files"], again["skipped_files"]) == (0, 1)
    assert "is a store, not text" in cli("ingest", "other", "store").err


def test_a_field_of_a_pipe_needs_a_format(cli, monkeypatch):
    row = json.dumps({"id": 1, "body": "two words"}).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(row)))
    ingest = ("ingest", "store", "-", "--field", "body", "--json")
    assert "Give --format" in cli(*ingest).err
    assert cli(*ingest, "--format", "jsonl").rows[0]["words"] == 2


def test_the_headers_of_an_archive_are_not_counted(cli):
    with tarfile.open("sam.tar.gz", "w:gz") as archive:
        archive.add("sam.txt")
    assert "Unpack it" in cli("ingest", "store", "sam.tar.gz").err


def test_a_sentence_is_not_taken_as_a_header_in_silence(cli):
    Path("sam.txt").rename("sam.csv")
    assert "not a header: 'I am Sam'" in cli("ingest", "one", "sam.csv").err
    assert cli("ingest", "two", "sam.csv", "--format", "text", "--json").rows[0]["words"] == 14


@pytest.mark.parametrize(
    ("store", "options"),
    [
        ("~no-such-user", []),
        ("store", ["--temp-dir", "store/scratch"]),
        ("store", ["--temp-dir", "~/temp"]),
        ("store", ["--threads", 100_000, "--memory", "999999999TB"]),
    ],
)
def test_odd_paths_and_limits_change_nothing(cli, store, options):
    assert cli("ingest", store, "sam.txt", "--order", 2, "--json", *options).rows
    assert cli("train", store, "--smoothing", "mle", "--json", *options).rows
    (row,) = cli("prob", store, "am", "--context", "I", "--json").rows
    assert row["prob"] == pytest.approx(2 / 3)
    assert not Path("~").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ingest", "caf\udce9", "sam.txt"], "is not UTF-8"),
        (["train", "store", "--temp-dir", "caf\udce9"], "is not UTF-8"),
        (["export-counts", "store", "caf\udce9"], "is not UTF-8"),
        (["drop", "store", "--source", "main", "--json", "--csv"], "not both"),
        (["drop", "store", "--source", "main", "--csv", "--json"], "not both"),
        (["train", "store", "--smoothing", "add-k", "--k", 1e308], "at most"),
    ],
)
def test_a_refusal_comes_before_any_write(cli, arguments, cause):
    cli("ingest", "store", "sam.txt", "--order", 2)
    before = cli("info", "store", "--json").rows
    outcome = cli(*arguments)
    assert outcome.status == 1 and cause in outcome.err
    assert cli("info", "store", "--json").rows == before
    assert sorted(map(str, Path().iterdir())) == ["sam.txt", "store"]


def test_a_store_without_counts_names_its_models(cli, data):
    cli("import", "store", data / "arpa" / "kenlm-test.arpa", "--model", "theirs")
    assert "--model: 'theirs'" in cli("perplexity", "store", "sam.txt").err
