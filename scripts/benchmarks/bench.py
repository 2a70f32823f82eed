"""One corpus, and the slow steps on it that sections share. Each runs once, when first needed."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import ngramdb
from benchmarks import corpora
from benchmarks.measuring import REPEATS, Cost, Skipped, best, command, package, program, run
from benchmarks.report import Row, limit
from ngramdb.runtime.paths import CATALOG
from ngramdb.storage import catalog
from ngramdb.storage.checksums import check_folder

MEMORY, MEMORY_BYTES = "2GB", 2 * 10**9
KENLM_MEMORY = "2G"
TRIE = ["-q", "8", "-b", "8", "-a", "64", "trie"]
WARM_UP_WORDS = 1_000_000


@dataclass
class Bench:
    """The texts are plain: see `corpora.write_plain`. Without dev text, `dev` is `test`."""

    train: Path
    test: Path
    dev: Path
    order: int
    folder: Path
    appended: Path | None = None
    """The same text as two files in this folder, of which the store gets one after the other."""

    @property
    def arpa(self) -> Path:
        return self.folder / "kenlm.arpa"

    @property
    def binary(self) -> Path:
        return self.folder / "kenlm.bin"

    @property
    def trie(self) -> Path:
        return self.folder / "kenlm.trie.bin"

    @property
    def pruning(self) -> list[int]:
        return [0, 0, 1] if self.order >= 3 else [0, 1][: self.order]

    @cached_property
    def ingesting(self) -> Cost:
        if not self.appended:
            return self.ingest(self.folder / "store", self.train)
        first, last = sorted(self.appended.iterdir())
        ingesting = self.ingest(self.folder / "store", first)
        return ingesting + command("ingest", self.folder / "store", last, "--memory", MEMORY)

    @cached_property
    def training(self) -> Cost:
        _ = self.ingesting
        return self.from_counts("train", self.folder / "store", "--json")

    @property
    def store(self) -> Path:
        """With its default model. Jobs that write take a `copy_of_store`."""
        _ = self.training
        return self.folder / "store"

    @cached_property
    def words(self) -> int:
        _ = self.ingesting
        with ngramdb.open(self.folder / "store") as store:
            return sum(source["words"] for source in store.info()["sources"])

    @cached_property
    def lmplz(self) -> Cost:
        return self.run_lmplz(self.arpa)

    @cached_property
    def build_binary(self) -> Cost:
        builder, _ = program("build_binary"), self.lmplz
        return best(lambda: run(builder, "probing", self.arpa, self.binary))

    @cached_property
    def build_trie(self) -> Cost:
        _ = self.lmplz
        return self.run_build_trie(self.arpa, self.trie)

    @cached_property
    def sentences(self) -> list[list[str]]:
        """For `race`: some of the training text to warm up on, then the test text a few times."""
        warm_up = corpora.read_lines(self.train, WARM_UP_WORDS)
        return [warm_up, *[corpora.read_lines(self.test)] * REPEATS]

    def ingest(self, store: Path, *arguments: object, memory: str = MEMORY) -> Cost:
        """Into a new store."""

        def once() -> Cost:
            shutil.rmtree(store, ignore_errors=True)
            options = ["--order", self.order, "--memory", memory, "--json"]
            return command("ingest", store, *arguments, *options)

        return best(once)

    def from_counts(self, name: str, store: Path, *arguments: object) -> Cost:
        """A command on a store that has only just been counted."""

        def once() -> Cost:
            shutil.rmtree(store / "sums", ignore_errors=True)
            with ngramdb.open(store) as opened:
                for model in opened.info()["models"]:
                    opened.drop(model=model["name"])
            return command(name, store, *arguments, "--memory", MEMORY)

        return best(once)

    def run_lmplz(self, arpa: Path, *options: object) -> Cost:
        settings = ["-o", self.order, "-S", KENLM_MEMORY, "-T", f"{self.folder}/", *options]
        words = [program("lmplz"), "--discount_fallback", *settings, "--text", self.train]
        if arpa.suffix == ".gz":
            piped = ["sh", "-c", 'gzip=$1; shift; "$@" | "$gzip" > "$0"', arpa, program("gzip")]
            return best(lambda: run(*piped, *words))
        return best(lambda: run(*words, "--arpa", arpa))

    def run_build_trie(self, arpa: Path, trie: Path) -> Cost:
        builder = program("build_binary")
        return best(lambda: run(builder, "-T", f"{self.folder}/", *TRIE, arpa, trie))

    def query(self, text: Path, binary: Path | None = None) -> tuple[Cost, float]:
        """KenLM's time and perplexity."""
        query = program("query")
        if not binary:
            _ = self.build_binary
        cost = best(lambda: run(query, "-v", "summary", binary or self.binary, stdin=text))
        return cost, float(re.findall(r"Perplexity including OOVs:\s*(\S+)", cost.output)[0])

    def kenlm_model(self, binary: Path | None = None) -> Any:
        kenlm, _ = package("kenlm"), binary or self.build_binary
        try:
            return kenlm.Model(str(binary or self.binary))
        except OSError as error:
            if "KENLM_MAX_ORDER" not in str(error):
                raise
            raise Skipped(f"the kenlm package was not compiled for order {self.order}") from None

    def model(self) -> ngramdb.Model:
        with ngramdb.open(self.store) as store:
            return store.model()

    def copy_of_store(self, target: Path) -> Path:
        return copy_store(self.store, target)

    def test_ngrams(self, n: int, count: int) -> list[list[str]]:
        """From within the test text's sentences, which are gone through again if they are few."""
        found: list[list[str]] = []
        for tokens in map(str.split, self.sentences[1]):
            found += [tokens[i : i + n] for i in range(len(tokens) - n + 1)]
            if len(found) >= count:
                break
        if not found:
            raise Skipped(f"the test text has no sentence of {n} words")
        return (found * (count // len(found) + 1))[:count]


Job = Callable[[Bench, Path], Iterator[Row]]
"""Takes a folder that is deleted when it ends. Its docstring names it if it cannot run."""


def copy_store(store: Path, target: Path) -> Path:
    """Tables and models never change, so the copy shares them."""

    def link_or_copy(source: str, copy: str) -> object:
        return (os.link if source.endswith((".parquet", ".ngram")) else shutil.copy)(source, copy)

    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(store, target, copy_function=link_or_copy)
    for path in (store, target):  # a new link has them checked again, which no job should pay for
        for folder, files in catalog.read(path / CATALOG).folders.items():
            check_folder(path / folder, files)
    return target


def perplexity(store: Path, text: Path, model: str = "default") -> float:
    with ngramdb.open(store) as opened:
        return opened.model(model).evaluate(text).perplexity


def within_memory(job: str, cost: Cost, most: int = MEMORY_BYTES) -> Row:
    """`--memory` bounds a process apart from the files that it maps."""
    if cost.anonymous is None:
        return Row(job, problem="skipped: this system does not tell anonymous memory")
    return Row(f"{job}: anonymous memory", cost.anonymous, target=limit(most), unit="B")
