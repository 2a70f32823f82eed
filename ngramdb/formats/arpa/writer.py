"""Writes a model as an ARPA file, in the form that the strictest readers accept."""

from functools import partial
from typing import BinaryIO

import numpy as np

from ngramdb.errors import OptionError
from ngramdb.formats.arpa.lines import COPY_BYTES, format_lines
from ngramdb.models.interface import BackoffModel
from ngramdb.models.text_model import TextModel
from ngramdb.models.words import Words
from ngramdb.runtime.progress import progress
from ngramdb.text import buffers
from ngramdb.text.special import SPECIAL_WORDS, UNK

TASK_ROWS = 2**15
"""Few enough that a task's text is still in the cache when it is written."""
TASK_BYTES = 256 * TASK_ROWS


class Spelling:
    """A model's words as they are to be written."""

    def __init__(self, words: Words, unk: str | None) -> None:
        name = SPECIAL_WORDS[UNK] if unk is None else unk
        if name.split() != [name] or "\0" in name:
            raise OptionError(f"`--unk` takes one word without spaces, not {name!r}.")
        if words.id_of(name.encode()) != UNK:
            raise OptionError(
                f"{name!r} is already a word of the model. Give `--unk` another name."
            )
        letters, ends = buffers.unpack(words.spellings)
        content = name.encode() + letters[ends[1] : ends[-1]].tobytes()
        self.letters = np.frombuffer(content + bytes(COPY_BYTES), np.uint8)
        self.ends = ends + (len(content) - ends[-1])
        self.ends[0] = 0

    def word_list(self) -> np.ndarray:
        return np.insert(self.letters[:-COPY_BYTES], self.ends[1:], ord("\n"))


def write_arpa(model: TextModel, spelling: Spelling, file: BinaryIO) -> None:
    layout = model.as_backoff("exported as ARPA")
    counts = "".join(f"ngram {n}={count}\n" for n, count in enumerate(model.ngrams, 1))
    file.write(f"\\data\\\n{counts}".encode())
    work, done = partial(_lines, layout, spelling), 0
    with progress("Exporting", sum(model.ngrams)) as report:
        for order in range(1, layout.order + 1):
            file.write(f"\n\\{order}-grams:\n".encode())
            tasks = (
                (block.words[at : at + TASK_ROWS], block.log_probs[at : at + TASK_ROWS])
                for block in map(partial(layout.ngrams, order), layout.blocks(order))
                for at in range(0, len(block.words), TASK_ROWS)
            )
            for lines, text in model.resources.map(work, tasks, cost=lambda _: TASK_BYTES):
                file.write(text.data)
                done += lines
                report(done)
    file.write(b"\n\\end\\\n")


def _lines(
    layout: BackoffModel, spelling: Spelling, ngrams: tuple[np.ndarray, np.ndarray]
) -> tuple[int, np.ndarray]:
    words, log_probs = ngrams
    has_backoffs = words.shape[1] < max(layout.order, 2)
    log_backoffs = layout.log_backoffs(words if has_backoffs else words[:0])
    return len(words), format_lines(words, log_probs, log_backoffs, spelling.ends, spelling.letters)
