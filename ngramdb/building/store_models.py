"""A store's models: adding one, opening one, and keeping the default up with the counts."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ngramdb.errors import DamagedStoreError, StoreError, log
from ngramdb.files.options import ReadOptions
from ngramdb.models.file import ModelFile
from ngramdb.runtime.paths import lasting_folder, temporary_folder
from ngramdb.runtime.resources import Resources
from ngramdb.storage.folder import StoreFolder, Transaction
from ngramdb.storage.records import DEFAULT_MODEL, ModelRecord, State, check_name

if TYPE_CHECKING:
    from ngramdb.building.builder import Builder
    from ngramdb.building.recipe import Recipe

ModelMaker = Callable[["Builder"], ModelRecord]
_unsaved: dict[tuple[str, ...], ModelFile] = {}
"""The default models of read-only stores, by those stores' folders, whose names are unique."""


def open_model(folder: StoreFolder, name: str, resources: Resources) -> ModelFile:
    """The default one is built first, if the counts have changed since or it is damaged."""
    if file := open_if_current(folder.root, folder.state, name):
        return file
    others = [record.name for record in folder.state.models_but(name)]
    if others and not folder.state.segments:
        raise StoreError(
            f"{folder.root} has no counts to build a default model from. "
            f"Choose one with `--model`: {', '.join(map(repr, others))}."
        )
    if not folder.writable:
        return _train_unsaved(folder, resources)
    with folder.write(resources) as transaction:
        # Another process may have built it while this one waited.
        return open_if_current(folder.root, folder.state, name) or train(
            transaction, name, _default_recipe(folder)
        )


def train(
    transaction: Transaction, name: str, recipe: "Recipe", reading: ReadOptions | None = None
) -> ModelFile:
    """The default model keeps a copy of the files that its recipe names, to be built again."""
    from ngramdb.building.selection import select_counts
    from ngramdb.building.trainer import copy_inputs, train_model

    root, state, scratch = transaction.root, transaction.state, transaction.scratch
    record, keeps_copies = _new_record(transaction, name), name == DEFAULT_MODEL
    copies = root / record.folder if keeps_copies else scratch
    copied, files = copy_inputs(recipe, state.rules, reading or ReadOptions(), copies)
    counts = select_counts(root, state, copied, scratch, transaction.resources)
    record = replace(record, recipe=recipe.recorded(), files=files if keeps_copies else {})
    return _commit(transaction, train_model(counts, copied, root, record))


def add_model(transaction: Transaction, name: str, write: ModelMaker) -> ModelFile:
    """A model that is not made from the counts."""
    from ngramdb.building.builder import Builder

    record, resources = _new_record(transaction, name), transaction.resources.local()
    builder = Builder(transaction.root, record, transaction.scratch, resources)
    file = _commit(transaction, write(builder))
    if name == DEFAULT_MODEL:
        log.warning("The default model no longer follows the counts, until you train it again.")
    return file


def _new_record(transaction: Transaction, name: str) -> ModelRecord:
    return ModelRecord(
        check_name("model", name),
        folder=transaction.new_folder("models"),
        counts_version=transaction.state.counts_version,
    )


def _commit(transaction: Transaction, record: ModelRecord) -> ModelFile:
    transaction.commit(models=(*transaction.state.models_but(record.name), record))
    return ModelFile(record.path(transaction.root), record)


def _is_outdated(state: State) -> bool:
    record = state.find_model(DEFAULT_MODEL)
    return not record or bool(record.recipe and record.counts_version != state.counts_version)


def open_if_current(root: Path, state: State, name: str) -> ModelFile | None:
    if name == DEFAULT_MODEL and _is_outdated(state):
        return None
    record = state.model(name)
    try:
        return ModelFile(record.path(root), record)
    except DamagedStoreError:
        if name == DEFAULT_MODEL and record.recipe:
            return None
        raise


def _default_recipe(folder: StoreFolder) -> "Recipe":
    from ngramdb.building.recipe import Recipe
    from ngramdb.building.trainer import stored_recipe

    if not (record := folder.state.find_model(DEFAULT_MODEL)):
        return Recipe(folder.state.order)
    recipe = stored_recipe(folder.root, record)
    if not _is_outdated(folder.state):
        log.warning("The default model's file is damaged. Building it again from the counts.")
    return recipe


def _train_unsaved(folder: StoreFolder, resources: Resources) -> ModelFile:
    """Its file lasts as long as the process, because a pickled model refers to that."""
    from ngramdb.building.selection import select_counts
    from ngramdb.building.trainer import train_model

    with folder.lock:
        key = tuple(folder.state.folders)
        if key not in _unsaved:
            log.warning("%s is read-only, so its default model is built for now only.", folder.root)
            recipe = _default_recipe(folder)
            with temporary_folder(resources.temp_dir) as scratch:
                counts = select_counts(folder.root, folder.state, recipe, scratch, resources)
                root = lasting_folder(resources.temp_dir)
                record = ModelRecord(
                    DEFAULT_MODEL, recipe=vars(recipe), counts_version=folder.state.counts_version
                )
                record = train_model(counts, recipe, root, record)
            _unsaved[key] = ModelFile(record.path(root), record)
        return _unsaved[key]
