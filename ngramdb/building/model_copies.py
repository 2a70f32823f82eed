"""Gives a model the suffixes of its n-grams, which some tools prune and KenLM needs.

The contexts are added too, which cut-off counts may lack. Each gets the probability that backing
off gave it, so no score changes.
"""

import numpy as np

from ngramdb.building.assembly import LOG_PROB, Assembly, as_cells
from ngramdb.building.builder import Batch, Builder, block_memory
from ngramdb.models.interface import ABSENT, BackoffModel
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import ModelRecord


def lacks_suffixes(model: BackoffModel, resources: Resources) -> bool:
    def lacks(task: tuple[int, int]) -> bool:
        return bool((model.slots(model.ngrams(*task).words[:, 1:]) == ABSENT).any())

    return any(resources.map(lacks, _blocks(model, 3), "Checking", block_memory))


def copy_model(
    model: BackoffModel, builder: Builder, is_kept: np.ndarray | None = None
) -> ModelRecord:
    """With every suffix and context. `is_kept` says by id which words the copy may have."""

    def cells(words: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
        return as_cells(words.T, log_probs, model.log_backoffs(words))

    def kept(order: int, block: int) -> tuple[np.ndarray, np.ndarray]:
        words, log_probs, _ = model.ngrams(order, block)
        rows = slice(None) if is_kept is None else is_kept.take(words).all(axis=1)
        return words[rows], log_probs[rows]

    def stash(task: tuple[int, int]) -> list[Batch]:
        (words, log_probs), batches = kept(*task), []
        while len(words):
            listed = cells(words, log_probs)
            listed[:LOG_PROB] = ids.take(listed[:LOG_PROB])
            batches += assembly.stash(listed)
            shorter = words[:, 1:], words[:, :-1]
            words = np.unique(np.vstack([w[model.slots(w) == ABSENT] for w in shorter]), axis=0)
            log_probs = model.log_probs(words)
        return batches

    assembly = Assembly(builder, model.order)
    ids = assembly.add_words("The model", model.words.spellings, cells(*kept(1, 0)))
    for batches in assembly.resources.map(stash, _blocks(model, 2), "Copying", block_memory):
        assembly.batches += batches
    return assembly.write()


def _blocks(model: BackoffModel, least_order: int) -> list[tuple[int, int]]:
    orders = range(least_order, model.order + 1)
    return [(order, block) for order in orders for block in model.blocks(order)]
