"""Scoring sentences and files."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import corpora
from benchmarks.bench import MEMORY, Bench, within_memory
from benchmarks.measuring import best, command, python, race
from benchmarks.report import Row, equal, faster
from ngramdb import kenlm as adapter

JSON_LOOP = """
import json, sys, kenlm
model = kenlm.Model(sys.argv[1])
with open(sys.argv[2], encoding="utf-8") as lines:
    print(sum(model.score(json.loads(line)["text"]) for line in lines))
"""


def each(score: Callable[[str], float]) -> Callable[[list[str]], list[float]]:
    return lambda texts: [score(text) for text in texts]


def sentences(bench: Bench, folder: Path) -> Iterator[Row]:
    """Score sentences"""
    peer, model, adapted = bench.kenlm_model(), bench.model(), adapter.Model(bench.store)
    loops = map(each, (model.score, adapted.score, peer.score))
    many, single, through_adapter, theirs = race(bench.sentences, model.score_many, *loops)
    yield Row("score_many, the test text", many, "kenlm score loop", theirs, faster(4.5))
    yield Row("model.score, a sentence a call", single, "kenlm score loop", theirs, faster(2))
    yield Row("The kenlm adapter's score", through_adapter, "kenlm score loop", theirs)


def perplexity_command(bench: Bench, folder: Path) -> Iterator[Row]:
    """The perplexity command"""
    theirs, expected = bench.query(bench.train)
    ours = best(lambda: command("perplexity", bench.store, bench.train, "--json"))
    yield Row("perplexity command, the training text", ours, "query -v summary", theirs, faster(2))
    yield Row("Training perplexity", ours.record["perplexity"], "query", expected, equal(), "")


def json_lines(bench: Bench, folder: Path) -> Iterator[Row]:
    """Score a JSON Lines file"""
    bench.kenlm_model()
    rows = corpora.write_rows(bench.train, folder / "rows.jsonl")
    # The loop writes no rows, so it does less than the command.
    theirs = best(lambda: python(JSON_LOOP, bench.binary, rows))
    for suffix in ("jsonl", "parquet"):
        options = ["--output", folder / f"scored.{suffix}", "--memory", MEMORY]
        ours = best(lambda: command("score", bench.store, rows, *options))  # noqa: B023
        job = f"score the training text, jsonl to {suffix}"
        yield Row(job, ours, "json.loads + kenlm loop", theirs, faster(2))
        yield within_memory(f"score to {suffix}", ours)
    scores = pq.read_table(folder / "scored.parquet", columns=["log10_prob", "tokens"])
    total, tokens = (column.to_numpy().sum() for column in scores.columns)
    found, expected = 10 ** (-total / tokens), 10 ** (-theirs.record / tokens)
    yield Row("Perplexity of the rows", found, "kenlm", expected, equal(), "")


JOBS = [sentences, perplexity_command, json_lines]
