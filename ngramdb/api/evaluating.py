"""Comparing and explaining models, and describing the counts behind them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Unpack

from ngramdb.api.querying import Querying
from ngramdb.errors import OptionError, StoreError, log
from ngramdb.files.options import ReadOptions
from ngramdb.runtime.resources import ResourceOptions
from ngramdb.storage.records import DEFAULT_MODEL, listed

if TYPE_CHECKING:
    import pyarrow as pa

    from ngramdb.runtime.paths import AnyPath


class Evaluating(Querying):
    def compare(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        smoothing: str | Iterable[str] | None = None,
        order: int | Iterable[int] | None = None,
        k: float | None = None,
        discount: float | None = None,
        lambdas: Sequence[float] | None = None,
        dev: AnyPath | Iterable[AnyPath] | None = None,
        min_count: int | None = None,
        max_vocab: int | None = None,
        vocab: AnyPath | None = None,
        source: str | Iterable[str] | None = None,
        train_perplexity: bool = False,
        plot: AnyPath | None = None,
        field: str | None = None,
        encoding: str = "utf-8",
        format: str | None = None,
        skip_bad_records: bool = False,
        **resources: Unpack[ResourceOptions],
    ) -> pa.Table:
        """The perplexity of a text for each method and order, all with one vocabulary.

        By default, every order and every method that has a perplexity. No model is kept.
        """
        from ngramdb.building.recipe import Recipe
        from ngramdb.building.selection import select_counts
        from ngramdb.building.trainer import DEV_FILE, copy_text
        from ngramdb.evaluation import comparison, plots
        from ngramdb.files.corpus import Corpus
        from ngramdb.files.inputs import display_name

        state, reading = self._state, ReadOptions(field, encoding, skip_bad_records, format)
        given = order if isinstance(order, Iterable) else [] if order is None else [order]
        orders = list(given) or list(range(1, self.order + 1))
        shared = Recipe(
            max(map(state.check_order, orders)),
            min_count=min_count,
            max_vocab=max_vocab,
            vocab=None if vocab is None else os.fspath(vocab),
            sources=listed(source) or None,
        )
        texts = {
            name: Corpus(files, self.tokenizer, reading)
            for name, files in (("test.txt", paths), (DEV_FILE, dev))
            if files is not None
        }
        inputs = [reader.path for corpus in texts.values() for reader in corpus.readers]
        plot_file = None if plot is None else plots.plot_path(plot, inputs)
        with self._scratch(**resources) as (scratch, chosen):
            options = {
                "k": k,
                "discount": discount,
                "lambdas": lambdas,
                "dev": None if dev is None else [str(scratch / DEV_FILE)],
            }
            recipes = comparison.plan(listed(smoothing), orders, options)
            for name, corpus in texts.items():  # each model reads them, which a pipe forbids
                copy_text(corpus, self.tokenizer, scratch / name)
            counts = select_counts(self.path, state, shared, scratch, chosen)
            test = scratch / "test.txt"
            table = comparison.compare(counts, state, recipes, test, train_perplexity)
        if plot_file:
            names = (display_name(reader.path) for reader in texts["test.txt"].readers)
            plots.plot_comparison(table, ", ".join(map(os.path.basename, names)), plot_file)
        return table

    def heldout(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        order: int | None = None,
        max_count: int = 9,
        source: str | Iterable[str] | None = None,
        field: str | None = None,
        encoding: str = "utf-8",
        format: str | None = None,
        skip_bad_records: bool = False,
        **resources: Unpack[ResourceOptions],
    ) -> pa.Table:
        """The mean count in a held-out text of the n-grams that the store has seen 0, 1, 2 … times.

        The order is 2 by default.
        """
        from ngramdb.building.dev_lookup import dev_counts
        from ngramdb.building.recipe import Recipe
        from ngramdb.building.selection import select_counts
        from ngramdb.evaluation.frequencies import heldout_table, spectrum
        from ngramdb.files.corpus import Corpus

        order = self._state.check_order(min(2, self.order) if order is None else order)
        if max_count < 0:
            raise OptionError(f"`--max-count` must be 0 or more, not {max_count}.")
        recipe = Recipe(order, sources=listed(source) or None)
        if any(segment.cutoff for segment in self._state.segments_of(recipe.sources)):
            raise StoreError(
                "The held-out table is about rare n-grams, which the imported counts lack. "
                "Choose a `--source` that has full counts."
            )
        reading = ReadOptions(field, encoding, skip_bad_records, format)
        corpus = Corpus(paths, self.tokenizer, reading)
        with self._scratch(**resources) as (scratch, chosen):
            counts = select_counts(self.path, self._state, recipe, scratch, chosen)
            with dev_counts(counts, corpus, self.tokenizer, order, adjusted=False) as found:
                return heldout_table(spectrum(counts, order), found, max_count)

    def stats(
        self,
        *,
        source: str | Iterable[str] | None = None,
        plot: AnyPath | None = None,
        **resources: Unpack[ResourceOptions],
    ) -> pa.Table:
        """Types, tokens, singletons and sparsity for each order. `plot` draws rank and count."""
        from ngramdb.building.recipe import Recipe
        from ngramdb.building.selection import select_counts
        from ngramdb.evaluation import frequencies, plots

        plot_file = None if plot is None else plots.plot_path(plot)
        # No model is made; this method is named because it accepts cut-off counts.
        recipe = Recipe(self.order, "stupid-backoff", sources=listed(source) or None)
        if any(segment.cutoff for segment in self._state.segments_of(recipe.sources)):
            log.warning("The imported counts lack their rare n-grams, and so do these figures.")
        with self._scratch(**resources) as (scratch, chosen):
            counts = select_counts(self.path, self._state, recipe, scratch, chosen)
            spectra = [frequencies.spectrum(counts, n) for n in range(1, self.order + 1)]
            if plot_file:
                plots.plot_ranks(spectra, frequencies.landmarks(counts), self.path.name, plot_file)
            return frequencies.statistics(counts, spectra)

    def rerank(
        self,
        path: AnyPath,
        *,
        model: str = DEFAULT_MODEL,
        field: str | None = None,
        encoding: str = "utf-8",
        skip_bad_records: bool = False,
    ) -> pa.Table:
        """The best of the `candidates` in each object of a JSON Lines file.

        `correct` is null for an item without an `answer`; its mean is the accuracy.
        """
        from ngramdb.evaluation.candidates import rerank
        from ngramdb.files.inputs import expand

        file, *others = expand(path)
        if others:
            raise OptionError(f"{path} is {len(others) + 1} files. Name one JSON Lines file.")
        return rerank(self.model(model), file, ReadOptions(field, encoding, skip_bad_records))

    def explain(
        self, word: str, context: str | Sequence[str] = "", *, model: str = DEFAULT_MODEL
    ) -> pa.Table:
        """A row for each backoff step, shortest context first. The last has the model's `prob`."""
        from ngramdb.evaluation.explanation import Lookups, explain

        opened = self.model(model)
        source = (opened.record.recipe or {}).get("sources")
        lookups = Lookups(partial(self.backoff, source=source), partial(self.sql, source=source))
        return explain(opened, word, context, self._state, lookups)
