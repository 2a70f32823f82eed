"""A message names an option as its reader writes it: --order in the shell, order= in Python."""

import ast
import re
import sys
from pathlib import Path

import pytest

import ngramdb
from ngramdb.errors import OptionError, QueryError, for_shell
from ngramdb.runtime.guard import read_table
from tests.reference import SAM
from tests.stores import write_lines

PACKAGE = Path(ngramdb.__file__).parent
SHELL_ONLY = ["--scheduler", "Save a result with --output", "the command's --csv"]
"""These have no twin in Python."""


def texts(node):
    """The string literals under a node, but for docstrings. A value in an f-string becomes x."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
    elif isinstance(node, ast.Constant):
        yield str(node.value)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


def unmarked_options(code):
    """Those that the shell's wording leaves alone: they are not marked, or are marked wrongly."""
    text = re.sub("|".join(SHELL_ONLY), "", "\n".join(texts(ast.parse(code))))
    options = re.findall(r"`?(?<![\w-])--[a-z][a-z-]*(?: [\w-]+)?`?", text)
    return [option for option in options if for_shell(option) == option]


def test_the_scan_finds_unmarked_options():
    assert unmarked_options('f"Raise --order, not {n}."') == ["--order"]
    assert unmarked_options('x = "Use `--prune 0,1`."') == ["`--prune 0"]
    assert not unmarked_options('x = "Use `--order` or `--tokenizer chars`."')


def test_the_library_marks_every_option():
    files = [file for file in PACKAGE.rglob("*.py") if file.parent.name != "cli"]
    found = {file: unmarked_options(file.read_text("utf-8")) for file in files}
    assert found and {file: options for file, options in found.items() if options} == {}


def test_an_error(cli, make_store, tmp_path):
    store = make_store(SAM)
    assert "Error: --min-count must be at least 1" in cli("train", store.path, "--min-count", 0).err
    with pytest.raises(OptionError, match=r"^min_count= must be at least 1"):
        store.train(min_count=0)

    (latin := tmp_path / "latin.txt").write_bytes(b"caf\xe9\n")
    shown = cli("ingest", store.path, latin).err
    assert "in --encoding cp1252, or leave such records out with --skip-bad-records." in shown
    with pytest.raises(ngramdb.NgramdbError, match=r"encoding='cp1252', .* skip_bad_records=True"):
        store.ingest(latin)


def test_a_notice(cli, tmp_path, caplog):
    text = write_lines(tmp_path / "one.txt", ["I am"])
    assert "another share or --seed." in cli("split", text, "--output", tmp_path / "a").err
    caplog.clear()
    ngramdb.split(text, tmp_path / "b")
    assert "another share or seed=." in caplog.text


def test_an_error_inside_a_sql_function(cli, empty_store, tmp_path):
    arpa = [
        "\\data\\",
        "ngram 1=3",
        "",
        "\\1-grams:",
        "-1\t<s>",
        "-1\t</s>",
        "-1\ta",
        "",
        "\\end\\",
    ]
    empty_store.import_arpa(write_lines(tmp_path / "a.arpa", arpa), "theirs")
    query = "SELECT perplexity('a')"
    assert "--model: 'theirs'" in cli("sql", empty_store.path, query).err
    with pytest.raises(QueryError, match="model=: 'theirs'"):
        read_table(empty_store.sql(query))


def test_a_remedy_names_what_the_caller_can_run(cli, tmp_path, make_store, monkeypatch):
    assert "make a store with `ngramdb ingest`" in cli("info", tmp_path / "absent").err
    with pytest.raises(ngramdb.NgramdbError, match=r"make a store with `ngramdb\.create`"):
        ngramdb.open(tmp_path / "absent")
    with pytest.raises(ngramdb.NgramdbError, match=r"`ngramdb\.split`"):
        make_store(["a b"]).train(smoothing="ensemble")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    failed = cli("stats", make_store(["a b"]).path, "--plot", tmp_path / "a.png")
    assert f'{sys.executable} -m pip install "ngramdb[plot]"' in failed.err
