"""docs/filtering.md, run with a SentencePiece model and a KenLM file like the published ones."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import ngramdb
from tests.manual.reader import blocks, follow
from tests.reference import random_lines
from tests.stores import write_lines

PAGE = "docs/filtering.md"
(CCNET,) = (text for _, _, text in blocks(PAGE) if text.startswith("ngramdb score en.arpa.bin"))
(MAPPING,) = (text for _, _, text in blocks(PAGE) if text.startswith("import datasets"))
LINES = random_lines(2, lines=40, vocabulary=50)
ODD = ["W1 Ünknown 漢字 ﬁ", "  w2\u00a0w3\tw4  \n\nw5", "w1 <s> w2 </s> <unk>", "e\u0301 ① \x01w1"]
TEXTS = ["\n".join(LINES[at : at + 2]) for at in range(0, len(LINES), 2)] + ODD


@pytest.fixture
def folder(make_store):
    training = write_lines(Path("trusted.txt"), [*random_lines(1), *["< / >"] * 9])
    pytest.importorskip("sentencepiece").SentencePieceTrainer.train(
        input=training, model_prefix="en.sp", vocab_size=30, hard_vocab_limit=False, minloglevel=2
    )
    make_store(random_lines(1), tokenizer="sp:en.sp.model").model().export("en.arpa.bin")
    rows = [json.dumps({"url": f"page/{n}", "text": text}) for n, text in enumerate(TEXTS)]
    write_lines(Path("crawl.jsonl"), rows), write_lines(Path("crawl-sample.jsonl"), rows[:9])
    Path("shards").mkdir()
    for name, part in [("a", rows[:10]), ("b", rows[10:])]:
        Path(f"shards/{name}.jsonl.gz").write_bytes(gzip.compress("\n".join(part).encode()))


def read_rows(content):
    return list(map(json.loads, content.splitlines()))


def scored_rows():
    return read_rows(
        b"".join(gzip.decompress(p.read_bytes()) for p in sorted(Path("scored").glob("*.gz")))
    )


def test_the_page_runs(folder, cli):
    copied = " ".join(random_lines(1)[:8])  # it is like the trusted text, and so is kept
    with Path("crawl.jsonl").open("a") as crawl:
        print(json.dumps({"url": "leak", "text": "\n".join(random_lines(1)[:8])}), file=crawl)
    write_lines(Path("benchmark.jsonl"), [json.dumps({"question": copied.upper()})])
    follow(PAGE, cli, without=["datasets"])
    kept = pq.read_table("kept.parquet").to_pylist()
    clean = read_rows(Path("clean.jsonl").read_text())
    assert len(kept) == 7 and len(clean) == 6 and clean == [r for r in kept if r["url"] != "leak"]
    rows = sorted(scored_rows(), key=lambda row: row["perplexity"])
    assert [row["bucket"] for row in rows] == [1] * 8 + [2] * 8 + [3] * 8


def test_each_document_has_the_score_of_the_two_packages(folder, cli):
    peer = pytest.importorskip("kenlm").Model("en.arpa.bin")
    pieces = pytest.importorskip("sentencepiece").SentencePieceProcessor("en.sp.model")
    assert cli(*CCNET.split()[1:]).status == 0
    for text, row in zip(TEXTS, scored_rows(), strict=True):
        lines = list(filter(None, pieces.encode_as_pieces(text.lower().split("\n"))))
        assert row["tokens"] == sum(len(line) + 1 for line in lines)
        expected = sum(peer.score(" ".join(line)) for line in lines)
        assert row["log10_prob"] == pytest.approx(expected, rel=1e-5)


def test_inside_datasets_map(folder, monkeypatch, tmp_path):
    pytest.importorskip("datasets")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    code = f"{MAPPING}\nprint(list(pages['perplexity']))"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ended.returncode == 0 and "random hash" not in ended.stderr, ended.stderr
    model = ngramdb.load("en.arpa.bin", tokenizer="sp:en.sp.model", lowercase=True)
    assert json.loads(ended.stdout) == pytest.approx(list(map(model.perplexity, TEXTS)))
