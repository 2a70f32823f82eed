"""Dropping, compacting and verifying."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from ngramdb.api.count_files import CountFiles
from ngramdb.errors import OptionError, log
from ngramdb.runtime.resources import ResourceOptions
from ngramdb.storage.checksums import problem_with
from ngramdb.storage.records import DEFAULT_MODEL, ModelRecord, State, size_of


@dataclass(frozen=True)
class DropSummary:
    kind: str
    """`source` or `model`."""
    name: str
    bytes: int
    """Freed once no reader needs them."""


@dataclass(frozen=True)
class CompactSummary:
    """One source, which now has a single segment."""

    source: str
    segments_before: int
    bytes_before: int
    bytes: int


@dataclass(frozen=True)
class Damage:
    file: Path
    problem: str
    """`missing`, `truncated`, `altered` or `unreadable`."""
    kind: str
    """Whether it belongs to a `source` or a `model`."""
    name: str


class Maintaining(CountFiles):
    def files(self, source: str | None = None) -> list[str]:
        """The paths from which a source, or any source, was read."""
        return [entry.path for entry in self._state.inputs if source in (None, entry.source)]

    def drop(self, *, source: str | None = None, model: str | None = None) -> DropSummary:
        """Remove a source or a model. It works on damaged ones too."""
        if source is not None and model is None:
            return self._drop_source(source)
        if model is not None and source is None:
            return self._drop_model(model)
        raise OptionError("Give one of `--source` and `--model`.")

    def compact(
        self, source: str | Iterable[str] | None = None, **resources: Unpack[ResourceOptions]
    ) -> list[CompactSummary]:
        """Join the segments of each source, in one commit. No count or model changes."""
        from ngramdb.counts.merge import merge
        from ngramdb.counts.rollup import Destination

        with self._write(**resources) as (transaction, chosen):
            state, summaries = transaction.state, []
            wanted = {segment.source for segment in state.segments_of(source)}
            segments = {name: state.segments_of(name) for name in state.sources}
            for name in filter(wanted.__contains__, state.sources):
                before = segments[name]
                if len(before) > 1:
                    destination = Destination.within(transaction, name)
                    segments[name] = [merge(self.path, before, destination, chosen)]
                sizes = size_of(before), size_of(segments[name])
                summaries.append(CompactSummary(name, len(before), *sizes))
            if any(summary.segments_before > 1 for summary in summaries):
                transaction.commit(segments=tuple(s for kept in segments.values() for s in kept))
        return summaries

    def verify(self, **resources: Unpack[ResourceOptions]) -> list[Damage]:
        """Read every file, and return those that are not as they were written."""
        state = self._state
        owners = {segment.folder: ("source", segment.source) for segment in state.segments}
        owners |= {model.folder: ("model", model.name) for model in state.models}
        files = [
            (self.path / folder / name, fingerprint, owners[folder])
            for folder, listed in state.folders.items()
            for name, fingerprint in listed.items()
        ]
        chosen = self._resources.updated(**resources).local()
        problems = list(chosen.map(lambda file: problem_with(*file[:2]), files, "Verifying"))
        return [
            Damage(path, problem, *owner)
            for (path, _, owner), problem in zip(files, problems, strict=True)
            if problem
        ]

    def _drop_source(self, name: str) -> DropSummary:
        with self._write() as (transaction, _):
            state = transaction.state
            dropped = state.segments_of(name)
            transaction.commit(
                segments=tuple(segment for segment in state.segments if segment.source != name),
                inputs=tuple(entry for entry in state.inputs if entry.source != name),
                models=_models_without_source(state, name),
                counts_version=state.counts_version + 1,
            )
        return DropSummary("source", name, size_of(dropped))

    def _drop_model(self, name: str) -> DropSummary:
        with self._write() as (transaction, _):
            state = transaction.state
            dropped = state.model(name)
            transaction.commit(models=tuple(model for model in state.models if model.name != name))
        return DropSummary("model", name, size_of([dropped]))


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
