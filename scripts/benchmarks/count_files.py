"""Import the same counts in each form of count file."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import ngramdb
from benchmarks.bench import MEMORY, Bench
from benchmarks.measuring import Cost, best, command
from benchmarks.report import Row, within

FORMS = {
    "a frequency list": "{ngram} {count}\n",
    "CSV": '"{quoted}",{count}\n',
    "Books version 2": "{ngram}\t1999\t{count}\t1\n",
    "Books version 3": "{ngram}\t1999,{count},1\n",
}


def forms(bench: Bench, folder: Path) -> Iterator[Row]:
    """import-counts of lists, CSV and Google Books"""
    with ngramdb.open(bench.store) as store:
        store.export_counts(folder / "srilm", order=min(bench.order, 2))
    plain, other = folder / "srilm" / "counts.txt", folder / "other.txt"

    def load(*arguments: object) -> Cost:
        def once() -> Cost:
            shutil.rmtree(folder / "store", ignore_errors=True)
            return command("import-counts", folder / "store", *arguments, "--memory", MEMORY)

        return best(once)

    theirs = load(plain)
    for name, form in FORMS.items():
        with plain.open(encoding="utf-8") as lines, other.open("w", encoding="utf-8") as file:
            for ngram, count in (line[:-1].split("\t") for line in lines):
                file.write(form.format(ngram=ngram, quoted=ngram.replace('"', '""'), count=count))
        ours = load(other, "--layout", "books" if "Books" in name else "srilm")
        yield Row(f"import-counts of {name}", ours, "SRILM's form", theirs, within(2))


JOBS = [forms]
