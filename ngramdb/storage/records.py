"""What the catalog knows about a store, as plain immutable values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from heapq import nlargest
from pathlib import Path
from typing import Any, NamedTuple

from ngramdb.errors import OptionError, StoreError
from ngramdb.text.token_lists import encodable
from ngramdb.text.tokenizers import Tokenizer

MAX_ORDER = 16
DEFAULT_ORDER = 5
DEFAULT_SOURCE = "main"
DEFAULT_MODEL = "default"
UNTRAINED = ("imported", "mixture", "pruned")
"""The kinds of model that are not estimated from counts."""
MOST_CHOICES = 5
SUMS_FORMAT = b"3"
"""Part of a sum's name, so that a release never finds a sum that it would misread."""


class Fingerprint(NamedTuple):
    size: int
    checksum: str


Key = list[int]
"""Word ids that bound a partition; see `counts.partitions`."""
Files = dict[str, Fingerprint]
"""The files of a folder, by their path within it."""


@dataclass(frozen=True)
class Segment:
    """An immutable folder of count tables."""

    folder: str
    source: str
    sentences: int
    words: int
    ngrams: list[int]
    """Rows in the table of each order."""
    partitions: list[Key]
    """The first key of each partition."""
    cutoff: int = 0
    """For imported counts that lack their rare n-grams, the least count kept. Else 0."""
    files: Files = field(default_factory=dict)


@dataclass(frozen=True)
class Input:
    """A file whose content a source holds."""

    source: str
    digest: str
    path: str


@dataclass(frozen=True)
class ModelRecord:
    """A model. The first five fields are the description that its file holds too."""

    name: str
    smoothing: str = ""
    """The estimator; or `imported`, `mixture` or `pruned`."""
    ngrams: list[int] = field(default_factory=list)
    tokenizer: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    """What was chosen or estimated, such as the discounts."""
    folder: str = "."
    file: str = "model.ngram"
    recipe: dict[str, Any] | None = None
    """The training options that build it again, if it was trained."""
    counts_version: int = 0
    """The store's `counts_version` when it was made."""
    files: Files = field(default_factory=dict)

    @property
    def order(self) -> int:
        return len(self.ngrams)

    def path(self, root: Path) -> Path:
        return root / self.folder / self.file


@dataclass(frozen=True)
class State:
    """A store as of one commit."""

    order: int
    tokenizer: dict[str, Any]
    generation: int = 0
    counts_version: int = 0
    """Rises whenever any count changes."""
    segments: tuple[Segment, ...] = ()
    inputs: tuple[Input, ...] = ()
    models: tuple[ModelRecord, ...] = ()
    keep_text: bool = False
    """Whether every segment has its text and its documents too."""

    @cached_property
    def rules(self) -> Tokenizer:
        return Tokenizer(**self.tokenizer)

    @property
    def settings(self) -> tuple[Any, ...]:
        """What the first write fixes."""
        return self.order, self.tokenizer, self.keep_text

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(segment.source for segment in self.segments))

    @property
    def folders(self) -> dict[str, Files]:
        parts: tuple[Segment | ModelRecord, ...] = (*self.segments, *self.models)
        return {part.folder: part.files for part in parts}

    @property
    def sums_folder(self) -> str:
        return f"sums/{name_after(self.segments)}"

    def segments_of(self, sources: str | Iterable[str] | None) -> list[Segment]:
        """The segments of the named sources, or of all if none is named."""
        names = listed(sources) or self.sources
        for name in names:
            if name not in self.sources:
                raise StoreError(f"There is no source {name!r}. {_choices(name, self.sources)}")
        return [segment for segment in self.segments if segment.source in names]

    def find_model(self, name: str) -> ModelRecord | None:
        return next((model for model in self.models if model.name == name), None)

    def models_but(self, name: str) -> tuple[ModelRecord, ...]:
        return tuple(model for model in self.models if model.name != name)

    def model(self, name: str) -> ModelRecord:
        if record := self.find_model(name):
            return record
        names = [model.name for model in self.models]
        raise StoreError(f"There is no model {name!r}. {_choices(name, names)}")

    def check_takes_counts(self) -> None:
        if self.keep_text:
            raise OptionError(
                "This store keeps its text, which count files lack. Import them into another store."
            )

    def require_text(self, need: str) -> None:
        if not self.keep_text:
            raise OptionError(
                f"{need} needs the text, which this store does not keep. "
                "Ingest it into a new store with `--keep-text`."
            )

    def check_length(self, words: int) -> int:
        """Of a phrase, which kept text answers at any length."""
        if words > self.order and not self.keep_text:
            raise OptionError(
                f"Order {words} is above the store's order, {self.order}. Use at most {self.order} "
                f"words, or ingest the text into a new store with `--order {words}` or, for any "
                "length, with `--keep-text`."
            )
        return words if words > self.order else self.check_order(words)

    def check_phrase(self, tokens: Sequence[str]) -> None:
        if not tokens:
            raise OptionError("The n-gram is empty. Give at least one word.")
        self.check_length(len(tokens))

    def check_order(self, order: int | None) -> int:
        """None stands for the store's own."""
        if order is None:
            return self.order
        if order < 1:
            raise OptionError(f"The order must be at least 1, not {order}.")
        if order > self.order:
            raise OptionError(
                f"Order {order} is above the store's order, {self.order}. Use at most "
                f"{self.order} words, or ingest the text into a new store with `--order {order}`."
            )
        return order


def size_of(parts: Iterable[Segment | ModelRecord]) -> int:
    """Bytes on disk."""
    return sum(file.size for part in parts for file in part.files.values())


def listed(names: str | Iterable[str] | None) -> list[str]:
    """An argument that takes one name, several or none."""
    return [names] if isinstance(names, str) else list(names or ())


def _choices(wanted: str, names: list[str]) -> str:
    if len(names) > MOST_CHOICES:
        from difflib import SequenceMatcher

        def likeness(name: str) -> float:
            return SequenceMatcher(None, name.casefold(), str(wanted).casefold()).ratio()

        nearest = ", ".join(map(repr, nlargest(MOST_CHOICES, names, likeness)))
        return f"The nearest of its {len(names):,} are: {nearest}. `ngramdb info` lists all."
    return f"The store has: {', '.join(map(repr, names))}." if names else "The store has none."


def check_name(kind: str, name: str) -> str:
    if not name.strip() or "\0" in name:
        raise OptionError(f"{name!r} cannot name a {kind}. Use a name with a visible character.")
    return encodable(name, f"The {kind}'s name")


def name_after(segments: Iterable[Segment]) -> str:
    folders = sorted(segment.folder for segment in segments)
    return blake2b(" ".join(folders).encode(), digest_size=8, person=SUMS_FORMAT).hexdigest()
