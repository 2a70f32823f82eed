"""Turns a KenLM trie into a model of our own."""

from typing import NoReturn

from ngramdb.building.assembly import Assembly, as_cells
from ngramdb.building.builder import Batch, Builder, block_memory
from ngramdb.errors import DamagedModelError, OptionError
from ngramdb.models.kenlm.model import KenlmModel
from ngramdb.storage.records import ModelRecord

TASK_ROWS = 2**18
ANY_LINE = 1


def import_trie(model: KenlmModel, name: str, builder: Builder) -> ModelRecord:
    def reject(line: int) -> NoReturn:
        raise DamagedModelError(f"{name} is damaged: it has an n-gram twice. Get a fresh copy.")

    def stash(task: tuple[int, int, int]) -> list[Batch]:
        words, log_probs, log_backoffs = model.trie_rows(*task)
        return assembly.stash(as_cells(ids.take(words), log_probs, log_backoffs, ANY_LINE))

    if not model.geometry.is_trie:
        raise OptionError(
            f"{name} is a KenLM probing file, which keeps only hashes, so its n-grams cannot be "
            "listed. Score with it as it is; to import, mix or export, get its ARPA file or a trie."
        )
    assembly = Assembly(builder, model.order, reject)
    unigrams = as_cells(*model.trie_rows(1, 0, len(model.our_ids)), ANY_LINE)
    ids = assembly.add_words(name, model.words.spellings, unigrams)
    tasks = [
        (order, first, min(first + TASK_ROWS, count))
        for order, count in enumerate(model.geometry.counts[1:], start=2)
        for first in range(0, count, TASK_ROWS)
    ]
    for batches in assembly.resources.map(stash, tasks, "Reading", block_memory):
        assembly.batches += batches
    return assembly.write()
