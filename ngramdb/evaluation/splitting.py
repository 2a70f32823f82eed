"""Deals the lines of a text into files by a seeded hash, so that equal lines stay together."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from ngramdb.errors import InputError, OptionError
from ngramdb.storage.outputs import check_output
from ngramdb.text import rules
from ngramdb.text.corpus import Corpus
from ngramdb.text.files import AnyPath, open_output
from ngramdb.text.options import ReadKeywords, ReadOptions
from ngramdb.text.tokenizers import Tokenizer

PARTS = ("train", "dev", "test")
SAMPLE_LINES = 100_000
"""Folds are balanced on this many of the first lines."""

log = logging.getLogger("ngramdb")


class _Lines(NamedTuple):
    texts: list[bytes]
    places: np.ndarray
    """From 0 to 1, by each line's hash."""


def split(
    paths: AnyPath | Iterable[AnyPath],
    output: AnyPath,
    *,
    dev: float = 0.1,
    test: float = 0.1,
    seed: int = 0,
    split_sentences: bool = False,
    **reading: Unpack[ReadKeywords],
) -> pa.Table:
    """Write `train.txt`, `dev.txt` and `test.txt` into a folder. A row for each file."""
    if not (dev >= 0 and test >= 0 and dev + test < 1):
        raise OptionError(
            "--dev and --test are shares of the text, such as 0.1: each 0 or more, and together "
            f"below 1. They are {dev:g} and {test:g}."
        )
    # No word is counted here, so text without spaces is as good as any.
    rules_of_text = Tokenizer("chars", split_sentences=split_sentences)
    corpus = Corpus(paths, rules_of_text, ReadOptions(**reading))
    files = [Path(output).expanduser() / f"{part}.txt" for part in PARTS]
    for file in files:
        check_output(file, [reader.path for reader in corpus.readers])
    try:
        files[0].parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OptionError(
            f"Cannot make the folder {output}: {error.strerror}. Give --output another."
        ) from None
    lines = _placed_lines(corpus, seed, split_sentences)
    sizes = _deal(lines, [1 - dev - test, 1 - test], files, b"\n")
    for file, share, size in zip(files, (1, dev, test), sizes, strict=True):
        if share and not size:
            log.warning("%s got no lines. Use more text, or another share or --seed.", file)
    return pa.table({"part": PARTS, "path": list(map(str, files)), "lines": sizes})


def write_folds(corpus: Corpus, files: list[Path], seed: int, split_sentences: bool) -> None:
    """Give each file about as many distinct lines, and none of them nothing."""
    lines = _placed_lines(corpus, seed, split_sentences)
    head: list[_Lines] = []
    places = np.empty(0)
    while len(places) < max(SAMPLE_LINES, len(files)) and (batch := next(lines, None)):
        head.append(batch)
        places = np.union1d(places, batch.places)
    if len(places) < len(files):
        raise InputError(
            f"The text has {len(places)} distinct line(s), too few for {len(files)} folds. "
            "Use more text, or lower --folds."
        )
    bounds = places[np.arange(1, len(files)) * len(places) // len(files)]
    _deal(chain(head, lines), bounds.tolist(), files, b"\n\n" if split_sentences else b"\n")


def _placed_lines(corpus: Corpus, seed: int, split_sentences: bool) -> Iterator[_Lines]:
    """Letter case, spacing and markers do not count, as a tokenizer may make such lines equal."""
    folding, seed = Tokenizer(lowercase=True), seed % 2**64
    sizes = [0] * len(corpus.readers)
    for file, block in corpus.blocks("Splitting"):
        if split_sentences:
            block = rules.split_sentences(block.decode()).encode()
        letters = folding.normalize_block(block)[0].replace(b"<s>", b"").replace(b"</s>", b"")
        keys = letters.translate(None, b" \t\0").split(b"\n")
        hashes = np.array([xxh3_64_intdigest(key, seed) for key in keys if key], np.uint64)
        sizes[file] += len(hashes)
        yield _Lines(list(compress(block.split(b"\n"), keys)), (hashes >> 11) / 2**53)
    corpus.require_text(sizes)


def _deal(
    lines: Iterable[_Lines], bounds: Sequence[float], files: list[Path], end: bytes
) -> list[int]:
    sizes = [0] * len(files)
    with ExitStack() as stack:
        outputs = [stack.enter_context(open_output(file)) for file in files]
        for texts, places in lines:
            parts = np.searchsorted(bounds, places, side="right")
            for part, output in enumerate(outputs):
                chosen = list(compress(texts, (parts == part).tolist()))
                output.write(end.join([*chosen, b""]))
                sizes[part] += len(chosen)
    return sizes
