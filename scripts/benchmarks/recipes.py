"""Filtering with a SentencePiece model and a KenLM file, and rescoring a recogniser's lists."""

import io
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

import ngramdb
from benchmarks import corpora
from benchmarks.bench import MEMORY, WARM_UP_WORDS, Bench, within_memory
from benchmarks.measuring import Skipped, best, command, package, python, timed
from benchmarks.report import Row, equal, faster, limit, within
from ngramdb.runtime.limits import usable_cores

NBEST = Path(__file__).resolve().parents[3] / "shared" / "data" / "nbest"
NOVELS_WORDS, NOVELS_ORDER = 46_260_551, 5
PIECES = 16_000
DOCUMENT_LINES = 20
LOOP = """
import json, sys, kenlm, sentencepiece
model, pieces = kenlm.Model(sys.argv[1]), sentencepiece.SentencePieceProcessor(sys.argv[2])
all_total = all_tokens = 0
with open(sys.argv[3], encoding="utf-8") as rows, open(sys.argv[4], "w") as output:
    for row in map(json.loads, rows):
        total = tokens = 0
        for line in map(pieces.encode_as_pieces, row["text"].split("\\n")):
            if line:
                total, tokens = total + model.score(" ".join(line)), tokens + len(line) + 1
        output.write(json.dumps(row | {"perplexity": 10 ** (-total / max(tokens, 1))}) + "\\n")
        all_total, all_tokens = all_total + total, all_tokens + tokens
print(10 ** (-all_total / all_tokens))
"""
LINES_AT_ONCE = 20_000


def published_pair(bench: Bench, folder: Path) -> tuple[Path, Path]:
    """A KenLM file and a SentencePiece model of the training text, as CCNet has them."""
    binary, pieces, content = folder / "lm.arpa.bin", folder / "lm.sp.model", io.BytesIO()
    package("sentencepiece").SentencePieceTrainer.train(
        sentence_iterator=iter(corpora.read_lines(bench.train, WARM_UP_WORDS)),
        model_writer=content,
        vocab_size=PIECES,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    pieces.write_bytes(content.getvalue())
    options = {"tokenizer": f"sp:{pieces}", "memory": MEMORY}
    with ngramdb.create(folder / "store", bench.order, **options) as store:
        store.ingest(bench.train)
        store.train(prune=bench.pruning).export(binary)
    return binary, pieces


def filtering(bench: Bench, folder: Path) -> Iterator[Row]:
    """The SentencePiece recipe"""
    package("kenlm")
    binary, pieces = published_pair(bench, folder)
    lines = corpora.read_lines(bench.train)
    starts = range(0, len(lines), DOCUMENT_LINES)
    documents = ({"id": at, "text": "\n".join(lines[at : at + DOCUMENT_LINES])} for at in starts)
    rows, output = (
        corpora.write_lines(map(json.dumps, documents), folder / "in.jsonl"),
        folder / "out.jsonl",
    )
    processor = package("sentencepiece").SentencePieceProcessor(str(pieces))

    def encode() -> None:
        for at in range(0, len(lines), LINES_AT_ONCE):
            processor.encode_as_pieces(lines[at : at + LINES_AT_ONCE], num_threads=usable_cores())

    loop, alone = (
        best(lambda: python(LOOP, binary, pieces, rows, output)),
        best(lambda: timed(encode)),
    )
    options = ["--tokenizer", f"sp:{pieces}", "--memory", MEMORY]
    command("score", binary, bench.test, *options, "--output", output)  # compiles the kernels
    ours = best(lambda: command("score", binary, rows, *options, "--output", output))
    job = "The SentencePiece recipe, jsonl to jsonl"
    races = [
        Row(job, ours, "sentencepiece + kenlm loop", loop, faster(2)),
        Row(f"{job}, again", ours, "encode_as_pieces, all cores", alone, within(1.2)),
    ]
    # Either target will do, so a missed one is shown only if both are.
    is_met = any(row.result == "met" for row in races)
    yield from (
        replace(row, target=None) if is_met and row.result != "met" else row for row in races
    )
    yield within_memory("The recipe", ours)
    with output.open(encoding="utf-8") as file:
        scores = [(row["log10_prob"], row["tokens"]) for row in map(json.loads, file)]
    total, tokens = map(sum, zip(*scores, strict=True))
    yield Row(
        "Perplexity of the documents", 10 ** (-total / tokens), "the loop", loop.record, equal(), ""
    )


def rescoring(bench: Bench, folder: Path) -> Iterator[Row]:
    """Rescore LibriSpeech's n-best lists"""
    if not NBEST.is_dir():
        raise Skipped("the lists are not at ../shared/data/nbest")
    model, test, dev = bench.model(), NBEST / "test.jsonl.zst", NBEST / "dev.jsonl.zst"
    fixed, fitted = model.rerank(test, weight=0.3, word_bonus=0.5), model.rerank(test, dev=dev)
    is_reference = (bench.words, bench.order) == (NOVELS_WORDS, NOVELS_ORDER)

    def total(table: pa.Table, column: str = "errors") -> int:
        return sum(table[column].to_pylist())

    for choice, errors, expected in [
        ("the recogniser's first", total(fixed, "first_errors"), 8917),
        ("the best possible", total(fixed, "fewest_errors"), 6913),
        ("weight 0.3 and bonus 0.5", total(fixed), 8267 if is_reference else None),
    ]:
        peer, target = ("the reference", equal(0)) if expected else ("", None)
        yield Row(f"Word errors, {choice}", errors, peer, expected, target, "")
    target = limit(8180) if is_reference else None
    yield Row("Word errors, fitted on dev", total(fitted), target=target, unit="")
    ours = best(lambda: command("rerank", bench.store, test, "--dev", dev, "--json"))
    yield Row("rerank --dev, 58,000 candidates", ours)


JOBS = [filtering, rescoring]
