"""Short commands beside the imports that they need, and the time to open a model."""

import sys
from collections.abc import Iterator
from pathlib import Path

import ngramdb
from benchmarks.bench import Bench
from benchmarks.measuring import command, fastest, python, race, run
from benchmarks.report import Row, within

TURNS = 9
# As `ngramdb` does: the threads of NumPy's linear algebra are slow to start.
ONE_THREAD = "import os; os.environ.setdefault('OPENBLAS_NUM_THREADS', '1')\n"
PROB_IMPORTS = "typer, sqlalchemy, numba"
ONE_KERNEL = (
    f"{ONE_THREAD}import {PROB_IMPORTS}\n@numba.njit(cache=True)\ndef one(): return 1\none()"
)


def short_commands(bench: Bench, folder: Path) -> Iterator[Row]:
    """Short commands"""
    (ngram,) = bench.test_ngrams(min(2, bench.order), 1)
    prob = ["prob", "--context", ngram[0], bench.store, "--", ngram[-1]]
    commands: dict[str, list[object]] = {
        "typer": ["--help"],
        "typer, sqlalchemy, duckdb": ["count", bench.store, "--", " ".join(ngram)],
        PROB_IMPORTS: prob,
    }
    for imports, arguments in commands.items():
        turns = [
            (command(*arguments), python(f"{ONE_THREAD}import {imports}")) for _ in range(TURNS)
        ]
        ours, theirs = (fastest(costs) for costs in zip(*turns, strict=True))
        job = f"ngramdb {arguments[0]}, beside importing {imports}"
        yield Row(job, ours, "Python", theirs, within(1.3))
    # Numba does much of its own start-up only when it loads its first kernel.
    (folder / "kernel.py").write_text(ONE_KERNEL)
    theirs = fastest(run(sys.executable, folder / "kernel.py") for _ in range(TURNS))
    yield Row("ngramdb prob, beside that and loading one cached kernel", ours, "Python", theirs)


def opening(bench: Bench, folder: Path) -> Iterator[Row]:
    """Open a model"""
    with ngramdb.create(folder / "tiny", bench.order) as store:
        store.ingest_texts(bench.sentences[0][:100])
        store.model()

    def open_model(path: Path) -> None:
        with ngramdb.open(path) as store:
            store.model()

    sides = (lambda _: open_model(bench.store), lambda _: open_model(folder / "tiny"))
    ours, theirs = race(range(TURNS), *sides)
    yield Row("Open the store and its model", ours, "a store of 100 lines", theirs, within(2))


JOBS = [short_commands, opening]
