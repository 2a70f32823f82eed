"""Writes a model as an ARPA file, in the form that the strictest readers accept."""

from collections.abc import Iterator
from itertools import chain, count, islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from ngramdb.errors import OptionError, log
from ngramdb.formats.arpa.lines import COPY_BYTES, SPARE_BYTES, Decimals, format_lines
from ngramdb.models.text_model import TextModel
from ngramdb.models.words import Words
from ngramdb.runtime.arrays import to_arrow
from ngramdb.runtime.paths import temporary_folder
from ngramdb.runtime.progress import progress
from ngramdb.text import buffers
from ngramdb.text.special import OTHER_UNK, SPECIAL_WORDS, UNK

TASK_ROWS = 2**15
"""Few enough that a task's text is still in the cache when it is written."""
TASK_BYTES = 120 * TASK_ROWS

Ngrams = tuple[np.ndarray, np.ndarray]
"""Their words and their log10 probabilities."""


def arpa_spellings(words: Words, unk: str | None) -> pa.Array:
    name = SPECIAL_WORDS[UNK] if unk is None else unk
    if name.split() != [name] or "\0" in name:
        raise OptionError(f"`--unk` takes one word without spaces, not {name!r}.")
    if words.id_of(name.encode()) != UNK:
        raise OptionError(f"{name!r} is already a word of the model. Give `--unk` another name.")
    spellings = _renamed(words.spellings, UNK, name)
    if other := words.id_of(OTHER_UNK.encode()):
        names = (OTHER_UNK + "_" * length for length in count(1))
        free = next(new for new in names if new != name and words.id_of(new.encode()) == UNK)
        log.warning(
            "The word %s is written as %s, or readers would take it for <unk>.", OTHER_UNK, free
        )
        spellings = _renamed(spellings, other, free)
    return spellings


def write_arpa(model: TextModel, spellings: pa.Array, file: BinaryIO, is_sorted: bool) -> None:
    layout, (letters, ends) = model.listing, buffers.unpack(spellings)
    letters = np.pad(letters, (0, COPY_BYTES))
    room = TASK_BYTES + layout.order * (int(np.diff(ends).max()) + 1) + SPARE_BYTES

    def pieces(words: np.ndarray, log_probs: np.ndarray) -> Iterator[memoryview]:
        """The text of some n-grams. Only long words make it more than one piece."""
        has_backoffs = words.shape[1] < max(layout.order, 2)
        log_backoffs = layout.log_backoffs(words if has_backoffs else words[:0])
        numbers = [Decimals.of(np.minimum(log_probs, 0)), Decimals.of(log_backoffs)]
        while len(words):
            text = np.empty(room, np.uint8)
            rows, size = format_lines(words, *numbers, ends, letters, text)
            yield text[:size].data
            words = words[rows:]
            numbers = [Decimals(heads[rows:], tails[rows:]) for heads, tails in numbers]

    def lines(ngrams: Ngrams) -> tuple[int, Iterator[memoryview]]:
        """A task makes the first piece. Any others are made as they are written."""
        text = pieces(*ngrams)
        return len(ngrams[0]), chain(list(islice(text, 1)), text)

    counts = "".join(f"ngram {n}={count}\n" for n, count in enumerate(model.ngrams, 1))
    file.write(f"\\data\\\n{counts}".encode())
    with progress("Exporting", sum(model.ngrams)) as report:
        done = 0
        for order in range(1, layout.order + 1):
            file.write(f"\n\\{order}-grams:\n".encode())
            tasks = (_in_order_of_ids if is_sorted else _as_stored)(model, order)
            for rows, text in model.resources.map(lines, tasks, cost=lambda _: room):
                file.writelines(text)
                report(done := done + rows)
    file.write(b"\n\\end\\\n")


def _renamed(spellings: pa.Array, word: int, name: str) -> pa.Array:
    return pa.concat_arrays([spellings[:word], buffers.from_words([name]), spellings[word + 1 :]])


def _as_stored(model: TextModel, order: int) -> Iterator[Ngrams]:
    for block in model.listing.blocks(order):
        words, log_probs, _ = model.listing.ngrams(order, block)
        for at in range(0, len(words), TASK_ROWS):
            yield words[at : at + TASK_ROWS], log_probs[at : at + TASK_ROWS]


def _in_order_of_ids(model: TextModel, order: int) -> Iterator[Ngrams]:
    """IRSTLM wants them word by word in the order of the 1-grams."""
    from ngramdb.runtime import duck

    schema = pa.schema({f"w{i}": pa.uint32() for i in range(order)} | {"log_prob": pa.float32()})
    batches = (
        pa.record_batch([*map(to_arrow, words.T), to_arrow(log_probs)], schema)
        for words, log_probs in _as_stored(model, order)
    )
    limits = model.resources
    with (
        temporary_folder(limits.temp_dir) as scratch,
        duck.task_connection(scratch, limits.task_memory * 2 // 3, limits.workers) as db,
    ):
        duck.register_stream(db, "ngrams", pa.RecordBatchReader.from_batches(schema, batches))
        for batch in db.sql("FROM ngrams ORDER BY ALL").to_arrow_reader(TASK_ROWS):
            *words, log_probs = map(np.from_dlpack, batch.columns)
            yield np.stack(words, axis=1), log_probs.copy()
