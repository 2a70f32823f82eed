"""Trains several models on the same counts, and measures each on the same text."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ngramdb.building.estimation import block_partitions
from ngramdb.building.recipe import Recipe
from ngramdb.building.selection import TrainingCounts
from ngramdb.building.trainer import train_model
from ngramdb.counts import partitions
from ngramdb.errors import OptionError
from ngramdb.models.index import INDEX_FILE
from ngramdb.models.model import Model
from ngramdb.models.rows import log_probs_of
from ngramdb.models.scores import Evaluation, perplexity_of
from ngramdb.runtime.progress import progress
from ngramdb.smoothing.methods import METHODS, method_named
from ngramdb.storage.records import State
from ngramdb.text.special import BOS
from ngramdb.text.vocabulary import Vocabulary

MEASURES = ("perplexity", "perplexity_excluding_oov", "oov", "oov_rate", "zero_prob_tokens")


def measures(evaluation: Evaluation) -> dict[str, Any]:
    return {name: getattr(evaluation, name) for name in MEASURES}


def require_perplexity(smoothing: str) -> None:
    if not method_named(smoothing).is_normalized:
        raise OptionError(
            f"{smoothing} gives scores, not probabilities, so it has no perplexity. "
            "Choose another `--smoothing`, or judge it with `rerank`."
        )


def plan(
    methods: Sequence[str], orders: Iterable[int], method_options: dict[str, Any]
) -> list[Recipe]:
    """Each option goes to the methods that take it, and `dev` tunes what was not given."""
    given = [option for option, value in method_options.items() if value is not None]
    methods = methods or [
        name
        for name, method in METHODS.items()
        if method.is_normalized
        and ("lambdas" not in method.options or set(method.options) & set(given))
    ]
    recipes, unused = [], set(given)
    for name in dict.fromkeys(methods):
        require_perplexity(name)
        taken = [option for option in method_named(name).options if option in given][:1]
        unused -= set(taken)
        options = {option: method_options[option] for option in taken}
        recipes += [Recipe(order, name, **options) for order in sorted(set(orders))]
    if unused:
        raise OptionError(
            f"None of these methods uses `--{min(unused)}`. Leave it out, or add one that does."
        )
    return recipes


def compare(
    counts: TrainingCounts, state: State, recipes: list[Recipe], test: Path, on_training: bool
) -> pa.Table:
    """Only one model is on disk at a time."""

    def measured(recipe: Recipe) -> dict[str, Any]:
        record = train_model(counts, recipe, state, recipe.smoothing, counts.scratch, ".")
        model = Model(counts.scratch, record, counts.resources)
        row = {"smoothing": recipe.smoothing, "order": recipe.order}
        row |= measures(model.evaluate(test))
        if on_training:
            row["train_perplexity"] = training_perplexity(model, counts)
        (counts.scratch / INDEX_FILE).unlink()
        return row

    rows = []
    with progress("Comparing", len(recipes)) as report:
        for recipe in recipes:
            rows.append(measured(recipe))
            report(len(rows))
    return pa.Table.from_pylist(rows)


def training_perplexity(model: Model, counts: TrainingCounts) -> float:
    """From the counts alone: each token ends an n-gram of the model's order, or a shorter one
    that begins its sentence."""
    tables = counts.tables
    model_ids = Vocabulary(model.index.words).find(counts.words).astype(np.uint32)

    def log10_prob(task: tuple[int, int]) -> float:
        order, partition = task
        ngrams = tables.read(order, partition)
        if order == 1:
            ngrams = ngrams.where(ngrams.word(1) != BOS)
        elif order < model.order:
            ngrams = ngrams.where(ngrams.word(1) == BOS)
        words = np.stack([model_ids.take(ngrams.word(i + 1)) for i in range(order)], axis=1)
        return float((log_probs_of(model.index, words) * ngrams.counts).sum())

    def cost(task: tuple[int, int]) -> int:
        return tables.rows(*task) * partitions.row_bytes(model.order)

    tasks = [(n, i) for n in range(2, model.order + 1) for i in block_partitions(tables, n)]
    total = sum(counts.resources.local().map(log10_prob, tasks or [(1, 0)], cost=cost))
    return float(perplexity_of(total, tables.segment.words + tables.segment.sentences))
