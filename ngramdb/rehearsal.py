"""Does every job on a little text, so that each kernel is compiled for the arguments it gets."""

import json
import logging
import random
from dataclasses import dataclass
from pathlib import Path

from ngramdb.counts.partitions import LEAST_ROWS
from ngramdb.errors import NgramdbError, log
from ngramdb.model import Model, load
from ngramdb.runtime import kernel_cache
from ngramdb.runtime.paths import temporary_folder
from ngramdb.runtime.progress import progress
from ngramdb.smoothing.methods import METHODS
from ngramdb.store import Store, create

TEXT = "w1 w2 w3 w1 w2 w0"
TUNED = ("add-k", "interpolation", "absolute", "kneser-ney", "modified-kneser-ney")


@dataclass(frozen=True)
class CompileSummary:
    kernels: int
    folders: list[str]


def compile() -> CompileSummary:
    """Compile every kernel now, and keep it on disk, so that no later job waits for that."""
    jobs = [_queries, _documents, _training, _model_files, _count_files, _scoring]
    log.addFilter(_hidden)
    try:
        with temporary_folder(None) as folder, progress("Compiling", len(jobs)) as report:
            _write_texts(folder)
            with create(folder / "store", keep_text=True) as store:
                store.ingest(folder / "text.json")
                for done, job in enumerate(jobs, 1):
                    _check_kept()
                    job(store, folder)
                    report(done)
    finally:
        log.removeFilter(_hidden)
    _check_kept()
    files = kernel_cache.files()
    return CompileSummary(len(files), sorted({str(file.parent) for file in files}))


def _check_kept() -> None:
    if kernel_cache.failures:
        raise NgramdbError(
            f"Cannot keep the compiled kernels: {kernel_cache.failures[0]}. Run this as the user "
            "who installed ngramdb, or set NUMBA_CACHE_DIR to a folder that can be written."
        )


def _hidden(notice: logging.LogRecord) -> bool:
    return False


def _write_texts(folder: Path) -> None:
    draw = random.Random(0)
    lines = [" ".join(f"w{int(draw.paretovariate(0.6))}" for _ in range(9)) for _ in range(200)]
    records = [{"text": line, "year": number % 2} for number, line in enumerate(lines)]
    (folder / "text.json").write_text(json.dumps(records))
    (folder / "text.jsonl").write_text("\n".join(map(json.dumps, records)))
    (folder / "dev.txt").write_text("\n".join([*lines[:20], TEXT, "w1 </s> w2"]), "utf-8")
    (folder / "words.txt").write_text("w1\nw2\nw3\nw0")


def _queries(store: Store, folder: Path) -> None:
    store.ingest(folder / "dev.txt", source="dev")
    store.ingest_texts([TEXT, ["w1", "w2"]], source="dev")
    for text in "w1 w2", "w3 w4", "w5 w6":
        store.ingest_texts([text], source="parts")
    with create(folder / "plain", 3, tokenizer="words") as plain:
        plain.ingest(folder / "text.jsonl")
        plain.ingest_texts([TEXT] * (LEAST_ROWS // 3), threads=2)  # enough for several partitions
        plain.ingest(folder / "dev.txt")
        plain.model().sample()
        for each in store, plain:
            each.count_many(["w1", "w1 w2"])
            each.count("w1 w2")
            each.top(2)
            each.search("w1 *")
            each.collocations()
            each.heldout(folder / "dev.txt")
            for loose in False, True:
                each.overlap(folder / "dev.txt", order=3, loose=loose)
            each.compact()
    store.clusters(3)


def _documents(store: Store, folder: Path) -> None:
    for where in None, "year = 1":
        store.count(TEXT, where=where)
        store.count_many([TEXT], where=where)
        store.top(6, where=where)
        store.search("w1 * w* * w1 *", where=where)
        store.concordance("w1 w2", where=where)
        store.concordance("* w2*", where=where)
        store.collocations("w1", window=3, where=where)
        store.trend(["w1", "w1 *"], "year", where=where)
        store.overlap(folder / "dev.txt", order=6, where=where)
    store.keywords(where="year = 1")
    store.sql("FROM occurrences('w1 *')").fetchall()
    store.classify(folder / "text.jsonl", by="year")
    store.train("other", where="year = 1")


def _training(store: Store, folder: Path) -> None:
    dev = folder / "dev.txt"
    for method in METHODS:
        store.train("other", smoothing=method, dev=dev if method in TUNED else None)
    for order in 1, 2:
        store.train("other", order=order)
    store.train("other", vocab=folder / "words.txt")
    store.train("other", min_count=2, prune=[0, 1], dev=dev)
    store.train("other", max_ngrams=500)
    store.train("other", max_size="1GB", dev=dev)
    store.mix(["default", "other"], "other", dev=dev)
    store.prune("default", "other", max_ngrams=500)
    store.prune("default", "other", max_size="1GB", vocab=folder / "words.txt")
    for cache in False, True:
        _use(store.train("other", smoothing="ensemble", dev=dev, cache=cache), folder)


def _model_files(store: Store, folder: Path) -> None:
    store.export(folder / "lm.arpa", sorted=True)
    store.export(folder / "lm.arpa")
    _use(load(folder / "lm.arpa"), folder)
    for name in "lm.ngram", "lm.bin", "compact.ngram", "compact.bin":
        store.export(folder / name, compact="compact" in name)
        _use(model := load(folder / name), folder)
        if name != "lm.bin":  # which holds only hashes
            model.export(folder / "lm.arpa")
            model.prune(1e-4)


def _use(model: Model, folder: Path) -> None:
    model.score(TEXT)
    model.score(f"{TEXT}\n" * 1000)
    model.score_many([TEXT])
    model.full_scores(TEXT)
    model.evaluate(folder / "dev.txt")
    model.prob("w1", "w2")
    model.predict("w1")
    model.distribution("w1")
    model.sample(1, seed=0)
    model.sample(1, seed=0, temperature=0.5, top_k=3)
    model.layout.step(model.layout.new_state(), 0, model.layout.new_state())


def _count_files(store: Store, folder: Path) -> None:
    store.export_counts(folder / "counts")
    (folder / "spaces.txt").write_text("w1 2\nw2 1\n")
    (folder / "table.csv").write_text("word,count\nw1,2\n")
    (folder / "books.txt").write_text("w1\t1900,2,1\n")
    with create(folder / "imports") as imports:
        imports.import_counts(folder / "counts", source="whole")
        imports.import_counts(folder / "counts", min_count=2)
        imports.train(smoothing="stupid-backoff", source="main")
        # Cut-off counts take 64 bits there, as those of billions of words do.
        imports.train(smoothing="absolute", source="main", max_ngrams=100, dev=folder / "dev.txt")
    for name, layout in ("spaces.txt", None), ("table.csv", None), ("books.txt", "books"):
        with create(folder / f"from-{name}", 1) as imports:
            imports.import_counts(folder / name, layout=layout)


def _scoring(store: Store, folder: Path) -> None:
    store.score(folder / "text.jsonl", output=folder / "scored.jsonl")
    store.score(folder / "text.jsonl", per_token=True, keep_best=0.5)
    store.sql(
        "SELECT log10_prob('w1'), perplexity('w1') FROM model_ngrams('default', 2)"
    ).fetchall()
    store.explain("w1", "w2")
    items = [{"candidates": [TEXT, "w1"], "scores": [0.0, -1.0], "reference": "w1"}]
    store.rerank(items, dev=items)
