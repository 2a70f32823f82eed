"""Training models, and opening them."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ngramdb.api.base import StoreBase
from ngramdb.errors import DamagedStoreError, StoreError, log
from ngramdb.files.options import ReadKeywords, ReadOptions
from ngramdb.runtime.paths import SCRATCH_PREFIX
from ngramdb.runtime.resources import ResourceOptions, Resources
from ngramdb.storage.folder import Transaction
from ngramdb.storage.records import DEFAULT_MODEL, ModelRecord, State, check_name, listed

if TYPE_CHECKING:
    from ngramdb.building.recipe import Recipe
    from ngramdb.models.model import Model
    from ngramdb.runtime.paths import AnyPath

_unsaved_models: dict[tuple[str, ...], Model] = {}
"""The default models of read-only stores, by those stores' folders, whose names are unique."""


class Modelling(StoreBase):
    def train(
        self,
        name: str = DEFAULT_MODEL,
        *,
        order: int | None = None,
        smoothing: str = "modified-kneser-ney",
        k: float | None = None,
        discount: float | None = None,
        lambdas: Sequence[float] | None = None,
        dev: AnyPath | Iterable[AnyPath] | None = None,
        min_count: int | None = None,
        max_vocab: int | None = None,
        vocab: AnyPath | None = None,
        prune: Sequence[int] | None = None,
        source: str | Iterable[str] | None = None,
        reading: ReadKeywords | None = None,
        **resources: Unpack[ResourceOptions],
    ) -> Model:
        """Build a model from the counts. It replaces any of the same name.

        `reading` has the options for reading `dev`, such as its `field` and `encoding`.
        """
        from ngramdb.building.recipe import Recipe
        from ngramdb.files.inputs import expand

        recipe = Recipe(
            order=self._state.check_order(self.order if order is None else order),
            smoothing=smoothing,
            k=k,
            discount=discount,
            lambdas=lambdas,
            dev=None if dev is None else [str(path) for path in expand(dev)],
            min_count=min_count,
            max_vocab=max_vocab,
            vocab=None if vocab is None else os.fspath(vocab),
            prune=prune,
            sources=listed(source) or None,
        )
        check_name("model", name)
        with self._write(**resources) as (transaction, chosen):
            return self._train(transaction, name, recipe, chosen, reading)

    def model(self, name: str = DEFAULT_MODEL) -> Model:
        """Open a model. The default one is built first, if the counts have changed since."""
        if model := self._open_if_current(name):
            return model
        others = [record.name for record in self._state.models if record.name != name]
        if others and not self._state.segments:
            raise StoreError(
                f"{self.path} has no counts to build a default model from. "
                f"Choose one with `--model`: {', '.join(map(repr, others))}."
            )
        if not self._folder.writable:
            return self._train_unsaved()
        with self._write() as (transaction, resources):
            # Another process may have built it while this one waited.
            if model := self._open_if_current(name):
                return model
            return self._train(transaction, name, self._default_recipe(), resources)

    def _open_if_current(self, name: str) -> Model | None:
        from ngramdb.models.model import Model

        if name == DEFAULT_MODEL and _is_outdated(self._state):
            return None
        record = self._state.model(name)
        try:
            return Model(self.path, record, self._resources)
        except DamagedStoreError:
            if name == DEFAULT_MODEL and record.recipe is not None:
                return None
            raise

    def _default_recipe(self) -> Recipe:
        from ngramdb.building.recipe import Recipe
        from ngramdb.building.trainer import stored_recipe

        record = self._state.find_model(DEFAULT_MODEL)
        if record and not _is_outdated(self._state):
            log.warning("The default model's file is damaged. Building it again from the counts.")
        return stored_recipe(self.path, record) if record else Recipe(self.order)

    def _train(
        self,
        transaction: Transaction,
        name: str,
        recipe: Recipe,
        resources: Resources,
        reading: ReadKeywords | None = None,
    ) -> Model:
        from ngramdb.building.selection import select_counts
        from ngramdb.building.trainer import copy_inputs, train_model

        state, folder = transaction.state, transaction.new_folder("models")
        is_rebuilt = name == DEFAULT_MODEL
        copies = self.path / folder if is_rebuilt else transaction.scratch
        copied, files = copy_inputs(recipe, self.tokenizer, ReadOptions(**reading or {}), copies)
        counts = select_counts(self.path, state, copied, transaction.scratch, resources)
        record = train_model(counts, copied, state, name, self.path, folder)
        files = record.files | (files if is_rebuilt else {})
        return self._commit_model(transaction, replace(record, recipe=asdict(recipe), files=files))

    def _commit_model(self, transaction: Transaction, record: ModelRecord) -> Model:
        from ngramdb.models.model import Model

        others = (model for model in transaction.state.models if model.name != record.name)
        transaction.commit(models=(*others, record))
        return Model(self.path, record, self._resources)

    def _train_unsaved(self) -> Model:
        """Its file lasts as long as the process, because a pickled model refers to that."""
        from multiprocessing.util import Finalize  # unlike atexit, it runs in workers too

        from ngramdb.building.selection import select_counts
        from ngramdb.building.trainer import train_model
        from ngramdb.models.model import Model

        with self._lock:
            state = self._state
            key = tuple(state.folders)
            if key not in _unsaved_models:
                log.warning(
                    "%s is read-only, so its default model is built for now only.", self.path
                )
                recipe = self._default_recipe()
                with self._scratch() as (scratch, resources):
                    counts = select_counts(self.path, state, recipe, scratch, resources)
                    folder = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=scratch.parent))
                    Finalize(None, shutil.rmtree, (folder, True), exitpriority=0)
                    record = train_model(counts, recipe, state, DEFAULT_MODEL, folder, ".")
                _unsaved_models[key] = Model(folder, record, resources)
            return _unsaved_models[key]


def _is_outdated(state: State) -> bool:
    record = state.find_model(DEFAULT_MODEL)
    if record is None:
        return True
    return record.recipe is not None and record.counts_version != state.counts_version
