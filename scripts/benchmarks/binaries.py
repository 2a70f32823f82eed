"""Reading and writing KenLM's binary files."""

from collections.abc import Iterator
from pathlib import Path

import ngramdb
from benchmarks.bench import MEMORY, Bench, within_memory
from benchmarks.measuring import best, command, package, program, python, race, run
from benchmarks.report import Row, equal, faster, within
from benchmarks.scoring import each

TURNS = 6
TRIE = ["-q", "8", "-b", "8", "-a", "64", "trie"]
ONE_SENTENCE = "import sys, {0}; {0}.{1}(sys.argv[1]).score(sys.argv[2])"


def reading(bench: Bench, folder: Path) -> Iterator[Row]:
    """Score with KenLM's probing file"""
    peer, model = bench.kenlm_model(), ngramdb.load(bench.binary)
    sides = model.score_many, each(model.score), each(peer.score)
    many, single, theirs = race(bench.sentences, *sides)
    yield Row("score_many on KenLM's probing file", many, "kenlm score loop", theirs, faster(3))
    yield Row("model.score on that file", single, "kenlm score loop", theirs)
    found, expected = model.evaluate(bench.test).perplexity, bench.query(bench.test)[1]
    yield Row("Test perplexity from that file", found, "query", expected, equal(), "")


def opening(bench: Bench, folder: Path) -> Iterator[Row]:
    """Open KenLM's probing file"""
    bench.kenlm_model()
    path, sentence = str(bench.binary), bench.sentences[1][0]
    ours, theirs = race(
        range(TURNS),
        lambda _: ngramdb.load(path).score(sentence),
        lambda _: package("kenlm").Model(path).score(sentence),
    )
    yield Row("Open that file and score a sentence", ours, "kenlm", theirs, faster(1))
    ours, theirs = (
        best(lambda: python(ONE_SENTENCE.format(*names), path, sentence))  # noqa: B023
        for names in [("ngramdb", "load"), ("kenlm", "Model")]
    )
    yield Row("The same in a new process, with the imports", ours, "kenlm", theirs)


def probing(bench: Bench, folder: Path) -> Iterator[Row]:
    """Text to a probing file"""
    theirs, path = bench.lmplz + bench.build_binary, folder / "ours.bin"
    exporting = best(lambda: command("export", bench.store, path, "--memory", MEMORY))
    ours = bench.ingesting + bench.training + exporting
    yield Row("Text to a probing file", ours, "lmplz + build_binary", theirs, faster(3))
    yield within_memory("export of a probing file", exporting)
    found, expected = (bench.query(bench.test, file)[1] for file in (path, bench.binary))
    yield Row("query's perplexity from our file", found, "from KenLM's", expected, equal(), "")


def trie(bench: Bench, folder: Path) -> Iterator[Row]:
    """Text to an 8-bit trie"""
    files = our_file, their_file = folder / "ours.bin", folder / "theirs.bin"
    builder = [program("build_binary"), "-T", f"{folder}/", *TRIE, bench.arpa, their_file]
    theirs = bench.lmplz + best(lambda: run(*builder))
    options = ["--compact", "--memory", MEMORY]
    exporting = best(lambda: command("export", bench.store, our_file, *options))
    ours = bench.ingesting + bench.training + exporting
    yield Row("Text to an 8-bit trie", ours, "lmplz + build_binary", theirs, faster(3))
    yield within_memory("export of a trie", exporting)
    sizes = [file.stat().st_size for file in files]
    yield Row("Size of the trie", sizes[0], "build_binary", sizes[1], within(1.02), "B")
    exact = bench.query(bench.test)[1]
    errors = [100 * abs(bench.query(bench.test, file)[1] / exact - 1) for file in files]
    job = "Its distance from the exact perplexity, in %"
    yield Row(job, errors[0], "build_binary's + 0.1", errors[1] + 0.1, within(1), "")
    model, peer = ngramdb.load(their_file), bench.kenlm_model(their_file)
    many, theirs = race(bench.sentences, model.score_many, each(peer.score))
    yield Row("score_many on KenLM's trie", many, "kenlm score loop", theirs, faster(2))


JOBS = [reading, opening, probing, trie]
