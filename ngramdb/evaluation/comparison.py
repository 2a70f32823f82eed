"""Trains several models on the same counts, and measures each on the same text."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ngramdb.building.document_copies import copy_documents
from ngramdb.building.recipe import WORD_OPTIONS, Recipe
from ngramdb.building.selection import TrainingCounts, select_counts
from ngramdb.building.trainer import DEV_FILE, copy_inputs, copy_text, train_model
from ngramdb.counts import partitions
from ngramdb.errors import OptionError
from ngramdb.evaluation import plots
from ngramdb.files.corpus import Corpus
from ngramdb.files.inputs import display_name
from ngramdb.files.options import ReadOptions
from ngramdb.models.file import ModelFile
from ngramdb.models.scores import Evaluation, perplexity_of
from ngramdb.models.text_model import TextModel
from ngramdb.options import Sources
from ngramdb.runtime.open_files import discard
from ngramdb.runtime.paths import AnyPath, Paths, temporary_folder
from ngramdb.runtime.progress import progress
from ngramdb.runtime.resources import Resources
from ngramdb.smoothing.ensemble import ENSEMBLE
from ngramdb.smoothing.methods import METHODS, method_named
from ngramdb.storage.records import ModelRecord, State
from ngramdb.text.special import BOS
from ngramdb.text.vocabulary import Vocabulary

TEST_FILE = "test.txt"
MEASURES = ("perplexity", "perplexity_excluding_oov", "oov", "oov_rate", "zero_prob_tokens")


def measures(evaluation: Evaluation) -> dict[str, Any]:
    return {name: getattr(evaluation, name) for name in MEASURES}


def require_perplexity(smoothing: str) -> None:
    if not method_named(smoothing).is_normalized:
        raise OptionError(
            f"{smoothing} gives scores, not probabilities, so it has no perplexity. "
            "Choose another `--smoothing`, or judge it with `rerank`."
        )


def _plan(
    methods: Sequence[str], orders: Iterable[int], method_options: dict[str, Any], cache: bool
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
    if cache and ENSEMBLE not in methods:
        unused.add("cache")
    for name in dict.fromkeys(methods):
        require_perplexity(name)
        taken = [option for option in method_named(name).options if option in given][:1]
        unused -= set(taken)
        options = {option: method_options[option] for option in taken}
        options["cache"] = cache and name == ENSEMBLE
        recipes += [Recipe(order, name, **options) for order in sorted(set(orders))]
    if unused:
        raise OptionError(
            f"None of these methods uses `--{min(unused)}`. Leave it out, or add one that does."
        )
    return recipes


class Comparison:
    def __init__(
        self,
        state: State,
        methods: list[str],
        order: int | Iterable[int] | None,
        sources: Sources,
        **options: Any,
    ) -> None:
        given = order if isinstance(order, Iterable) else [] if order is None else [order]
        self._orders = list(map(state.check_order, given)) or list(range(1, state.order + 1))
        limits = {name: options.pop(name) for name in WORD_OPTIONS if name in options}
        self._cache = bool(options.pop("cache", False))
        self._shared = Recipe(max(self._orders), sources=sources, **limits)
        self._state, self._methods, self._options = state, methods, options

    def run(
        self,
        root: Path,
        paths: Paths,
        reading: ReadOptions,
        on_training: bool,
        plot: AnyPath | bool | None,
        resources: Resources,
    ) -> Any:
        """Only one model is on disk at a time."""
        rules, dev, rows = self._state.rules, self._options.get("dev"), []
        named = {TEST_FILE: paths} | ({} if dev is None else {DEV_FILE: dev})
        texts = {name: Corpus(files, rules, reading) for name, files in named.items()}
        inputs = [reader.path for corpus in texts.values() for reader in corpus.readers]
        destination = plots.destination(plot, inputs)
        with temporary_folder(resources.temp_dir) as scratch:
            for name, corpus in texts.items():  # each model reads them, which a pipe forbids
                if self._cache:
                    copy_documents(corpus, rules, scratch, name)
                else:
                    copy_text(corpus, rules, scratch / name)
            options = self._options | {"dev": None if dev is None else scratch / DEV_FILE}
            recipes = _plan(self._methods, self._orders, options, self._cache)
            shared, _ = copy_inputs(self._shared_by(recipes), rules, reading, scratch)
            counts = select_counts(root, self._state, shared, scratch, resources)
            if on_training and counts.tables.segment.cutoff:
                raise OptionError("Cut-off counts give no `--train-perplexity`. Leave it out.")
            with progress("Comparing", len(recipes)) as report:
                for recipe in recipes:
                    rows.append(_measured(counts, recipe, on_training))
                    report(len(rows))
        table = pa.Table.from_pylist(rows)
        name = ", ".join(Path(display_name(text.path)).name for text in texts[TEST_FILE].readers)
        return plots.delivered(table, destination, lambda: plots.plot_comparison(table, name))

    def _shared_by(self, recipes: list[Recipe]) -> Recipe:
        """The counts must serve the most demanding method."""
        if all(recipe.method.takes_cut_off for recipe in recipes):
            return replace(self._shared, smoothing=recipes[0].smoothing)
        return self._shared


def _measured(counts: TrainingCounts, recipe: Recipe, on_training: bool) -> dict[str, Any]:
    record = train_model(counts, recipe, counts.scratch, ModelRecord(recipe.smoothing))
    model = TextModel(ModelFile(record.path(counts.scratch), record), counts.resources)
    row = {"smoothing": recipe.smoothing, "order": recipe.order}
    row |= measures(model.evaluate(counts.scratch / TEST_FILE))
    if on_training:
        row["train_perplexity"] = None if recipe.cache else training_perplexity(model, counts)
    discard(model.path)
    return row


def training_perplexity(model: TextModel, counts: TrainingCounts) -> float:
    """From the counts alone: each token ends an n-gram of the model's order, or a shorter one
    that begins its sentence."""
    tables = counts.tables
    model_ids = Vocabulary(model.layout.words.spellings).find(counts.words).astype(np.uint32)

    def log10_prob(task: tuple[int, int]) -> float:
        order, partition = task
        ngrams = tables.read(order, partition)
        if order == 1:
            ngrams = ngrams.where(ngrams.word(1) != BOS)
        elif order < model.order:
            ngrams = ngrams.where(ngrams.word(1) == BOS)
        words = np.stack([model_ids.take(ngrams.word(i + 1)) for i in range(order)], axis=1)
        return float((model.layout.log_probs(words) * ngrams.counts).sum())

    def cost(task: tuple[int, int]) -> int:
        return tables.rows(*task) * partitions.row_bytes(model.order)

    numbers = range(len(tables.segment.partitions))
    tasks = [(n, i) for n in range(2, model.order + 1) for i in numbers if tables.rows(n, i)]
    total = sum(counts.resources.local().map(log10_prob, tasks or [(1, 0)], cost=cost))
    return float(perplexity_of(total, tables.segment.words + tables.segment.sentences))
