"""The pages that take a job from start to end. Filtering has a file of its own."""

import csv
import math
import wave
from pathlib import Path

import pytest

import ngramdb
from tests.manual.reader import follow
from tests.reference import random_lines
from tests.scanning import write_records
from tests.stores import write_lines

PNG = b"\x89PNG"


def test_learning(cli):
    printed = follow("docs/tutorial.md", cli, same_input=True)["printed"]
    assert all(Path(plot).read_bytes().startswith(PNG) for plot in ("ranks.png", "methods.png"))
    (table,) = (lines for command, lines in printed.items() if "--train-perplexity" in command)
    rows = [line.split() for line in table[1:]]
    ranked = sorted((float(row[2]), row[0]) for row in rows if row[1] == "4")
    assert {method for _, method in ranked[:2]} == {"kneser-ney", "modified-kneser-ney"}
    assert ranked[-1] == (math.inf, "mle") and len(rows) == 9 * 4


def test_speech(cli, make_store):
    make_store(random_lines(1, lines=40)).export("general.arpa.gz")
    for name in ("domain", "dev", "test"):
        write_lines(Path(f"{name}.txt"), ["red fox", "red hen", "w1 red fox", "w1 w2"])
    write_lines(Path("lexicon.txt"), ["red R EH D", "fox F AA K S", "w1 W AH N"])
    item = {"candidates": ["fox red", "red fox"], "scores": [-1, -2], "reference": "red fox"}
    write_records(Path("dev-nbest.jsonl"), [item]), write_records(Path("test-nbest.jsonl"), [item])
    with wave.open("speech.wav", "wb") as silence:
        silence.setparams((1, 2, 16_000, 0, "NONE", "")), silence.writeframes(bytes(3200))
    names = follow("docs/speech.md", cli, without=["pyctcdecode"])  # see test_install.py
    assert set(ngramdb.load("small.bin").vocabulary[3:]) == {"red", "fox", "w1"}
    assert names["ranked"][["text", "errors", "first_errors"]].values.tolist() == [
        ["red fox", 0, 2]
    ]


def test_studying_a_corpus(cli):
    texts = {"Whig": "The art of war. The union!", "Democratic": "Civil rights, and not slavery."}
    speeches = [
        {"year": year, "president": "P", "party": party, "document": "d", "text": f"{text} " * 5}
        for year, (party, text) in zip((1841, 1961), texts.items(), strict=True)
    ]
    write_records(Path("speeches.jsonl"), speeches)
    write_records(Path("new-speeches.jsonl"), speeches[:1])
    names = follow("docs/corpus-questions.md", cli)
    lines = csv.DictReader(Path("lines.csv").read_text().splitlines())
    assert [(line["match"], line["year"]) for line in lines] == [("civil rights", "1961")] * 5
    assert len(names["lines"]) == 5 and Path("trend.png").read_bytes().startswith(PNG)


def test_python(cli):
    pytest.importorskip("matplotlib")
    assert follow("docs/python.md", cli)["store"].count("I am") == 3
    assert Path("ranks.pdf").read_bytes().startswith(b"%PDF")
