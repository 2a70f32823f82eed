"""Short commands beside the imports that they need, and the time to open a model."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import ngramdb
from benchmarks import corpora
from benchmarks.bench import Bench
from benchmarks.measuring import Cost, command, fastest, python, race, run
from benchmarks.report import Row, limit, within

TURNS = 9
SMALL_WORDS = 65_000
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


def first_use(bench: Bench, folder: Path) -> Iterator[Row]:
    """A new install"""
    package = Path(ngramdb.__file__).parent
    shutil.copytree(package, folder / package.name, ignore=shutil.ignore_patterns("*.kernel"))
    text = corpora.write_lines(corpora.read_lines(bench.train, SMALL_WORDS), folder / "small.txt")
    program = f"import sys; sys.path.insert(0, {str(folder)!r}); import ngramdb.__main__"

    def three_commands(store: Path) -> Cost:
        commands = [["ingest", store, text], ["perplexity", store, text], ["sample", store]]
        return sum((python(program, *words) for words in commands), Cost(0))

    first, later = three_commands(folder / "first"), three_commands(folder / "later")
    job = "The first ingest, perplexity and sample of a small file, as kernels compile"
    yield Row(job, first, "the next time", later, limit(6.25))


JOBS = [short_commands, opening, first_use]
