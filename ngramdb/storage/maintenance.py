"""Describing and verifying a store, and dropping its parts."""

import errno
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ngramdb.errors import OptionError, StoreError, log
from ngramdb.runtime.resources import Resources
from ngramdb.storage.checksums import problem_with
from ngramdb.storage.folder import StoreFolder, Transaction, room_to_commit
from ngramdb.storage.records import DEFAULT_MODEL, ModelRecord, Segment, State, size_of


@dataclass(frozen=True)
class DropSummary:
    kind: str
    """`source` or `model`."""
    name: str
    bytes: int
    """Freed once no reader needs them."""


@dataclass(frozen=True)
class Damage:
    file: Path
    problem: str
    """`missing`, `truncated`, `altered` or `unreadable`."""
    kind: str
    """Whether it belongs to a `source` or a `model`."""
    name: str


def describe(state: State) -> dict[str, Any]:
    rules = {
        name: value
        for name, value in asdict(state.rules).items()
        if name not in ("definition", "revision")
    }
    return {
        "order": state.order,
        "tokenizer": rules.pop("name"),
        **rules,
        "keep_text": state.keep_text,
        **_text_size(state.segments_of(None)),
        "sources": [_describe_source(name, state.segments_of(name)) for name in state.sources],
        "models": [_describe_model(record) for record in state.models],
    }


def verify(root: Path, state: State, resources: Resources) -> list[Damage]:
    owners = {segment.folder: ("source", segment.source) for segment in state.segments}
    owners |= {model.folder: ("model", model.name) for model in state.models}

    def damage(file: tuple[str, str]) -> Damage | None:
        folder, name = file
        problem = problem_with(root / folder / name, folders[folder][name])
        return Damage(root / folder / name, problem, *owners[folder]) if problem else None

    folders = state.folders
    files = [(folder, name) for folder in folders for name in folders[folder]]
    return list(filter(None, resources.local().map(damage, files, "Verifying")))


def drop(
    folder: StoreFolder, resources: Resources, source: str | None, model: str | None
) -> DropSummary:
    if (source is None) == (model is None):
        raise OptionError("Give one of `--source` and `--model`.")
    with folder.write(resources, is_removal=True) as transaction:
        if source is not None:
            return _drop_source(folder, transaction, source)
        return _drop_model(folder, transaction, str(model))


def _drop_source(folder: StoreFolder, transaction: Transaction, name: str) -> DropSummary:
    state = transaction.state
    dropped = state.segments_of(name)
    _commit_removal(
        folder,
        transaction,
        dropped,
        segments=tuple(segment for segment in state.segments if segment.source != name),
        inputs=tuple(entry for entry in state.inputs if entry.source != name),
        models=_models_without_source(state, name),
        counts_version=state.counts_version + 1,
    )
    return DropSummary("source", name, size_of(dropped))


def _drop_model(folder: StoreFolder, transaction: Transaction, name: str) -> DropSummary:
    dropped = transaction.state.model(name)
    _commit_removal(folder, transaction, [dropped], models=transaction.state.models_but(name))
    return DropSummary("model", name, size_of([dropped]))


def _commit_removal(
    folder: StoreFolder,
    transaction: Transaction,
    parts: Sequence[Segment | ModelRecord],
    **changes: Any,
) -> None:
    """If the disk is too full to commit, the files go first, provided that makes enough room.

    A kill then leaves them listed but missing, and the same `drop` finishes the job.
    """
    root, state = transaction.root, transaction.state
    try:
        return transaction.commit(**changes)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
    paths = [root / part.folder for part in parts]
    files = [file.stat() for path in paths for file in path.rglob("*")]
    freed = sum(512 * file.st_blocks for file in files if file.st_nlink == 1)
    room = room_to_commit(root)
    if freed >= room:
        folder.delete_early(replace(state, generation=state.generation + 1, **changes))
    if any(path.exists() for path in paths):
        raise StoreError(
            f"The disk is full, and this drop would free too little of {root} for now. "
            f"Close the store's readers, drop something larger first, or free {room // 1000} KB."
        )
    try:
        return transaction.commit(**changes)
    except OSError as error:
        raise StoreError(
            f"The files are deleted, but {root} still lists them: {error.strerror}. "
            f"Free {room // 1000} KB, and run this again."
        ) from error


def _text_size(segments: list[Segment]) -> dict[str, int]:
    return {
        "sentences": sum(segment.sentences for segment in segments),
        "words": sum(segment.words for segment in segments),
    }


def _describe_source(name: str, segments: list[Segment]) -> dict[str, Any]:
    return {
        "name": name,
        **_text_size(segments),
        "segments": len(segments),
        "cutoff": max(segment.cutoff for segment in segments),
        "bytes": size_of(segments),
    }


def _describe_model(record: ModelRecord) -> dict[str, Any]:
    facts = ("name", "order", "smoothing", "ngrams", "parameters")
    return {fact: getattr(record, fact) for fact in facts} | {"bytes": size_of([record])}


def _models_without_source(state: State, source: str) -> tuple[ModelRecord, ...]:
    """The default model is rebuilt from its recipe, which therefore cannot name the source."""
    default = state.find_model(DEFAULT_MODEL)
    if not (default and default.recipe and source in (default.recipe["sources"] or ())):
        return state.models
    others = [name for name in default.recipe["sources"] if name != source]
    if not others:
        log.warning("The default model used only source %r. From now on it uses all.", source)
    changed = replace(default, recipe=default.recipe | {"sources": others or None})
    return tuple(changed if model is default else model for model in state.models)
