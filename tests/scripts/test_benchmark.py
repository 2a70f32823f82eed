import json
import os
import subprocess
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

from tests.reference import count_ngrams, random_lines
from tests.stores import posix_only

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return lambda name: import_module(f"benchmarks.{name}")


@pytest.fixture
def text(tmp_path):
    (path := tmp_path / "train.txt").write_text("\n".join(random_lines(1, 500, 2000)) + "\n")
    return path


@posix_only
def test_a_section_runs_without_its_peers(text, tmp_path):
    (work := tmp_path / "work").mkdir()
    corpus = ["--train", text, "--test", text, "--order", "3", "--only", "build"]
    outputs = ["--json", tmp_path / "a.json", "--markdown", tmp_path / "a.md", "--temp-dir", work]
    once = "import runpy, benchmarks.measuring as m; m.REPEATS = 1; "
    once += "runpy.run_path('benchmark.py', run_name='__main__')"
    command, settings = [sys.executable, "-c", once, *corpus, *outputs], os.environ | {"PATH": ""}
    ended = subprocess.run(command, cwd=SCRIPTS, env=settings, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    lines = (tmp_path / "a.json").read_text().splitlines()
    rows = {row["job"]: row for row in map(json.loads, lines)}
    assert rows["Text to an ARPA file"]["result"] == "skipped: lmplz is not on PATH"
    assert rows["Count tables, an n-gram"]["target"] == {"kind": "limit", "value": 3.5}
    assert all(job in ended.stdout and job in (tmp_path / "a.md").read_text() for job in rows)
    assert not list(work.iterdir())


def test_verdicts(module):
    report = module("report")
    for target, ours, expected in [
        (report.faster(4), (2.5, 2.6), ["met", "MISSED"]),
        (report.within(1.5), (15, 16), ["met", "MISSED"]),
        (report.limit(3), (3, 4), ["met", "MISSED"]),
        (report.equal(), (10.0009, 9.998), ["agree", "DISAGREE"]),
    ]:
        assert [report.Row("job", value, "peer", 10, target).result for value in ours] == expected


@posix_only
def test_peak_memory_is_the_childs_own(module):
    python = module("measuring").python
    assert python("pass").peak < 50e6 < 200e6 < python("b'x' * 200_000_000").peak


def test_every_command_is_timed(module, text, tmp_path):
    commands = module("commands")
    bench = module("bench").Bench(text, text, text, 3, tmp_path)
    assert sorted(commands.uses(bench, tmp_path)) == sorted(commands.NAMES)


def test_copies_have_new_ngrams_and_the_same_frequent_words(module, text, tmp_path):
    original = count_ngrams(text.read_text().splitlines(), 2)
    paths = module("corpora").write_copies(text, 2, tmp_path)
    first, second = (count_ngrams(path.read_text().splitlines(), 2) for path in paths)
    assert first == original
    assert second["w0",] == original["w0",]
    assert Counter(second.values()) == Counter(original.values())
    assert len(first + second) > 1.5 * len(original)


def test_plain_text_has_nothing_that_tools_read_differently(module, tmp_path):
    (tmp_path / "a.txt").write_bytes("<s> a\xa0<unk> </s>\r\n\r\n b\tc".encode())
    plain = module("corpora").write_plain([tmp_path / "a.txt"], tmp_path / "b.txt")
    assert plain.read_text() == "a [unk]\nb c\n"
