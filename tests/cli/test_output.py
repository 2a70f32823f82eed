"""Every command writes a value in the same way."""

import csv
import io
import json
import os
import subprocess
import sys

import duckdb
import pytest

from ngramdb.cli.main import TOPICS
from tests.reference import SAM
from tests.stores import write_lines

ODD_ROW = r"""
SELECT 'I am' AS text, '=caf\xC3\xA9\xFF'::BLOB AS blob, MAP {'k': 1} AS map,
    MAP {1: 'nan'::DOUBLE} AS pairs, ['\xFF'::BLOB] AS blobs, TIMESTAMP '2024-01-02 03:04' AS time,
    chr(8238) || chr(27) AS controls
"""
AS_JSON = {
    "text": "I am",
    "blob": "=café\\xff",
    "map": {"k": 1},
    "pairs": [[1, None]],
    "blobs": ["\\xff"],
    "time": "2024-01-02 03:04:00.000000",
    "controls": "\u202e\x1b",
}
AS_CSV = AS_JSON | {
    "blob": "'=café\\xff",
    "map": '{"k": 1}',
    "pairs": "[[1, null]]",
    "blobs": '["\\\\xff"]',
    "time": "2024-01-02 03:04:00",
}


@pytest.fixture
def store(make_store):
    return make_store(SAM).path


@pytest.mark.parametrize("command", ["sql", "score"])
def test_sql_and_score_write_values_alike(cli, store, tmp_path, command):
    duckdb.sql(ODD_ROW).to_parquet(path := str(tmp_path / "odd.parquet"))
    arguments = (command, store, f"FROM '{path}'" if command == "sql" else path)
    printed = cli(*arguments, "--json")
    assert printed.rows[0].items() >= AS_JSON.items() and printed.out[:-1].isprintable()
    (row,) = csv.DictReader(io.StringIO(cli(*arguments, "--csv").out))
    assert row.items() >= AS_CSV.items()
    assert "  =café\\xff  " in cli(*arguments).out


ZONED = pytest.param(
    "['infinity'::TIMESTAMPTZ]",
    marks=pytest.mark.skipif("WINEPREFIX" in os.environ, reason="Wine lacks Arrow's time zones"),
)


@pytest.mark.parametrize("value", ["'-infinity'::DATE", "['infinity'::TIMESTAMP]", ZONED])
@pytest.mark.parametrize("format", ["--json", "--csv"])
def test_an_endless_time_is_refused(cli, store, value, format):
    assert "Cast it to text" in cli("sql", store, f"SELECT {value}", format).err


def test_a_header_is_printed_when_no_row_is_kept(cli, store, tmp_path):
    text = write_lines(tmp_path / "a.txt", SAM)
    rows = write_lines(tmp_path / "a.jsonl", ['{"id": 1, "text": "I am"}'])
    for arguments, header in [
        ([text], "text,log10_prob,tokens,oov,perplexity"),
        ([rows], "id,text,log10_prob,tokens,oov,perplexity"),
        ([rows, "--per-token"], "record,token,log10_prob,order,oov"),
    ]:
        printed = cli("score", store, *arguments, "--max-perplexity", 1, "--csv").out
        assert printed.splitlines() == [header]


def test_scored_rows_cannot_steer_a_terminal(store, tmp_path):
    rows = [{"text": "I \u202e\x9b", "n": 1}, {"text": "am", "n": "one"}]
    path = write_lines(tmp_path / "a.jsonl", [json.dumps(row, ensure_ascii=False) for row in rows])
    screen, terminal = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "ngramdb", "score", store, path, "--json"]
    subprocess.run(command, stdout=terminal, check=True)
    shown = os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)
    assert shown.isascii()
    assert [json.loads(line)["n"] for line in shown.splitlines()] == [1, "one"]


def test_the_header_of_verify_is_the_same_with_and_without_damage(cli, store):
    header = cli("verify", store, "--csv").out.split()
    next(store.rglob("*.parquet")).unlink()
    assert header == [",".join(json.loads(cli("verify", store, "--json").out))]


def test_help_groups_the_commands_by_topic(cli):
    sections = cli("--help").out.split("\n\n")[-len(TOPICS) :]
    for section, (topic, names) in zip(sections, TOPICS.items(), strict=True):
        heading, *lines = section.splitlines()
        assert heading == f"{topic.capitalize()}:"
        assert [line.split()[0] for line in lines if line[2] != " "] == names


def test_short_commands_import_no_large_library(store):
    code = (
        "import sys; from ngramdb.cli.main import run\n"
        f"assert run(['--help']) == run(['info', {str(store)!r}, '--csv']) == 0\n"
        "assert not {'duckdb', 'numpy', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
