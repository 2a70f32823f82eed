"""Runs ngramdb and its peers side by side on a corpus, and prints each figure beside its target.

The peers are KenLM's lmplz, build_binary and query on PATH, and the packages kenlm, tokengrams and
nltk. Jobs whose peer is missing are skipped. Whole processes also show their peak memory, and
`anon`, the peak without mapped files; the other rows are calls in this process. The exit status is
1 if a job fails or two results disagree, but not for a missed target.
"""

import argparse
import json
import logging
import platform
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from benchmarks import corpora
from benchmarks.bench import Bench, Job
from benchmarks.measuring import Skipped
from benchmarks.report import WIDTHS, Row, markdown, text_line
from benchmarks.warming import warm_up

from ngramdb import NgramdbError
from ngramdb.files.inputs import expand
from ngramdb.files.outputs import check_output
from ngramdb.runtime.limits import usable_cores, usable_memory
from ngramdb.storage.records import MAX_ORDER

NOVELS = Path(__file__).resolve().parents[2] / "shared" / "data" / "novels"
SECTIONS = ["build", "toolchain", "binaries", "sizes", "scoring", "lookups", "startup", "sql"]
SECTIONS += ["methods", "ensemble", "documents", "ingest", "count_files", "recipes", "growth"]
SECTIONS += ["memory", "commands", "shapes", "scale"]
"""Each is a module of `benchmarks` with a list of JOBS."""
ON_REQUEST = ["cluster", "billion"]
"""These take long, and run only if `--only` names them."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--train", nargs="+", metavar="FILE", help="default: the novels in ../shared/data")
    add("--test", metavar="FILE")
    add("--dev", metavar="FILE", help="for tuning (default: the test text)")
    add("--order", type=int, default=5, choices=range(1, MAX_ORDER + 1), metavar="N")
    add(
        "--only",
        nargs="+",
        action="extend",
        choices=SECTIONS + ON_REQUEST,
        metavar="SECTION",
        help=f"{', '.join(SECTIONS)}; and only if named, {' and '.join(ON_REQUEST)}",
    )
    add("--appended", action="store_true", help="add the last tenth of the text in a second ingest")
    add("--markdown", type=Path, metavar="FILE", help="also write the tables here")
    add("--json", type=Path, metavar="FILE", help="also write one JSON object a row here")
    add("--temp-dir", type=Path, metavar="DIR", help="scale needs about 100 times the text's size")
    options = parser.parse_args()
    if not (options.train or options.test) and NOVELS.is_dir():
        options.train = sorted(NOVELS.glob("train-*.txt.zst"))
        options.test, options.dev = NOVELS / "test.txt.zst", options.dev or NOVELS / "dev.txt.zst"
    if not (options.train and options.test):
        parser.error("name a corpus with both --train and --test")
    return options


def prepare(options: argparse.Namespace, folder: Path) -> Bench:
    inputs = expand(filter(None, [*options.train, options.test, options.dev]))
    for report in filter(None, [options.markdown, options.json]):
        check_output(report, inputs)
        report.touch()  # fails now, not at the end
    train = corpora.write_plain(options.train, folder / "train.txt")
    test = corpora.write_plain([options.test], folder / "test.txt")
    dev = corpora.write_plain([options.dev], folder / "dev.txt") if options.dev else test
    parts = corpora.write_parts(train, folder / "parts") if options.appended else None
    return Bench(train, test, dev, options.order, folder, parts)


def rows_of(job: Job, bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        try:
            yield from job(bench, Path(folder))
        except Skipped as reason:
            yield Row(str(job.__doc__), problem=f"skipped: {reason}")
        except Exception as error:  # the other jobs are still worth their time
            yield Row(str(job.__doc__), problem=f"FAILED: {error!r}")


def describe(bench: Bench) -> str:
    memory = usable_memory()
    return (
        f"{bench.words:,} words at order {bench.order}; {usable_cores()} cores "
        f"({platform.machine()}), {memory / 1e9:.0f} GB, Python {platform.python_version()}."
    )


def save(options: argparse.Namespace, heading: str, results: dict[str, list[Row]]) -> None:
    if options.markdown:
        options.markdown.write_text(markdown(heading, results), encoding="utf-8")
    if options.json:
        facts = ({"section": name} | row.facts() for name, rows in results.items() for row in rows)
        corpora.write_lines(map(json.dumps, facts), options.json)


def main(options: argparse.Namespace, folder: Path) -> int:
    waiting = [name for name in SECTIONS + ON_REQUEST if name in (options.only or SECTIONS)]
    bench = prepare(options, folder)
    results: dict[str, list[Row]] = {}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        warm_up(bench, Path(scratch), waiting)
    print(heading := describe(bench), flush=True)
    while waiting:
        name, start = waiting.pop(0), time.monotonic()
        print(f"\n{name}\n{text_line(WIDTHS)}", flush=True)
        rows = results.setdefault(name, [])
        for job in import_module(f"benchmarks.{name}").JOBS:
            for row in rows_of(job, bench):
                rows.append(row)
                print(text_line(row.cells()), flush=True)
        for file, users in [
            (bench.arpa, {"toolchain", "binaries", "sizes"}),
            (bench.trie, {"binaries", "sizes"}),
            (bench.binary, {"toolchain", "binaries", "sizes", "scoring", "lookups", "ensemble"}),
        ]:
            if users.isdisjoint(waiting):
                file.unlink(missing_ok=True)
        print(f"({time.monotonic() - start:.0f} s)")
        save(options, heading, results)
    outcomes = Counter(row.result.partition(":")[0] for rows in results.values() for row in rows)
    print(f"\n{', '.join(f'{count} {outcome}' for outcome, count in outcomes.items() if outcome)}")
    return int(bool(outcomes["FAILED"] or outcomes["DISAGREE"]))


if __name__ == "__main__":
    logging.getLogger("ngramdb").setLevel(logging.ERROR)
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(
            prefix="ngramdb-benchmark-", dir=arguments.temp_dir
        ) as work:
            sys.exit(main(arguments, Path(work).resolve()))
    except (NgramdbError, OSError) as error:
        sys.exit(f"Error: {error}")
