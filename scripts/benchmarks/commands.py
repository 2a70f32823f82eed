"""Every command as a whole process, and its Python and SQL twins on a store just opened."""

import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ngramdb
from benchmarks import corpora
from benchmarks.bench import Bench, Job, copy_store
from benchmarks.measuring import Cost, best, command, timed
from benchmarks.report import Row
from ngramdb.cli.main import TOPICS
from ngramdb.runtime.duck import literal
from ngramdb.sql.scans import words_equal

STORE, NEW = "{store}", "{new}"
"""Stand for a copy of the store, and a path at which nothing is yet."""


@dataclass(frozen=True)
class Use:
    arguments: list[object]
    python: Callable[[ngramdb.Store, Path], object]
    sql: str | None = None
    note: str = ""
    prepare: Callable[[ngramdb.Store], object] | None = None
    """Runs once, untimed, on the store that is then copied."""


def uses(bench: Bench, folder: Path) -> dict[str, Use]:
    train, test, dev, order = bench.train, bench.test, bench.dev, bench.order
    low = min(2, order)
    *before, word = max(bench.test_ngrams(low, 200), key=lambda ngram: "".join(ngram).isalpha())
    context, ngram, pattern = " ".join(before), " ".join([*before, word]), " ".join([*before, "*"])
    texts = f"(SELECT unnest(split(content, chr(10))) AS text FROM read_text({literal(str(test))}))"
    totals = f"SELECT w1, sum(count) FROM ngrams_{low} GROUP BY 1 ORDER BY 2 DESC LIMIT 10"
    is_ngram = words_equal(map(literal, ngram.split()))
    arpa, counts, items = folder / "small.arpa", folder / "counts", folder / "items.jsonl"
    new_model, lower = ["--model", "new"], f"order {low}"

    def two_sources(store: ngramdb.Store) -> None:
        store.ingest(test, source="other")

    def two_models(store: ngramdb.Store) -> None:
        store.train("a", order=low)
        store.train("b", order=low, smoothing="witten-bell")

    def write_arpa(store: ngramdb.Store) -> None:
        store.export(arpa, store.train("a", order=low).name)

    def write_items(store: ngramdb.Store) -> None:
        lines = bench.sentences[1]
        rows = ({"candidates": lines[at : at + 5]} for at in range(0, len(lines), 5))
        corpora.write_lines(map(json.dumps, rows), items)

    def into_new(path: Path, n: int, write: Callable[[ngramdb.Store], object]) -> None:
        with ngramdb.create(path, n) as store:
            write(store)

    kept = folder / "kept"

    def keep_text(_: ngramdb.Store) -> None:
        with ngramdb.open_or_create(kept, low, keep_text=True) as store:
            store.ingest(train)

    def in_kept(ask: Callable[[ngramdb.Store], object]) -> None:
        with ngramdb.open(kept) as store:
            ask(store)

    return {
        "ingest": Use(
            [NEW, train, "--order", order],
            lambda _, new: into_new(new, order, lambda s: s.ingest(train)),
        ),
        "info": Use([STORE], lambda s, _: s.info(), "FROM sources, models"),
        "count": Use(
            [STORE, ngram],
            lambda s, _: s.count(ngram),
            f"SELECT count FROM ngrams_{low} WHERE {is_ngram}",
        ),
        "top": Use(
            [STORE, "--order", order],
            lambda s, _: s.top(order),
            f"FROM ngrams_{order} ORDER BY count DESC LIMIT 20",
        ),
        "search": Use(
            [STORE, pattern, "--limit", 20],
            lambda s, _: s.search(pattern, 20),
            f"FROM search({literal(pattern)}) ORDER BY count DESC LIMIT 20",
        ),
        "collocations": Use([STORE], lambda s, _: s.collocations()),
        "keywords": Use(
            [STORE, "other", "main"], lambda s, _: s.keywords("other", "main"), prepare=two_sources
        ),
        "overlap": Use([STORE, test, "--json"], lambda s, _: s.overlap(test)),
        "concordance": Use(
            [kept, pattern],
            lambda *_: in_kept(lambda s: s.concordance(pattern)),
            prepare=keep_text,
        ),
        "trend": Use(
            [kept, ngram, "--by", "path"],
            lambda *_: in_kept(lambda s: s.trend(ngram, "path")),
            prepare=keep_text,
        ),
        "classify": Use([STORE, dev, "--json"], lambda s, _: s.classify(dev), prepare=two_sources),
        "sql": Use([STORE, totals], lambda s, _: s.sql(totals).fetchall()),
        "schema": Use([STORE], lambda s, _: s.schema()),
        "train": Use([STORE], lambda s, _: s.train()),
        "perplexity": Use(
            [STORE, test],
            lambda s, _: s.model().evaluate(test),
            f"SELECT median(perplexity(text)) FROM {texts}",
        ),
        "prob": Use(
            [STORE, word, "--context", context],
            lambda s, _: s.model().prob(word, context),
            f"SELECT log10_prob({literal(ngram)})",
        ),
        "predict": Use(
            [STORE, context],
            lambda s, _: s.model().predict(context),
            f"FROM next_words({literal(context)}) ORDER BY count DESC LIMIT 10",
        ),
        "sample": Use(
            [STORE, "--count", 1000, "--seed", 1],
            lambda s, _: s.model().sample(1000, seed=1),
            note="1,000 sentences",
        ),
        "score": Use(
            [STORE, test, "--output", NEW],
            lambda s, new: s.score(test, output=new),
            f"SELECT text, log10_prob(text) FROM {texts}",
        ),
        "export": Use(
            [STORE, NEW, "--model", "a"],
            lambda s, new: s.export(new, "a"),
            f"FROM model_ngrams('a', {low})",
            lower,
            two_models,
        ),
        "import": Use(
            [STORE, arpa, *new_model],
            lambda s, _: s.import_arpa(arpa, "new"),
            None,
            lower,
            write_arpa,
        ),
        "mix": Use(
            [STORE, "a", "b", *new_model],
            lambda s, _: s.mix(["a", "b"], "new"),
            None,
            lower,
            two_models,
        ),
        "prune": Use(
            [STORE, "a", *new_model, "--threshold", 1e-8],
            lambda s, _: s.prune("a", "new", 1e-8),
            None,
            lower,
            two_models,
        ),
        "explain": Use(
            [STORE, word, "--context", context],
            lambda s, _: s.explain(word, context),
            f"FROM backoff({literal(ngram)})",
        ),
        "clusters": Use([STORE, "--csv"], lambda s, _: s.clusters(), "FROM clusters(150)"),
        "stats": Use([STORE], lambda s, _: s.stats()),
        "split": Use([train, "--output", NEW], lambda _, new: ngramdb.split(train, new)),
        "compare": Use(
            [STORE, test, "--order", low],
            lambda s, _: s.compare(test, order=low),
            note=f"every method, {lower}",
        ),
        "crossval": Use(
            [train, "--folds", 2, "--order", low],
            lambda *_: ngramdb.crossval(train, 2, order=low),
            note=f"2 folds, {lower}",
        ),
        "heldout": Use([STORE, dev], lambda s, _: s.heldout(dev)),
        "rerank": Use([STORE, items, "--json"], lambda s, _: s.rerank(items), prepare=write_items),
        "drop": Use(
            [STORE, "--source", "other"], lambda s, _: s.drop(source="other"), prepare=two_sources
        ),
        "compact": Use(
            [STORE],
            lambda s, _: s.compact(),
            None,
            "with the test text appended",
            lambda s: s.ingest(test, allow_duplicates=True),
        ),
        "verify": Use([STORE], lambda s, _: s.verify()),
        "export-counts": Use(
            [STORE, NEW, "--order", low], lambda s, new: s.export_counts(new, order=low), note=lower
        ),
        "import-counts": Use(
            [NEW, counts],
            lambda _, new: into_new(new, low, lambda s: s.import_counts(counts)),
            None,
            lower,
            lambda s: s.export_counts(counts, order=low),
        ),
    }


def prepared(name: str, bench: Bench, folder: Path) -> Use:
    use = uses(bench, folder)[name]
    with ngramdb.open(bench.copy_of_store(folder / "prepared")) as store:
        if use.prepare:
            use.prepare(store)
    return use


def on_a_copy(folder: Path, measure: Callable[[Path, Path], Cost]) -> Cost:
    with tempfile.TemporaryDirectory(dir=folder) as fresh:
        return measure(copy_store(folder / "prepared", Path(fresh, "store")), Path(fresh, "new"))


def by_command(name: str, use: Use, store: Path, new: Path) -> Cost:
    paths: dict[object, Path] = {STORE: store, NEW: new}
    return command(name, *(paths.get(argument, argument) for argument in use.arguments))


def by_python(use: Use, store: Path, new: Path) -> Cost:
    with ngramdb.open(store) as opened:
        return timed(use.python, opened, new)


def by_sql(query: str, store: Path, new: Path) -> Cost:
    with ngramdb.open(store) as opened:
        return timed(lambda: opened.sql(query).to_arrow_table())


def job_for(name: str) -> Job:
    def job(bench: Bench, folder: Path) -> Iterator[Row]:
        use = prepared(name, bench, folder)
        ways = {"command": partial(by_command, name, use), "Python": partial(by_python, use)}
        if use.sql:
            ways["SQL"] = partial(by_sql, use.sql)
        for way, measure in ways.items():
            label = f"{name} ({use.note})" if use.note else name
            yield Row(f"{label}: {way}", best(partial(on_a_copy, folder, measure)))

    job.__doc__ = name
    return job


NAMES = [name for names in TOPICS.values() for name in names if name != "compile"]
JOBS = [job_for(name) for name in NAMES]
